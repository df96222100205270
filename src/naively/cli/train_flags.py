"""The flags that shape a new model, and starting one from a file. `train` and `evaluate` share them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from naively.cli.bundles import bundling
from naively.cli.data import Examples, refuse_class_folders, remember_layout, restating, typed_labels
from naively.cli.messages import say
from naively.cli.options import Target, Weight, assignments, numbers
from naively.data.keys import folded, is_numeral
from naively.data.schema import IGNORE
from naively.data.tokens import TextOptions
from naively.errors import DataError, SettingError, quoted
from naively.io.options import ReadOptions
from naively.io.source import LAST, Batch, Source, open_data
from naively.model.model import Model
from naively.settings import Settings
from naively.tuning.tune import SAMPLE_ROWS

_AS_WRITTEN = ("categorical", "text", IGNORE)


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


@contextmanager
def open_for_training(paths: Sequence[Path], reading: ReadOptions, training: Training) -> Iterator[Source]:
    """Open files for any number of passes, and say what was guessed."""
    families = training.settings.families
    as_text = (
        [name for name, family in families.items() if family in _AS_WRITTEN]
        if isinstance(families, dict)
        else []
    )
    target = training.target or LAST
    refuse_class_folders(paths)
    with open_data(
        paths, reading, target=target, as_text=as_text, weight=training.weight, passes=2
    ) as source:
        say(*source.notes)
        if training.weight and folded(training.weight) == folded(source.target or ""):
            raise SettingError(
                f"{quoted(training.weight)} cannot be both the class and the weight. Change --target or --weight."
            )
        if training.target is None and not source.sparse and not source.documents:
            last = "last column" + " beside the weights" * bool(training.weight)
            say(f"Taking the {last}, {quoted(source.target)}, as the class (--target).")
        yield source
        say(*source.closing_notes())


def draw_sample(source: Source, training: Training) -> Batch:
    """A bounded, uniform sample of the labelled rows, whose labels are checked to be classes."""
    sample = Examples.of(source.sample(SAMPLE_ROWS, training.settings.random_state), None).batch
    if source.rows == 0:
        raise DataError("The data has a header but no rows. Check that it is the right file.")
    if not len(sample):
        raise DataError(
            f"No row has a label in {quoted(source.target)}. Name the column of classes with --target."
        )
    if not _family_of_target(source, training) and not source.documents:
        _check_target(sample, str(source.target))
    return sample


def start_model(source: Source, sample: Batch, training: Training) -> Model:
    """An empty model with the schema and tuning that suit the sample. Add the counts of all rows to it."""
    families = training.settings.families
    named = (
        {_column(source, n): family for n, family in families.items()} if isinstance(families, dict) else {}
    )
    named.pop(str(source.target), None)
    unused = {source.row_names: "row names"} if source.row_names and source.row_names not in named else {}
    unused |= dict.fromkeys(sample.kept.columns, "row weights")
    reasons = dict(unused)
    if source.documents and source.row_names in unused:
        reasons[str(source.row_names)] = "the documents' file names"
    if source.documents and not isinstance(families, str) and source.documents not in named:
        named[source.documents], reasons[source.documents] = "text", "one document a file"
    if unused and isinstance(families, str):
        named = dict.fromkeys(source.names, families)
    if unused or not isinstance(families, str):
        families = named | dict.fromkeys(unused, IGNORE)
    assert sample.labels is not None
    labels = typed_labels(sample.labels.to_list())
    with restating(sample):
        weights = Examples.of(sample, training.weight).weights
        model = Model.start(sample.features, labels, weights, replace(training.settings, families=families))
    if not source.sparse:
        specs = {
            column: replace(
                spec, reason=reasons.get(name, spec.reason), date_format=source.parsing[name].date_format
            )
            for column, (name, spec) in enumerate(model.schema)
        }
        model = Model(model.settings, model.schema.with_specs(specs), model.tuning)
    remember_layout(model, source, training.weight)
    return model


def _column(source: Source, name: str) -> str:
    """A column's name as the file spells it. A number is a position in the file, counted from 1."""
    names = list(source.names)
    names.insert((source.layout.target_position or len(names) + 1) - 1, str(source.target))
    alike = [name] if name in names else [other for other in names if folded(other) == folded(name)]
    if len(alike) == 1:
        return alike[0]
    return names[int(name) - 1] if name.isdecimal() and 1 <= int(name) <= len(names) else name


def _family_of_target(source: Source, training: Training) -> str | None:
    families = training.settings.families
    for name, family in families.items() if isinstance(families, dict) else ():
        if _column(source, name) == source.target:
            if family != "categorical":
                raise SettingError(
                    f"{quoted(name)} is the target. Name another with --target, or leave out its --family."
                )
            return str(family)
    return None


def _check_target(sample: Batch, target: str) -> None:
    assert sample.labels is not None
    labels = sample.labels.unique(maintain_order=True).to_list()
    if len(labels) < 10:
        return
    values = [float(text) for label in labels if is_numeral(text := label.replace(",", "."))]
    if len(values) == len(labels) and _is_measurement(values, len(sample)):
        fault = (
            f"looks like a measurement: it has {len(labels):,} different numbers, such as {quoted(labels[0])}"
        )
    elif len(labels) >= 0.9 * len(sample):
        fault = f"looks like an id or free text: {len(sample):,} rows have {len(labels):,} different values"
    else:
        return
    raise DataError(
        f"The target {quoted(target)} {fault}.\nName the column of classes with --target, or group these values first. "
        f"If they are the classes, pass --family {quoted(target + '=categorical')}."
    )


def _is_measurement(values: list[float], rows: int) -> bool:
    """Numbered classes are whole and leave few gaps; amounts are fractional or scattered."""
    if not all(value.is_integer() for value in values):
        return len(values) > 20 or 2 * len(values) > rows
    return len(values) > 30 and max(values) - min(values) > 1.5 * len(values)
