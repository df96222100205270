"""The flags that shape a new model, which `train` and `evaluate` share."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

from naively.cli.options import Target, Weight, assignments, bundling, numbers
from naively.data.tokens import TextOptions
from naively.settings import Settings


def _flag(kind: Any, name: str, metavar: str | None, text: str) -> Any:
    return Annotated[
        kind, typer.Option(name, metavar=metavar, help=text, show_default=False, rich_help_panel="Model")
    ]


_FLAGS: dict[str, tuple[Any, Any]] = {
    "target": (Target, None),
    "weight": (Weight, None),
    "plain": (_flag(bool, "--plain", None, "Bayes' rule as the textbook has it, with no tuning."), False),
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
    "interactions": (
        _flag(int | None, "--interactions", "N", "The most column pairs; 0 is strictly naive."),
        None,
    ),
    "text_model": (
        _flag(str | None, "--text-model", "NAME", "Plain text: multinomial, bernoulli or complement."),
        None,
    ),
    "ngrams": (_flag(int | None, "--ngrams", "N", "Plain text: also count runs of up to N words."), None),
    "stop_words": (_flag(str | None, "--stop-words", "WORDS", "english, or words between commas."), None),
    "seed": (_flag(int | None, "--seed", "N", "Seeds samples and folds; by default 0."), None),
}


@dataclass(frozen=True)
class Training:
    settings: Settings
    target: str | None
    weight: str | None
    given: list[str]
    """The flags that were given and that shape the model, for commands that take a model ready-made."""


def _training(flags: dict[str, Any]) -> Training:
    family, prior, words = flags["family"], flags["prior"], flags["stop_words"]
    one_family = family and len(family) == 1 and "=" not in family[0]
    settings = Settings(
        mode="plain" if flags["plain"] else "tuned",
        alpha=flags["alpha"],
        priors="uniform" if prior == ["uniform"] else numbers("--prior", prior, "LABEL=0.3") or None,
        interactions="auto" if flags["interactions"] is None else flags["interactions"],
        random_state=flags["seed"] or 0,
        families=family[0] if one_family else assignments("--family", family, "COLUMN=FAMILY"),
        text=TextOptions(
            event_model=flags["text_model"] or "multinomial",
            ngram_range=(1, 1 if flags["ngrams"] is None else flags["ngrams"]),
            stop_words=words if words == "english" else (words or "").replace(",", " ").split(),
        ),
    )
    shaping = [name for name, (_, default) in _FLAGS.items() if flags[name] is not default]
    given = [f"--{name.replace('_', '-')}" for name in shaping if name not in ("target", "weight")]
    return Training(settings, flags["target"], flags["weight"], given)


with_training = bundling("training", _FLAGS, _training)
