"""Plain mode's likelihoods for one row, worked from the counts."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.explain.factors import Factor, Sheet, Worked
from naively.families.bernoulli import Bernoulli
from naively.families.gaussian import bell_curves
from naively.families.poisson import rates
from naively.families.text import PLAIN_VIEW
from naively.families.worksheet import lead
from naively.render.document import Block, Grid, shortened
from naively.render.numbers import counted, exact, figure
from naively.tables.axes import CategoryAxis
from naively.tables.table import TermColumns
from naively.tables.text_evidence import evidence_of

MOST_VALUES = 12
MOST_WORDS = 15
HERE = "→"


class Item(NamedTuple):
    """A word or a count column: how often the row has it, its count in each class, and its log factor."""

    name: str
    times: float
    counts: Floats
    logs: Floats


def plain_likelihoods(sheet: Sheet, terms: Mapping[TermColumns, Floats]) -> Worked:
    blocks: list[Block] = []
    factors: list[Factor] = []
    groups: dict[str, list[Item]] = defaultdict(list)
    families = {sheet.model.schema.spec(column).family for (column,) in terms}
    for (column,), logs in terms.items():
        family, statistic, place = sheet.counted(column)
        if family.name in ("multinomial", "complement"):
            name, times = sheet.model.schema.name(column), float(sheet.one.number(column)[0])
            groups[family.key].append(Item(name, times, statistic.total[:, place], logs))
        else:
            more_blocks, more_factors = _WORKINGS.get(family.name, _smooth)(sheet, column, logs)
            blocks, factors = blocks + more_blocks, factors + more_factors
    for key, items in groups.items():
        total = sheet.model.counts.statistics[key].total  # type: ignore[attr-defined]
        more_blocks, more_factors = _shares(sheet, "column", items, total.sum(1), total.shape[1], key)
        blocks, factors = blocks + more_blocks, factors + more_factors
    return [*_notes(sheet, families), *blocks], factors


def _notes(sheet: Sheet, families: set[str]) -> list[Block]:
    notes: list[Block] = []
    if families & {"categorical", "bernoulli"}:
        notes.append(f"Each table counts the rows of each class. {HERE} marks this row's value.")
    if sheet.alpha and families - {"gaussian", "lognormal", "kernel"}:
        notes.append(
            f"Smoothing adds {exact(sheet.alpha)} to every count, so that no value is ever impossible."
        )
    if families & {"gaussian", "lognormal"}:
        notes.append(
            "For a number x, the likelihood is the height of the class's bell curve there. It is a density, and "
            "may exceed 1: exp(−z²/2)\xa0/\xa0(deviation\xa0×\xa0√(2π)), "
            "where z\xa0=\xa0(x\xa0−\xa0mean)\xa0/\xa0deviation."
        )
    return notes or ([] if families else ["The row has no value that the model can use."])


def _categories(sheet: Sheet, column: int, logs: Floats) -> Worked:
    keys, counts = sheet.counted(column)[1].table()
    return _frequencies(
        sheet, column, logs, keys, counts, int(CategoryAxis(column, keys).slots(sheet.one)[0])
    )


def _flags(sheet: Sheet, column: int, logs: Floats) -> Worked:
    family, statistic, place = sheet.counted(column)
    assert isinstance(family, Bernoulli)
    rows = np.broadcast_to(family.answered(statistic, sheet.model.counts.weight), statistic.total.shape)[
        :, place
    ]
    present = statistic.total[:, place]
    keys = ["False", "True"] if sheet.model.schema.spec(column).kind == "flag" else ["0 or less", "above 0"]
    counts = np.column_stack([np.maximum(np.round(rows - present, 9), 0), present])
    return _frequencies(sheet, column, logs, keys, counts, int(sheet.one.number(column)[0] > 0))


def _frequencies(
    sheet: Sheet, column: int, logs: Floats, keys: list[str], counts: Floats, own: int
) -> Worked:
    totals, places = counts.sum(1), list(range(len(keys)))
    if len(keys) > MOST_VALUES:
        places = sorted({own, *np.argsort(-counts.sum(0), kind="stable")[: MOST_VALUES // 2].tolist()})
    # With more classes there is room for the fractions alone, which show the counts too.
    counted_in = sheet.shown[: 2 * (len(sheet.shown) <= 2)]
    header = ["", sheet.model.schema.name(column), *sheet.names[: len(counted_in)]]
    lines = [[*header, *(f"P(value | {name})" if len(counted_in) else name for name in sheet.names)]]
    for place in places:
        shares = sheet.smoothed(counts[:, place], totals, len(keys))
        lines.append(
            [HERE * (place == own), shortened(keys[place]), *map(exact, counts[counted_in, place]), *shares]
        )
    blanks = [""] * len(sheet.shown)
    if len(places) < len(keys):
        rest = (totals - counts[:, places].sum(1))[counted_in]
        lines.append(["", f"({len(keys) - len(places):,} more values)", *map(exact, rest), *blanks])
    if len(counted_in):
        lines.append(["", "total", *map(exact, totals[counted_in]), *blanks])
    factor = sheet.fractions(logs, counts[:, own] + sheet.alpha, totals + sheet.alpha * len(keys))
    notes = ["A class that never had a value here takes the shares of all rows."] * (
        not sheet.alpha and not totals[sheet.shown].all()
    )
    return [Grid(lines, 2), *notes], [factor]


def _by_class(sheet: Sheet, column: int, logs: Floats, name: str, **columns: list[str]) -> Worked:
    factor = sheet.factor(logs)
    lines = zip(sheet.names, *columns.values(), factor.texts, strict=True)
    return [Grid([[sheet.phrase(column), *columns, name], *lines])], [factor]


@np.errstate(over="ignore")
def _bell(sheet: Sheet, column: int, logs: Floats) -> Worked:
    family, moments, place = sheet.counted(column)
    mean, variance = (values[sheet.shown, place] for values in bell_curves(moments))
    x, deviation, logged = sheet.one.number(column)[0], np.sqrt(variance), family.name == "lognormal"
    z = ((np.log(x) if logged else x) - mean) / deviation
    digits = int(np.clip(3 + np.log10(max(1, np.abs(mean / deviation).max())), 4, 12))
    means, deviations = [figure(m, digits) for m in mean], [figure(d, 4) for d in deviation]
    if sheet.model.schema.spec(column).kind == "date":
        days = np.rint(mean) if deviation.min() > 5 else mean
        means = [sheet.reasoner.wording.value(column, day) for day in days]
        deviations = [f"{text} day{'s' * (text != '1')}" for text in deviations]
    blocks, factors = _by_class(
        sheet, column, logs, "density", mean=means, deviation=deviations, z=[*map(figure, z)]
    )
    if logged:
        blocks.append(
            f"Here x is the logarithm, {figure(np.log(x), 4)}, and the height is divided by {exact(x)}."
        )
    if not np.allclose(moments.variance[sheet.shown, place], variance, rtol=1e-9, atol=0):
        blocks.append(
            "A class whose values were all alike, or all missing, borrows a deviation from the others."
        )
    return blocks, factors


def _events(sheet: Sheet, column: int, logs: Floats) -> Worked:
    _, moments, place = sheet.counted(column)
    rows, events = (values[sheet.shown, place] for values in (moments.weight, moments.weight * moments.mean))
    rate = [figure(value, 4) for value in rates(moments, sheet.alpha)[sheet.shown, place]]
    blocks, factors = _by_class(
        sheet, column, logs, "probability", events=[*map(exact, events)], rows=[*map(exact, rows)], rate=rate
    )
    added = f"(events + {exact(sheet.alpha)})" if sheet.alpha else "events"
    return [
        *blocks,
        f"The rate is {added} / rows, and the probability of x events is rate^x × exp(−rate) / x!.",
    ], factors


def _smooth(sheet: Sheet, column: int, logs: Floats) -> Worked:
    blocks, factors = _by_class(sheet, column, logs, "density")
    return [*blocks, "This density is read off a smoothed histogram of each class's values."], factors


def _text(sheet: Sheet, column: int, logs: Floats) -> Worked:
    table = next(table for table in sheet.reasoner.texts if table.column == column)
    evidence, counts = evidence_of(table, documents_of(sheet.one, column)[0]), sheet.counted(column)[1]
    events = TextOptions.of(sheet.model.schema.spec(column).text).event_model
    vocabulary = counts.vocabularies[PLAIN_VIEW]
    totals, size = vocabulary.class_totals(), len(vocabulary)
    items = [Item(token.token, token.times, token.learned, token.contribution) for token in evidence.tokens]
    if events == "bernoulli":
        totals, size = counts.documents.weight, 2
        with np.errstate(divide="ignore", invalid="ignore"):
            items = [
                i._replace(logs=np.log((i.counts + sheet.alpha) / (totals + 2 * sheet.alpha))) for i in items
            ]
    telling = [-abs(float(lead(*item.logs[list(sheet.contest)]))) for item in items]
    written = [items[place] for place in sorted(np.argsort(telling, kind="stable")[:MOST_WORDS].tolist())]
    blocks, factors = _shares(sheet, "word", written, totals, size, events) if written else ([], [])
    lumped = [f"the {counted(len(items) - len(written), 'word')} that tell least"] * (
        len(written) < len(items)
    )
    lumped += ["the chances that each other known word is absent"] * (events == "bernoulli")
    if lumped:
        shown = sum((item.logs for item in written), np.zeros(len(logs)))
        rest = sheet.factor(lead(logs, shown))
        factors.append(
            Factor(
                [t if np.isfinite(s) else "…" for t, s in zip(rest.texts, shown[sheet.shown], strict=True)]
            )
        )
        blocks.append(f"One more factor is the product of {' and of '.join(lumped)}.")
    if evidence.unknown:
        more = f" and {len(evidence.unknown) - 12:,} more" * (len(evidence.unknown) > 12)
        blocks.append(f"Skipped, as never seen: {', '.join(map(shortened, evidence.unknown[:12]))}{more}.")
    return blocks, factors


def _shares(sheet: Sheet, what: str, items: list[Item], totals: Floats, size: int, events: str) -> Worked:
    alpha, other = sheet.alpha, events == "complement"
    meaning = {
        "multinomial": f"A {what}'s likelihood is its share of all that the class counted, once for each time.",
        "bernoulli": "A word's likelihood is the share of the class's documents that have it.",
        "complement": f"Each fraction is a {what}'s share in all the other classes, and divides the product.",
    }[events]
    if alpha and events != "bernoulli":
        meaning += (
            f" The model knows {counted(size, what)}, so smoothing adds {exact(alpha * size)} to a total."
        )
    totals = totals.sum() - totals if other else totals
    lines, factors = [[what, "times", *sheet.names]], []
    for item in items:
        counts = item.counts.sum() - item.counts if other else item.counts
        lines.append([shortened(item.name), exact(item.times), *sheet.smoothed(counts, totals, size)])
        parts = [counts + alpha, totals + alpha * size][:: -1 if other else 1]
        factors.append(sheet.fractions(item.logs, parts[0], parts[1], item.times))
    return [meaning, Grid(lines)], factors


_WORKINGS = {
    "categorical": _categories,
    "bernoulli": _flags,
    "gaussian": _bell,
    "lognormal": _bell,
    "poisson": _events,
    "text": _text,
}
