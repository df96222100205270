"""Reasons: each term's log odds for one class against another. Rows are taken in blocks of bounded size."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.rows import Rows
from naively.data.texts import documents_of
from naively.explain.phrases import Wording
from naively.explain.words import leaders, ranks_within
from naively.families.worksheet import lead
from naively.kernels.sparse import Sparse
from naively.kernels.threads import each, spans
from naively.model.marginal import MarginalScorer
from naively.model.model import Model
from naively.model.monitor import did_you_mean
from naively.tables.axes import Axis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table, TermColumns
from naively.tables.text import TextTable

BLOCK_CELLS = 1 << 21
ZEROS = -1
"""Stands for a term: all the cells that a wide sparse row leaves at zero."""
ZEROS_WORDS = "the columns that are 0"
UNKNOWN = -2
"""Stands for a term: all that averaging over the cells that a row does not give adds to its other terms."""
UNKNOWN_NAME = "(not given)"
MOST_NAMED = 3
WIDE = 256
NEGLIGIBLE = 1e-12


class TermIndex:
    """The distinct terms of some tables, several of which may add to one: columns in order, then pairs."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = list(tables)
        own = [table.terms for table in self.tables]
        first = {tuple(sorted(term)): term for terms in own for term in terms}
        keys = sorted(first, key=lambda key: (len(key), key))
        self.columns: list[TermColumns] = [first[key] for key in keys]
        place = {key: number for number, key in enumerate(keys)}
        self.places: list[Ints] = [
            np.array([place[tuple(sorted(term))] for term in terms], np.intp) for terms in own
        ]
        """For each table, the positions of its terms in `columns`."""

    def __len__(self) -> int:
        return len(self.columns)

    def touching(self, cells: Flags) -> Flags:
        """From (rows, columns) to (rows, terms): which terms read any of these cells."""
        starts = np.cumsum([0, *map(len, self.columns)])[:-1]
        return np.logical_or.reduceat(cells[:, [j for term in self.columns for j in term]], starts, 1)

    def contributions(self, rows: Rows, classes: int) -> Floats:
        """Each term's share of the score, of shape (rows, terms, classes)."""
        out = np.zeros((len(rows), len(self), classes))
        for part in spans(len(rows), max(1, BLOCK_CELLS // max(1, len(self) * classes))):
            block = rows.take(part)
            for table, places in zip(self.tables, self.places, strict=True):
                out[part, places] += table.contributions(block)
        return out


class Leads(NamedTuple):
    """For some terms of some rows, the log odds that the term gives one class against another."""

    rows: Ints
    terms: Ints
    strengths: Floats

    def take(self, places: Array) -> "Leads":
        return Leads(self.rows[places], self.terms[places], self.strengths[places])


def rivals(scores: Floats, chosen: Ints) -> Ints:
    """The best class of each row but the chosen one; with a single class, that class."""
    others = np.fmax(scores, -np.finfo(float).max)
    others[np.arange(len(chosen)), chosen] = -np.inf
    found: Ints = others.argmax(1)
    return found


def top_reasons(model: Model, rows: Rows, chosen: Ints, n: int) -> list[list[str | None]]:
    """`n` columns: what most favours each row's chosen class over the best other, or None past the last.

    Where `chosen` is negative, the reasons are those of the most probable class.
    """
    return Reasoner(model).top(rows, chosen, n)


class Reasoner:
    def __init__(self, model: Model) -> None:
        self.scorer, self.wording = model.scorer, Wording(model)
        self.texts = [table for table in self.scorer.tables if isinstance(table, TextTable)]

    @cached_property
    def terms(self) -> TermIndex:
        return TermIndex(self.scorer.tables)

    def top(self, rows: Rows, chosen: Ints, n: int) -> list[list[str | None]]:
        out = np.full((n, len(rows)), None, object)
        rows.fetch_columns()
        each(lambda part: self._fill(rows.take(part), chosen[part], out[:, part]), self.blocks(rows))
        columns: list[list[str | None]] = out.tolist()
        return columns

    def blocks(self, rows: Rows) -> list[slice]:
        classes, matrix = len(self.scorer.base), self._wide_matrix(rows)
        if matrix is not None:
            width = classes * (1 + matrix.nnz // max(1, len(rows)))
        else:
            blocks = [table for table in self.scorer.tables if isinstance(table, Linear | Quadratic)]
            width = len(self.terms) + classes * max([1, *(len(table.columns) for table in blocks)])
        return list(spans(len(rows), max(1, BLOCK_CELLS // width)))

    def leads(self, rows: Rows, toward: Ints, against: Ints, most: int | None = None) -> Leads:
        """All that are not nil, text aside; or at least each row's `most` largest."""
        which, cells = self.not_given(rows)
        found = self._term_leads(rows, toward, against, None if len(which) else most)
        if len(which):
            void = np.zeros((len(rows), len(self.terms) + 1), bool)
            void[which, :-1], some = self.terms.touching(cells), rows.take(which)
            found = found.take(~void[found.rows, found.terms])
            total = self._evidence(some) - sum(table.contributions(some)[:, 0] for table in self.texts)
            rest = lead(*(total[np.arange(len(which)), side[which]] for side in (toward, against)))
            rest -= np.bincount(found.rows, found.strengths, len(rows))[which]
            found = Leads._make(map(np.append, found, (which, np.full(len(which), UNKNOWN), rest)))
        return found.take(np.abs(found.strengths) > NEGLIGIBLE)

    def not_given(self, rows: Rows) -> tuple[Ints, Flags]:
        """See `MarginalScorer.not_given`. Any other scorer skips a missing cell, or looks it up."""
        if isinstance(self.scorer, MarginalScorer):
            return self.scorer.not_given(rows)
        return np.zeros(0, np.intp), np.zeros((0, len(rows.schema)), bool)

    def contributions(self, rows: Rows) -> Floats:
        """Those of `terms`, and if any row has cells that are not given, one more for all of those."""
        shares, (which, cells) = self.terms.contributions(rows, len(self.scorer.base)), self.not_given(rows)
        if not len(which):
            return shares
        shares[which] *= ~self.terms.touching(cells)[:, :, None]
        rest = np.zeros((len(rows), 1, shares.shape[2]))
        rest[which, 0] = self._evidence(rows.take(which)) - shares[which].sum(1)
        return np.concatenate([shares, rest], 1)

    def unknown_phrases(self, rows: Rows) -> list[str]:
        """For each row that has cells that are not given."""

        @cache
        def phrase(cells: bytes) -> str:
            columns = np.flatnonzero(np.frombuffer(cells, bool)).tolist()
            if len(columns) == len(rows.schema.used):
                return "nothing is given"
            *names, last = map(rows.schema.name, columns[: MOST_NAMED + 1])
            last = f"{len(columns) - MOST_NAMED:,} more" if len(columns) > MOST_NAMED + 1 else last
            return f"the likely value{'s' * bool(names)} of {', '.join(names)}{' and ' * bool(names)}{last}"

        return [phrase(cells.tobytes()) for cells in self.not_given(rows)[1]]

    def _evidence(self, rows: Rows) -> Floats:
        base = self.scorer.base
        return np.where(base > -np.inf, self.scorer.joint(rows) - np.maximum(base, -1e300), 0)

    def _term_leads(self, rows: Rows, toward: Ints, against: Ints, most: int | None) -> Leads:
        if self._wide_matrix(rows) is not None:
            found = self._sparse_leads(rows, toward, against)
        else:
            strengths, slots = np.zeros((len(rows), len(self.terms))), cache(lambda axis: axis.slots(rows))
            for table, places in self._tables():
                strengths[:, places] += _table_leads(table, rows, slots, toward, against)
            terms = np.broadcast_to(np.arange(len(self.terms)), strengths.shape)
            if most is not None and most < len(self.terms):
                terms = np.sort(np.argpartition(-strengths, most, axis=1)[:, :most], axis=1)
                strengths = np.take_along_axis(strengths, terms, 1)
            found = Leads(np.repeat(np.arange(len(rows)), terms.shape[1]), terms.ravel(), strengths.ravel())
        return found

    def phrases(self, rows: Rows, leads: Leads) -> Array:
        out, matrix = np.empty(len(leads.rows), object), self._wide_matrix(rows)
        order = np.argsort(leads.terms, kind="stable")
        terms, starts = np.unique(leads.terms[order], return_index=True)
        cells = None if matrix is None or not len(order) else self._cells(matrix, leads)
        for term, places in zip(terms.tolist(), np.split(order, starts[1:]), strict=False):
            if term == ZEROS:
                out[places] = ZEROS_WORDS
            elif term == UNKNOWN:
                out[places] = self.unknown_phrases(rows.take(leads.rows[places]))
            elif cells is not None and len(self.terms.columns[term]) == 1:
                out[places] = self.wording.cell_phrases(self.terms.columns[term][0], cells[places])
            else:
                out[places] = self.wording.phrases(self.terms.columns[term], rows, leads.rows[places])
        return out

    def skipped(self, one: Rows) -> dict[int, str]:
        """By column, the cells of one row that add nothing to any class, for being missing or unknown."""
        if self._wide_matrix(one) is not None:
            return {}
        shares = self.terms.contributions(one, len(self.scorer.base))[0]
        averaged = np.nonzero(self.not_given(one)[1])[1]
        silent = [
            term[0]
            for term, share in zip(self.terms.columns, shares, strict=True)
            if len(term) == 1 and not share.any() and term[0] not in averaged
        ]
        lookups = {table.terms[0]: table for table in self.terms.tables if isinstance(table, Lookup)}
        found = {}
        for column in silent:
            name, kind = one.schema.name(column), one.schema.spec(column).kind
            if kind == "text":
                empty = documents_of(one, column)[0] is None
                found[column] = f"{name} is missing" if empty else f"{name} has no word that the model knows"
            elif kind != "category":
                if np.isnan(one.number(column)[0]):
                    found[column] = f"{name} is missing"
            elif one.categories(column).codes[0] < 0:
                found[column] = f"{name} is missing"
            elif (column,) in lookups and not lookups[column,].has_evidence(one)[0]:
                known, (codes, keys) = getattr(lookups[column,].axes[0], "keys", []), one.categories(column)
                hint = did_you_mean(keys[codes[0]], known)
                found[column] = f"{self.wording.phrases((column,), one)[0]} (never seen{hint})"
        return found

    def _tables(self) -> Iterator[tuple[Table, Ints]]:
        pairs = zip(self.terms.tables, self.terms.places, strict=True)
        return ((table, places) for table, places in pairs if not isinstance(table, TextTable))

    def _wide_matrix(self, rows: Rows) -> Sparse | None:
        if not isinstance(rows.data.matrix, Sparse) or len(rows.schema) <= WIDE:
            return None
        matrix = rows.numbers(np.arange(len(rows.schema)))
        return matrix if isinstance(matrix, Sparse) else None

    def _cells(self, matrix: Sparse, leads: Leads) -> Floats:
        columns = [self.terms.columns[max(term, 0)][0] for term in leads.terms.tolist()]
        return np.asarray(matrix.to_scipy()[leads.rows, columns], np.float64)

    def _sparse_leads(self, rows: Rows, toward: Ints, against: Ints) -> Leads:
        parts = [Leads(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
        for table, places in self._tables():
            if isinstance(table, Linear | Quadratic):
                parts += _entry_leads(table, places, rows.numbers(table.columns), toward, against)
            else:
                strengths = _table_leads(table, rows, lambda axis: axis.slots(rows), toward, against)[:, 0]
                parts.append(Leads(np.arange(len(rows)), places.repeat(len(rows)), strengths))
        every, size = Leads(*map(np.concatenate, zip(*parts, strict=True))), len(self.terms) + 1
        keys, places = np.unique(every.rows * size + every.terms + 1, return_inverse=True)
        return Leads(keys // size, keys % size - 1, np.bincount(places, every.strengths).astype(np.float64))

    def _fill(self, rows: Rows, chosen: Ints, out: Array) -> None:
        scores, most = self.scorer.joint(rows), len(out)
        toward = np.where(chosen < 0, scores.argmax(1), chosen)
        against = rivals(scores, toward)
        leads = self.leads(rows, toward, against, most)
        words = [
            leader._replace(phrase=leader.phrase + self.place_of(table))
            for table in self.texts
            for leader in leaders(table, documents_of(rows, table.column), toward, against, most)
        ]
        owners = np.concatenate([leads.rows, np.array([word.row for word in words], np.intp)])
        strengths = np.concatenate([leads.strengths, [word.strength for word in words]])
        ranks = ranks_within(owners, strengths)
        # A row that rules out every class is answered from the prior alone.
        kept = (ranks < most) & (strengths > NEGLIGIBLE) & (scores.max(1) > -np.inf)[owners]
        of_terms, of_words = np.split(kept, [len(leads.rows)])
        said = np.array([word.phrase for word in words], object)[of_words]
        out[ranks[kept], owners[kept]] = np.concatenate([self.phrases(rows, leads.take(of_terms)), said])

    def place_of(self, table: TextTable) -> str:
        """What follows a word, where it could be in one of several columns."""
        return f" in {self.scorer.schema.name(table.column)}" if len(self.texts) > 1 else ""


def _table_leads(
    table: Table, rows: Rows, slots_of: Callable[[Axis], Ints], toward: Ints, against: Ints
) -> Floats:
    if isinstance(table, Lookup):
        slots = [*map(slots_of, table.axes)]
        return lead(table.values[*slots, toward], table.values[*slots, against])[:, None]
    values, every = table.contributions(rows), np.arange(len(rows))
    return lead(values[every, :, toward], values[every, :, against])


def _entry_leads(
    table: Linear | Quadratic, places: Ints, x: Sparse, toward: Ints, against: Ints
) -> list[Leads]:
    """The leads of the stored entries, and for each row the lead of all its other cells together."""
    owners, stored = x.entry_rows(), np.arange(x.nnz)
    values = _at(table.select(x.indices), x.data.astype(np.float64))
    entries = Leads(
        owners, places[x.indices], lead(values[stored, toward[owners]], values[stored, against[owners]])
    )
    if isinstance(table, Linear) and table.intercept is None and table.centre is None and table.low is None:
        return [entries]
    zero = _at(table, np.zeros(len(places)))
    never = np.isinf(zero)

    def elsewhere(values: Array, classes: Ints) -> Array:
        return values.sum(0)[classes] - np.bincount(owners, values[x.indices, classes[owners]], len(x))  # type: ignore[no-any-return]

    finite = np.where(never, 0, zero)
    ours, theirs = (
        np.where(elsewhere(never, c) > 0, -np.inf, elsewhere(finite, c)) for c in (toward, against)
    )
    return [entries, Leads(np.arange(len(x)), np.full(len(x), ZEROS), lead(ours, theirs))]


@np.errstate(all="ignore")
def _at(table: Linear | Quadratic, x: Floats) -> Floats:
    """The (columns, classes) contributions of one cell a column, up to what all classes share."""
    if isinstance(table, Linear):
        values: Floats = table.at(x[None])[0]
        return values
    x = np.log(np.where(x == 0, np.nan, x)) if table.log else x
    return np.where(np.isnan(x), 0, table.peak - ((x - table.mean) * table.scale) ** 2).T
