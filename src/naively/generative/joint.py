"""The plain joint distribution, in which the class is just another column: ask it, or draw from it."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.cell_parser import from_days
from naively.data.keys import folded, is_empty, key_of, suggestion
from naively.data.rows import Rows, match
from naively.data.schema import IGNORE
from naively.errors import CellError, DataError, SettingError, quoted, warn
from naively.explain.explanation import class_position, whole_number
from naively.explain.phrases import are_whole, target_name
from naively.families.distributions import Discrete, Distribution, Numeric
from naively.families.family import locate
from naively.model.model import Model
from naively.model.monitor import did_you_mean
from naively.model.scorer import Scorer

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
CLASS = -1
CELLS_PER_DRAW = 1 << 22


class Summary(dict[str, Any]):
    """The mean, the standard deviation and some quantiles of a number or a date."""


def plain_scorer(model: Model) -> Scorer:
    """Tuned weights serve to predict the class, and are no distribution of the other columns."""
    scorer = model.scorer
    if model.tuning is None:
        return scorer
    with np.errstate(divide="ignore"):
        return Scorer(model.schema, scorer.labels, np.log(model.prior()), model.plain_tables())


def distributions(model: Model, columns: Ints) -> Iterator[tuple[int, Distribution | None]]:
    """The distribution of each of some used columns, or None for one that never held a value."""
    weight, alpha = model.counts.weight, model.settings.plain_alpha
    for family, places in locate(model.families, columns):
        statistic = model.counts.statistics[family.key]
        seen = (weight[:, None] * (1 - 1e-12) - family.missing(statistic, weight)).max(0)[places] > 0
        yield from dict.fromkeys(family.columns[places[~seen]].tolist()).items()
        if seen.any():
            found = family.distributions(statistic, weight, alpha, places[seen])
            yield from zip(family.columns[places[seen]].tolist(), found, strict=True)


def position(model: Model, name: object) -> int:
    """The column of this name, or `CLASS`."""
    name, target = str(name), target_name(model)
    column = None if name == target else model.schema.find(name)
    if column is None and folded(name) != folded(target):
        names = [target, *model.schema.names]
        raise DataError(f"The model has no column {quoted(name)}. {suggestion(name, names)}")
    return CLASS if column is None else column


def by_position(model: Model, given: Any) -> dict[int, Any]:
    """The cells of one row, given by name. Those that are missing are left out."""
    if given is not None and not hasattr(given, "items"):
        raise SettingError(
            f'given is {quoted(given)}. Pass a dict from column to value, such as {{"age": 41}}.'
        )
    cells: dict[int, Any] = {}
    for name, value in () if given is None else given.items():
        if (column := position(model, name)) in cells:
            raise DataError(f"The column {quoted(name)} is given twice. Give it one value.")
        cells[column] = value
    return {column: value for column, value in cells.items() if not is_empty(value)}


def row_of(model: Model, cells: Mapping[int, Any]) -> Rows:
    named = {
        model.schema.name(column): value for column, value in cells.items() if column in model.schema.used
    }
    return match([named], model.schema, allow_absent=True)


def query(
    model: Model, column: object, given: Any = None, quantiles: Sequence[float] | None = None
) -> dict[Any, Any]:
    """Each value's probability; or for a number its mean, standard deviation and quantiles."""
    quantiles = QUANTILES if quantiles is None else quantiles
    if isinstance(quantiles, Real | str) or not all(
        isinstance(q, Real) and 0 < float(q) < 1 for q in quantiles
    ):
        raise SettingError(f"quantiles is {quoted(quantiles)}. Pass a list of levels between 0 and 1.")
    asked, cells = position(model, column), by_position(model, given)
    if asked in cells:
        raise DataError(
            f"The column {quoted(column)} is both asked about and given. Leave it out of what is given."
        )
    with model.lock:
        posterior = _posterior(model, cells)
        if asked == CLASS:
            return dict(zip(model.counts.labels, posterior.tolist(), strict=True))
        distribution = _distribution(model, asked)
    if isinstance(distribution, Discrete):
        return distribution.mixture(posterior)
    assert isinstance(distribution, Numeric)
    mean, deviation = distribution.moments(posterior)
    levels = {f"{100 * level:g}%": distribution.quantile(posterior, level) for level in quantiles}
    if model.schema.spec(asked).kind == "date":
        spread = datetime.timedelta(seconds=round(datetime.timedelta(days=deviation).total_seconds()))
        return Summary(mean=from_days(mean), deviation=spread, **{k: from_days(v) for k, v in levels.items()})
    return Summary(mean=mean, deviation=deviation, **levels)


def samples(model: Model, n: int, given: Any = None, random_state: Any = None) -> Iterator[Any]:
    """Polars frames that together hold `n` new rows: the used columns, then the class."""
    import polars as pl

    n, cells, schema = whole_number("n", n), by_position(model, given), model.schema
    try:
        generator = np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise SettingError(
            f"random_state is {quoted(random_state)}. Pass a whole number, 0 or more."
        ) from None
    with model.lock:
        posterior, found = _posterior(model, cells), dict(distributions(model, schema.used))
        labels = model.scorer.labels
        dates = {
            c: are_whole(model, c)
            for c, distribution in found.items()
            if distribution and schema.spec(c).kind == "date"
        }
    labelled = pl.Series(
        target_name(model), [*map(str, labels)] if labels.dtype == object else labels.tolist()
    )
    fixed = row_of(model, cells)
    dates |= {column: fixed.number(column)[0] % 1 == 0 for column in dates.keys() & cells.keys()}
    size = max(1, CELLS_PER_DRAW // (len(found) + 100 * len(schema.columns_of("text")) + 1))
    for start in range(0, max(n, 1), size):
        # One row is drawn even for none, so that the columns have their types.
        classes = generator.choice(len(posterior), max(1, min(size, n - start)), p=posterior)
        columns = []
        for column, distribution in sorted(found.items()):
            if column in cells:
                values: Any = [_given_cell(fixed, column, distribution)] * len(classes)
            else:
                values = (
                    [None] * len(classes) if distribution is None else distribution.draw(classes, generator)
                )
            if column in dates:
                values = [from_days(round(day)).date() if dates[column] else from_days(day) for day in values]
            columns.append(pl.Series(schema.name(column), values))
        yield pl.DataFrame([*columns, labelled.gather(classes)]).head(n)


def _given_cell(row: Rows, column: int, distribution: Distribution | None) -> Any:
    """As the model reads it, in the type of the column's drawn values."""
    kind = row.schema.spec(column).kind
    if kind in ("text", "category"):
        value = row.cells(column).values()[0]
        known = {key_of(other): other for other in getattr(distribution, "values", [])}
        return known.get(key_of(value), value) if kind == "category" else value
    number = float(row.number(column)[0])
    return number > 0 if kind == "flag" else number


def _distribution(model: Model, column: int) -> Distribution:
    name, spec = quoted(model.schema.name(column)), model.schema.spec(column)
    if spec.family == IGNORE:
        raise DataError(
            f"The model ignores {name} ({spec.reason}), so it cannot say. Train with a family for it."
        )
    [(_, distribution)] = distributions(model, np.array([column]))
    if distribution is None:
        raise DataError(f"The model never saw a value of {name}. Let it learn rows that have one.")
    return distribution


def _posterior(model: Model, cells: Mapping[int, Any]) -> Floats:
    scorer, row = plain_scorer(model), row_of(model, cells)
    try:
        scores = scorer.joint(row)[0]
    except CellError as error:
        raise DataError(f"{error.problem}\n{error.remedy}") from None
    for column, value in cells.items():
        if column != CLASS and (model.schema.spec(column).family == IGNORE or (column, 0) in row.unseen):
            name = quoted(model.schema.name(column))
            why = f"never saw {quoted(value)} in {name}" if (column, 0) in row.unseen else f"ignores {name}"
            warn(
                f"The model {why}, so that is no evidence{did_you_mean(value, model.categories(column)) or '.'}"
            )
    if CLASS in cells:
        possible = np.arange(len(scores)) == class_position(model.counts.keys, cells[CLASS])
        if (scores > -np.inf)[possible].all() or len(cells) == 1:
            return np.asarray(possible, np.float64)
    elif (scores > -np.inf).any():
        posterior: Floats = scorer.probabilities(row)[0]
        return posterior
    raise DataError(
        "What is given has a probability of zero under this model, so nothing follows from it.\n"
        "Give less, or train with smoothing (alpha above 0)."
    )
