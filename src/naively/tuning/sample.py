"""Read the sample: bound it, cut each column into slots, and standardise the numbers."""

from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.kernels.sparse import Sparse
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tuning.binning import Binned, Views, cuts, quantile_edges
from naively.tuning.copies import are_tallied, originals
from naively.tuning.grids import Ranges
from naively.tuning.splitter import Split, stratified_order

FEW_ROWS = 200
FINE_BINS = 64
PAIRED_BINS = 16
COARSE_BINS = 5
PLENTY = 32_000
PLENTY_OF_A_CLASS = 4_000
"""More rows than both of these teach the tuning next to nothing."""
MOST_CLASSES = 500
MOST_SCORES = 3_000_000
MOST_CELLS = 8_000_000
MOST_EVIDENCE = 200_000_000
MOST_TERMS_BY_CLASSES = 40_000
MOST_COUNTS = 8_000_000
HEAVIEST = 2.0
"""Many rows that are heavier than this on average are more likely a survey's than true repeats."""
HEAVIEST_IF_TALLIED = 1e5


@dataclass
class Sample:
    """Tuning sees `rows` in the order `order`, in which any beginning is a fair sample."""

    rows: Rows
    labelled: Labelled
    order: Ints
    split: Split
    unit: float
    """The weight that tuning takes for one occurrence of a row."""
    copies: float = 1.0
    """How many times a row stood in the sample, on average, before its copies were dropped."""

    @property
    def counted_unit(self) -> float:
        """The weight of one occurrence in the model's counts, which hold the copies too."""
        return self.unit * self.copies

    @classmethod
    def draw(cls, rows: Rows, labelled: Labelled, width: int, random_state: int) -> "Sample":
        """A bounded sample in which no row is a mere copy of another."""
        drawn = cls._bounded(rows, labelled, width, random_state)
        kept = originals(drawn.rows, drawn.labelled.classes.codes)
        if kept is None:
            return drawn
        sample = cls._bounded(drawn.rows.take(kept), drawn.labelled.take(kept), width, random_state)
        return replace(
            sample, copies=float(drawn.labelled.tally.weight.sum() / sample.labelled.tally.weight.sum())
        )

    @classmethod
    def _bounded(cls, rows: Rows, labelled: Labelled, width: int, random_state: int) -> "Sample":
        """As many classes and rows as bounded time and memory allow for `width` terms."""
        generator = np.random.default_rng(random_state)
        most_classes = int(np.clip(MOST_TERMS_BY_CLASSES // width, 10, MOST_CLASSES))
        if len(labelled.keys) > most_classes:
            # The classes of randomly drawn rows: mostly large ones, but not so much so as to mislead.
            turns = generator.exponential(size=len(labelled.keys)) / labelled.tally.weight
            kept = np.flatnonzero(np.isin(labelled.classes.codes, np.argsort(turns)[:most_classes]))
            rows, labelled = rows.take(kept), labelled.take(kept)
        order, count = stratified_order(labelled.classes.codes, generator), len(labelled.keys)
        sizes = np.bincount(labelled.classes.codes)
        plenty = max(PLENTY, PLENTY_OF_A_CLASS * len(order) // int(sizes.min()))
        most = min(plenty, MOST_SCORES // count, MOST_CELLS // width, MOST_EVIDENCE // (width * count))
        if len(order) > max(most, FEW_ROWS):
            wanted = np.zeros(len(order), bool)
            wanted[order[: max(most, FEW_ROWS)]] = True
            unheard = np.bincount(labelled.classes.codes[wanted], minlength=count) == 0
            wanted |= unheard[labelled.classes.codes]
            kept, order = np.flatnonzero(wanted), (np.cumsum(wanted) - 1)[order[wanted[order]]]
            rows, labelled = rows.take(kept), labelled.take(kept)
        classes = labelled.classes
        weights = np.ones(len(order)) if classes.weights is None else classes.weights[order]
        tallied = len(order) < FEW_ROWS or (
            classes.weights is not None
            and weights.mean() > HEAVIEST
            and are_tallied(rows, classes.codes, classes.weights)
        )
        unit = max(1.0, float(weights.mean()) / (HEAVIEST_IF_TALLIED if tallied else HEAVIEST))
        weights = (weights / unit).astype(np.float32)
        split = Split(classes.codes[order].astype(np.intp), count, weights, np.zeros_like(weights), tallied)
        return cls(rows, labelled, order, split, unit)

    def binned(self, axis: Axis, slots: Ints) -> Binned:
        mass = np.bincount(slots, self.split.whole, axis.size + 2).astype(np.float64)
        return Binned(slots, mass, ordered_slots(axis))


@dataclass
class Cut:
    """A column's axes for its own table and for pairs, and where the sample falls on them."""

    fine: Axis
    paired: Axis
    views: Views


def ordered_slots(axis: Axis) -> int:
    """How many slots have neighbours to borrow from. Two bins are as unlike as two categories."""
    return axis.size if isinstance(axis, BinAxis) and axis.size > 2 else 0


def learnable_columns(rows: Rows) -> tuple[list[int], list[int]]:
    """The category columns, and the number, date and flag columns whose shape is left to tuning."""
    schema = rows.schema
    if isinstance(rows.data.matrix, Sparse):
        return schema.columns_of("categorical").tolist(), []
    specs = {column: schema.spec(column) for column in schema.columns_of("gaussian", "bernoulli").tolist()}
    numbers = [column for column, spec in specs.items() if spec.kind == "flag" or not spec.chosen]
    return schema.columns_of("categorical").tolist(), numbers


def cut_category(sample: Sample, column: int) -> Cut:
    """Values are listed commonest first; a pair tells only the commonest apart."""
    codes, keys = sample.rows.categories(column)
    sizes = np.bincount(codes + np.int64(1), minlength=len(keys) + 1)[1:].tolist()
    ranked = sorted((place for place, size in enumerate(sizes) if size), key=lambda i: (-sizes[i], keys[i]))
    axis = CategoryAxis(column, [keys[place] for place in ranked], complete=False)
    slots = np.full(len(keys) + 1, axis.size, np.int32)
    slots[ranked] = np.arange(axis.size)
    fine = sample.binned(axis, slots.take(codes.take(sample.order)))
    if axis.size <= PAIRED_BINS:
        return Cut(axis, axis, Views(fine, fine, fine))
    paired = CategoryAxis(column, axis.keys[:PAIRED_BINS], complete=False)
    renamed = np.array([*map(paired.slot_of_key, axis.keys), paired.size, paired.size + 1], np.int32)
    view = fine.merged(renamed, paired.size + 2, 0)
    return Cut(axis, paired, Views(fine, view, view))


def fine_bins(columns: int, classes: int) -> int:
    """Fewer than usual where the model's counts would otherwise outgrow memory."""
    return int(np.clip(MOST_COUNTS // max(1, columns * classes), 8, FINE_BINS))


def cut_number(sample: Sample, column: int, bins: int) -> Cut:
    is_flag = sample.rows.schema.spec(column).kind == "flag"
    edges = np.array([0.5]) if is_flag else quantile_edges(sample.rows.number(column), bins)
    axis = BinAxis(column, edges)
    fine = sample.binned(axis, axis.slots(sample.rows).take(sample.order))
    paired, view = _coarser(axis, fine, PAIRED_BINS)
    return Cut(axis, paired, Views(fine, view, _coarser(axis, fine, COARSE_BINS)[1]))


def _coarser(axis: BinAxis, fine: Binned, most: int) -> tuple[BinAxis, Binned]:
    if axis.size <= most:
        return axis, fine
    after = cuts(fine.mass[: axis.size], most)
    coarse = BinAxis(axis.column, axis.edges[after])
    renamed = np.append(np.searchsorted(after, np.arange(axis.size)), [coarse.size, coarse.size + 1])
    return coarse, fine.merged(renamed.astype(np.int32), coarse.size + 2, ordered_slots(coarse))


@dataclass
class Standardised:
    """The number columns that vary, as (position - centre) / scale, of shape (columns, rows)."""

    ranges: Ranges
    centre: Floats
    scale: Floats
    values: Array
    missing: Array | None

    @classmethod
    def of(cls, sample: Sample, columns: list[int]) -> "Standardised":
        fences = {column: fence for column in columns if (fence := _fence(sample.rows.number(column)))}
        low, high = np.array(list(fences.values()), np.float64).reshape(-1, 2).T.copy()
        ranges = Ranges(np.array(list(fences), np.int64), low, high)
        values = np.empty((len(fences), len(sample.order)), np.float32)
        for place, column in enumerate(fences):
            one = Ranges(ranges.columns[[place]], low[[place]], high[[place]])
            values[place] = one.positions(sample.rows.number(column)).take(sample.order)
        missing, weights = np.isnan(values), sample.split.whole
        present = np.maximum(~missing @ weights, 1e-30)
        values[missing] = 0
        centre = values @ weights / present
        values -= centre[:, None]
        values[missing] = 0
        scale = np.maximum(np.sqrt(values**2 @ weights / present), 1e-3)
        values /= scale[:, None]
        holes = missing.astype(np.float32) if missing.any() else None
        return cls(ranges, centre.astype(np.float64), scale.astype(np.float64), values, holes)


def _fence(values: Floats) -> tuple[float, float] | None:
    """The range of the values, short of any that lie further from the rest than the rest is wide."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return None
    least, most, tail = float(known[0]), float(known[-1]), (len(known) + 70) // 100
    low, high = float(known[tail]), float(known[-1 - tail])
    if high > low:
        least, most = max(least, low - (high - low)), min(most, high + (high - low))
    return (least, most) if 1e-140 < most - least < 1e150 else None
