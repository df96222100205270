"""The flags that shape a new model, which `train` and `evaluate` share."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from naively.cli.options import (
    Target,
    Threshold,
    Weight,
    assignments,
    bundling,
    numbers,
    read_priors,
    read_thresholds,
)
from naively.controls import EVERY
from naively.data.keys import is_numeral
from naively.data.schema import IGNORE
from naively.data.tokens import TextOptions
from naively.errors import SettingError, quoted
from naively.settings import Settings


def _flag(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[
        kind, typer.Option(name, metavar=metavar, help=text, show_default=False, rich_help_panel="Model")
    ]


_FLAGS: dict[str, tuple[Any, Any]] = {
    "target": (Target, None),
    "weight": (Weight, None),
    "group": (
        _flag(
            str | None,
            "--group",
            "COLUMN",
            "Rows that share this id, such as a customer's, stay in one fold.",
        ),
        None,
    ),
    "plain": (_flag(bool, "--plain", None, "Bayes' rule as the textbook has it, with no tuning."), False),
    "multi_label": (
        _flag(bool, "--multi-label", None, 'A row has any number of tags: a list, or a cell like "a;b".'),
        False,
    ),
    "threshold": (Threshold, None),
    "alpha": (
        _flag(float | None, "--alpha", "A", "Additive smoothing: 1 if plain, else from the data."),
        None,
    ),
    "family": (
        _flag(
            list[str] | None,
            "--family",
            "COLUMN=FAMILY",
            "categorical, bernoulli, gaussian, kernel, lognormal, poisson, multinomial, complement, text or ignore. "
            "Repeatable; a family alone is for every column.",
        ),
        None,
    ),
    "prior": (
        _flag(list[str] | None, "--prior", "LABEL=P", "A class's prior, once a class; or uniform."),
        None,
    ),
    "class_weight": (
        _flag(list[str] | None, "--class-weight", "LABEL=W", "A factor for a class's prior; or balanced."),
        None,
    ),
    "interactions": (
        _flag(
            list[str] | None,
            "--interactions",
            "N",
            'The most terms of several columns; 0 is strictly naive. Or each term by name: "age & duration".',
        ),
        None,
    ),
    "rising": (
        _flag(
            list[str] | None,
            "--rising",
            "COLUMN=CLASS",
            "This class only grows likelier as the column grows.",
        ),
        None,
    ),
    "bins": (
        _flag(
            list[str] | None,
            "--bins",
            "COLUMN=N",
            "The most bins, or the edges: age=5, age=25,35,50 or age=25, for one edge. N alone is for every column.",
        ),
        None,
    ),
    "ignore": (_flag(list[str] | None, "--ignore", "COLUMN", "Leave this column out. Repeatable."), None),
    "text_model": (
        _flag(str | None, "--text-model", "NAME", "Plain text: multinomial, bernoulli or complement."),
        None,
    ),
    "ngrams": (_flag(int | None, "--ngrams", "N", "Plain text: also count runs of up to N words."), None),
    "stop_words": (_flag(str | None, "--stop-words", "WORDS", "english, or words between commas."), None),
    "encoder": (
        _flag(
            str | None,
            "--encoder",
            "NAME",
            "Add sentence embeddings: an ONNX model's folder or name on the hub.",
        ),
        None,
    ),
    "seed": (_flag(int | None, "--seed", "N", "Seeds samples and folds; by default 0."), None),
}


@dataclass(frozen=True)
class Training:
    settings: Settings
    target: str | None
    weight: str | None
    given: list[str]
    """The flags that were given and that shape the model, for commands that take a model ready-made."""
    group: str | None = None


def _training(flags: dict[str, Any]) -> Training:
    prior, factors, words = flags["prior"], flags["class_weight"], flags["stop_words"]
    balanced = factors == ["balanced"]
    settings = Settings(
        mode="plain" if flags["plain"] else "tuned",
        multi_label=flags["multi_label"],
        threshold=read_thresholds(flags["threshold"]),
        alpha=flags["alpha"],
        priors=read_priors(prior),
        class_weight="balanced" if balanced else numbers("--class-weight", factors, "LABEL=5"),
        interactions=_interactions(flags["interactions"] or ["auto"]),
        monotonic_cst=_rising(flags["rising"] or []),
        bins=_bins(flags["bins"] or []),
        random_state=flags["seed"] or 0,
        families=_families(flags["family"] or [], flags["ignore"] or []),
        text=TextOptions(
            event_model=flags["text_model"] or "multinomial",
            ngram_range=(1, 1 if flags["ngrams"] is None else flags["ngrams"]),
            encoder=flags["encoder"],
            stop_words=words if words == "english" else (words or "").replace(",", " ").split(),
        ),
    )
    shaping = [name for name, (_, default) in _FLAGS.items() if flags[name] is not default]
    given = [f"--{name.replace('_', '-')}" for name in shaping if name not in ("target", "weight")]
    return Training(settings, flags["target"], flags["weight"], given, flags["group"])


def _families(texts: list[str], ignored: list[str]) -> str | dict[str, str]:
    if len(texts) == 1 and "=" not in texts[0]:
        if ignored:
            raise SettingError(
                "--family alone is for every column. With --ignore, use --family COLUMN=FAMILY."
            )
        return texts[0]
    return assignments("--family", texts, "COLUMN=FAMILY") | dict.fromkeys(ignored, IGNORE)


def _interactions(texts: list[str]) -> Any:
    if texts[-1] == "auto" or texts[-1].removeprefix("-").isdecimal():
        return "auto" if texts[-1] == "auto" else int(texts[-1])
    return [text.split(" & " if " & " in text else "&" if "&" in text else ",") for text in texts]


def _rising(texts: list[str]) -> dict[str, str]:
    """The class may hold an equals sign, as `<=50K` does."""
    if wrong := [text for text in texts if not all(text.partition("="))]:
        raise SettingError(f"--rising {quoted(wrong[0])} is not of the form COLUMN=CLASS.")
    return dict(text.partition("=")[::2] for text in texts)


def _bins(texts: list[str]) -> Any:
    def read(text: str) -> Any:
        edges = [float(x) if is_numeral(x) else x for x in map(str.strip, text.split(",")) if x]
        return int(text) if text.isdecimal() else edges

    named = assignments("--bins", (text if "=" in text else f"{EVERY}={text}" for text in texts), "COLUMN=N")
    found = {name: read(text) for name, text in named.items()}
    return found[EVERY] if found.keys() == {EVERY} else found


with_training = bundling("training", _FLAGS, _training)
