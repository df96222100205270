"""The choices that a user makes about a model, checked once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np

from naively.arrays import Floats
from naively.controls import Controls, by_name, checked_bins, checked_monotonic, checked_terms, is_list
from naively.data.keys import key_of, listed, suggestion
from naively.data.schema import Schema
from naively.data.tokens import TextOptions
from naively.errors import SettingError, quoted
from naively.families.family import known_families
from naively.stats.records import Record

PLAIN_ALPHA = 1.0
CONTROLS = ("monotonic_cst", "bins", "interactions")
_OPTIONAL = (*CONTROLS, "class_weight", "threshold")


@dataclass(frozen=True)
class Settings:
    """`families` and `text` are spent on the schema at the first fit, and are not saved apart from it."""

    mode: Literal["tuned", "plain"] = "tuned"
    alpha: float | None = None
    priors: Any = None
    """None, "uniform", a dict from class key to probability, or a list in the order of the classes."""
    interactions: Any = "auto"
    """The word "auto", the most terms of several columns, or a list of each term's columns."""
    random_state: int = 0
    families: str | Mapping[Any, str] | None = field(default=None, compare=False)
    text: TextOptions = field(default_factory=TextOptions, compare=False)
    class_weight: Any = None
    """None, "balanced", or a dict from class key to the factor of its prior."""
    monotonic_cst: Any = None
    """None, or a dict from column to 1, -1, 0 or the key of the class that rises with it."""
    bins: Any = None
    """None, the most bins of every column, or a dict from column to its most bins or its edges."""
    multi_label: bool = False
    threshold: Any = None
    """For tags: None, one probability, or a dict from a tag's key, or "*" for the others, to its own."""

    def __post_init__(self) -> None:
        if self.mode not in ("tuned", "plain"):
            raise SettingError(f'mode is {quoted(self.mode)}. Pass "tuned" or "plain".')
        if self.alpha is not None:
            if not (isinstance(self.alpha, Real) and 0 <= self.alpha < 1e100):
                raise SettingError(
                    f"alpha is {quoted(self.alpha)}. Pass a number, 0 or more and below 1e100; 1 is Laplace's rule."
                )
            object.__setattr__(self, "alpha", float(self.alpha))
        object.__setattr__(self, "monotonic_cst", checked_monotonic(self.monotonic_cst))
        object.__setattr__(self, "bins", checked_bins(self.bins))
        if is_list(self.interactions):
            object.__setattr__(self, "interactions", checked_terms(self.interactions) or 0)
        elif self.interactions != "auto":
            object.__setattr__(
                self,
                "interactions",
                _whole("interactions", self.interactions, ', "auto", or a list of terms'),
            )
        object.__setattr__(self, "random_state", _whole("random_state", self.random_state))
        object.__setattr__(self, "priors", _checked_priors(self.priors))
        object.__setattr__(self, "class_weight", _checked_class_weight(self.class_weight, self.priors))
        object.__setattr__(self, "threshold", checked_threshold(self.threshold))
        _check_families(self.families)
        if self.multi_label and self.priors not in (None, "uniform"):
            raise SettingError(
                "Tags are no alternatives, so they have no priors that sum to 1. "
                "Set a tag's threshold or class weight instead."
            )
        if self.multi_label and self.text.encoder:
            raise SettingError(
                "An encoder's evidence is for one class a row. Leave it out, or pass its vectors as number columns."
            )
        if self.multi_label and self.monotonic_cst:
            raise SettingError(
                "A monotonic column rises with one class, not with many tags. "
                "Leave out monotonic_cst (--rising), or train that tag as a model of its own."
            )
        if self.mode == "plain" and (self.monotonic_cst or self.bins or isinstance(self.interactions, list)):
            raise SettingError(
                "Monotonic columns, bins and named interactions need tuned mode. "
                'Leave them out, or leave out "plain".'
            )

    def naming_columns(self, schema: Schema) -> Self:
        """With the controls' columns checked, and spelt as the schema spells them."""
        named = replace(self, **{name: by_name(schema, name, getattr(self, name)) for name in CONTROLS})
        named.controls(schema)
        return named

    def controls(self, schema: Schema) -> Controls:
        return Controls.of(schema, self.monotonic_cst, self.bins, self.interactions)

    def as_plain(self) -> Self:
        interactions = "auto" if isinstance(self.interactions, list) else self.interactions
        return replace(self, mode="plain", monotonic_cst=None, bins=None, interactions=interactions)

    @property
    def plain_alpha(self) -> float:
        return PLAIN_ALPHA if self.alpha is None else self.alpha

    def prior_of(self, keys: list[str], rows: Floats) -> Floats:
        """The probability of each class before any evidence. Priors of unseen classes are shared out."""
        if self.priors == "uniform" or self.class_weight == "balanced":
            prior = np.ones(len(keys))
        elif self.priors is None:
            prior = rows
        elif isinstance(self.priors, list):
            if len(self.priors) != len(keys):
                raise SettingError(
                    f"priors has {len(self.priors)} numbers, but the classes are {listed(keys)}.\n"
                    "Give each probability with its label."
                )
            prior = np.array(self.priors)
        else:
            if lacking := [key for key in keys if key not in self.priors]:
                raise SettingError(
                    f"The priors name {listed(self.priors)}, but not the class {listed(lacking)}.\n"
                    'Give every class a probability, or use "uniform".'
                )
            prior = np.array([self.priors[key] for key in keys])
        if isinstance(self.class_weight, dict):
            prior = prior * [self.class_weight.get(key, 1.0) for key in keys]
        return prior / prior.sum() if prior.any() else np.full(len(keys), 1 / max(1, len(keys)))

    def check_class_weight(self, keys: list[str]) -> None:
        """A weight for no class, beside a class with no weight, is a misspelling."""
        named = self.class_weight if isinstance(self.class_weight, dict) else {}
        if (unknown := [key for key in named if key not in keys]) and set(keys) - named.keys():
            hint = suggestion(unknown[0], keys, "classes")
            raise SettingError(f"The class weights name {listed(unknown)}, which no row has. {hint}")

    def naming(self, keys: list[str]) -> Self:
        """With a list of priors tied to these classes, so that none moves when a class comes or goes."""
        if not (keys and isinstance(self.priors, list)):
            return self
        self.prior_of(keys, np.ones(len(keys)))
        return replace(self, priors=dict(zip(keys, self.priors, strict=True)))

    def to_record(self) -> Record:
        tags = {"multi_label": True} if self.multi_label else {}
        return (
            tags
            | {
                name: getattr(self, name)
                for name in ("mode", "alpha", "priors", "interactions", "random_state")
            }
            | {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        given: Record = {name: record[name] for name in cls().to_record()} | {
            x: record.get(x) for x in _OPTIONAL
        }
        return cls(**given, multi_label=record.get("multi_label") is True)


def _whole(name: str, value: Any, other: str = "") -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise SettingError(f"{name} is {quoted(value)}. Pass a whole number, 0 or more{other}.")
    return int(value)


def _checked_priors(priors: Any) -> Any:
    if priors is None or (isinstance(priors, str) and priors == "uniform"):
        return priors
    remedy = 'Give each label a probability so that they sum to 1, or use "uniform".'
    try:
        named = hasattr(priors, "items")
        checked: Any = (
            {key_of(k) or "": float(v) for k, v in priors.items()} if named else list(map(float, priors))
        )
    except (TypeError, ValueError):
        raise SettingError(f"priors is {quoted(priors)}. {remedy}") from None
    values = list(checked.values()) if named else checked
    if not all(value >= 0 for value in values):
        raise SettingError(f"A prior is negative or NaN. {remedy}")
    if not math.isclose(sum(values), 1, abs_tol=1e-3):
        raise SettingError(f"The priors sum to {sum(values):g}. {remedy}")
    return checked


def _checked_class_weight(weights: Any, priors: Any) -> Any:
    if weights is None:
        return None
    if isinstance(weights, str) and weights == "balanced":
        if priors not in (None, "uniform"):
            raise SettingError(
                "Balanced class weights make the priors uniform. Leave out the one or the other."
            )
        return weights
    remedy = 'Give "balanced", or labels with weights, as in {"fraud": 10}.'
    try:
        checked = {key_of(label) or "": float(weight) for label, weight in weights.items()}
    except (AttributeError, TypeError, ValueError):
        raise SettingError(f"class_weight is {quoted(weights)}. {remedy}") from None
    if not all(0 <= weight < 1e100 for weight in checked.values()):
        raise SettingError(
            "A class weight is negative, NaN or absurdly large. Give 0 or more, and below 1e100."
        )
    return checked or None


def checked_threshold(given: Any) -> float | dict[str, float] | None:
    named = hasattr(given, "items")
    values = [value for _, value in given.items()] if named else [] if given is None else [given]
    if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in values):
        raise SettingError(
            f"The threshold is {quoted(given)}. Pass a probability from 0 to 1, for every tag or by tag."
        )
    return (
        {key_of(k) or "": float(v) for k, v in given.items()} if named else float(given) if values else None
    )


def _check_families(families: Any) -> None:
    if families is None:
        return
    if not isinstance(families, str | Mapping):
        raise SettingError(
            f'families is {quoted(families)}. Pass one name, or a dict such as {{"age": "kernel"}}.'
        )
    known = sorted(known_families())
    for name in [families] if isinstance(families, str) else families.values():
        if name not in known:
            hint = suggestion(str(name), known, "families").replace(listed(known), ", ".join(known))
            raise SettingError(f"There is no family {quoted(name)}. {hint}")
