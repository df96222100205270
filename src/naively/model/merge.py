"""Join models that were trained apart."""

from collections.abc import Iterable

from naively.data.keys import folded, listed
from naively.data.schema import ColumnSpec, Schema
from naively.errors import ModelError, quoted
from naively.model.model import Model
from naively.stats.records import same_record

_LIKE = "Train each part like the first: model.empty_like() in Python, or train --like MODEL."
_PLAIN = "Or merge their counts alone, into a plain model: plain=True, or --plain."


class MismatchError(ModelError):
    """Two models do not count the same things."""


def merge(models: Iterable[Model], plain: bool = False) -> Model:
    """A new model that holds the rows of all, of which it needs one at a time.

    With `plain`, tunings are left behind.
    """
    merged: Model | None = None
    largest = 0.0
    for given in models:
        given.check_unsealed()
        with given.lock:
            model = given.as_plain() if plain else given
            merged = merged or model.empty_like()
            _check_agreement(merged, model)
            if merged.tuning is None:
                merged.tuning, merged.tuned_on = model.tuning, model.tuned_on
            merged.add(model.counts)
            if model.calibration and (weight := model.counts.weight.sum()) > largest:
                merged.calibration, largest = model.calibration, weight
        merged.set_soft(merged.soft.merged(model.soft) if merged.soft else model.soft)
        merged.target = merged.target or model.target
        merged.metadata = merged.metadata.merged(model.metadata)
    assert merged is not None
    return merged


def _check_agreement(a: Model, b: Model) -> None:
    if a.settings.multi_label != b.settings.multi_label:
        raise MismatchError(f"One model gives a row several tags, and another one class.\n{_LIKE}")
    if difference := _schema_difference(a.schema, b.schema):
        raise MismatchError(f"The models' columns disagree: {difference}.\n{_LIKE}")
    if a.target and b.target and folded(a.target) != folded(b.target):
        raise MismatchError(f"One model predicts {quoted(a.target)} and another {quoted(b.target)}.\n{_LIKE}")
    if a.settings.mode != b.settings.mode:
        raise MismatchError(f"One model is plain and another is tuned.\n{_LIKE} {_PLAIN}")
    for tuned, other in (a, b), (b, a):
        if tuned.tuning and tuned.tuning.accumulators(a.schema) and not other.tuning and other.counts.keys:
            raise MismatchError(
                f"One model is tuned, and another had too few rows to tune on, so it lacks that tuning's counts.\n"
                f"{_LIKE} {_PLAIN}"
            )
    if a.tuning and b.tuning and not same_record(a.tuning.to_record(), b.tuning.to_record()):
        raise MismatchError(
            f"The models were tuned apart, so their weights and pairs do not match.\n{_LIKE} {_PLAIN}"
        )
    for name in ("alpha", "priors", "class_weight", "threshold", "monotonic_cst", "bins"):
        mine, theirs = (getattr(model.settings, name) for model in (a, b))
        if mine != theirs and not (name == "alpha" and _same_plain_alpha(a, b)):
            raise MismatchError(f"One model has {name} {quoted(mine)} and another {quoted(theirs)}.\n{_LIKE}")


def _same_plain_alpha(a: Model, b: Model) -> bool:
    return a.settings.mode == "plain" and a.settings.plain_alpha == b.settings.plain_alpha


def _schema_difference(a: Schema, b: Schema) -> str | None:
    if a is b:
        return None
    if a.names != b.names:
        if apart := sorted(set(a.names) ^ set(b.names)):
            return f"only one of them has {listed(apart)}"
        return "they have the same columns in a different order"
    for (name, mine), (_, theirs) in zip(a, b, strict=True):
        if mine.family != theirs.family or (mine.family != "ignore" and mine.kind != theirs.kind):
            return f"{quoted(name)} is {_described(mine)} in one and {_described(theirs)} in another"
        if mine.text and theirs.text and mine.text.encoder_digest != theirs.text.encoder_digest:
            return f"the text of {quoted(name)} is not embedded by the same encoder"
        if mine.text != theirs.text:
            return f"the text of {quoted(name)} is cut into tokens by different options"
    return None


def _described(spec: ColumnSpec) -> str:
    return f"{spec.kind} ({spec.family})"
