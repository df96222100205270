"""Score rows that leave values out: a tuned model's probabilities, averaged over what those values may be.

Plain mode needs none of this. There, to skip a value's term is to marginalise it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.keys import NOT_GIVEN
from naively.data.rows import Row, Rows
from naively.data.schema import Schema
from naively.kernels import posterior
from naively.kernels.threads import spans
from naively.model.scorer import Scorer
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table
from naively.tuning.imputer import Imputer, Observed
from naively.tuning.mixture import DRAWS

BLOCK_CELLS = 1 << 20
PATTERNS_KEPT = 8
MOST_EVIDENCE = 1e12


class MarginalScorer(Scorer):
    """A whole row is scored by `tables` alone. For any other the score is the log of the mean probability."""

    def __init__(
        self, schema: Schema, labels: Array, base: Floats, tables: Sequence[Table], imputer: Imputer
    ) -> None:
        super().__init__(schema, labels, base, tables)
        self.imputer, self._splits = imputer, dict[bytes, tuple[Scorer, Scorer, Scorer]]()
        read = (
            [column for table in self.tables for term in table.terms for column in term]
            if imputer.axes
            else []
        )
        self.drawn: Flags = np.isin(imputer.columns, read)
        """Which of the imputer's columns are ever drawn: those that a table reads."""
        self.needed: Flags = self.drawn & ~imputer.blank_is_evidence
        """Those that are drawn where they are blank."""
        self._often: list[int] = imputer.columns[imputer.blank_is_evidence].tolist()
        self._may_seem_whole = not self.needed.any()
        """Whether an empty row is known only by its scores of zero."""

    @cached_property
    def _whole(self) -> Scorer:
        """Its tables hold NaN for a blank that is `needed`, so finding such rows costs the others nothing."""
        axes = {
            axis.column: axis for axis, needed in zip(self.imputer.axes, self.needed, strict=True) if needed
        }
        tables = list(self.tables)
        for place, table in enumerate(tables):
            if isinstance(table, Lookup) and any(axis.column in axes for axis in table.axes):
                values = table.values.copy()
                for number, axis in enumerate(table.axes):
                    if axes.pop(axis.column, None):
                        values.swapaxes(0, number)[axis.size] = np.nan
                tables[place] = replace(table, values=values)
        for place, table in enumerate(tables):
            if isinstance(table, Linear) and table.centre is not None and axes:
                marked = [axes.pop(column, None) is not None for column in table.columns.tolist()]
                tables[place] = replace(table, blank=np.where(marked, np.nan, 0))
        for axis in axes.values():
            tables.append(probe := Lookup("blank", (axis,), np.zeros((axis.size + 2, len(self.base)))))
            probe.values[axis.size] = np.nan
        return self._of(tables)

    def probabilities_of_one(self, row: Row) -> list[float]:
        out = self._whole._score_one(row)
        is_whole = abs(out.item(0)) > 0 or abs(out.item(-1)) > 0
        for column in self._often:
            is_whole = is_whole and row.values[column] is not NOT_GIVEN
        if not is_whole:
            out = self._marginal(row.rows())
        return posterior.probabilities_of_one(out, self.base)

    def not_given(self, rows: Rows) -> tuple[Ints, Flags]:
        """The rows with cells that are marginalised, and which columns those are: all, in an empty row."""
        rows = replace(rows, unseen={})
        unknown, empty = self.imputer.read(rows).unknown & self.drawn, self._are_empty(rows)
        which = np.flatnonzero(unknown.any(1) | empty)
        cells = np.zeros((len(which), len(self.schema)), bool)
        cells[:, self.imputer.columns] = unknown[which]
        cells[np.ix_(empty[which], self.schema.used)] = True
        return which, cells

    def _add(self, rows: Rows, out: Floats) -> None:
        self._whole._add(rows, out)
        suspect = np.isnan(out[:, 0])
        if self._may_seem_whole:
            suspect |= (out[:, 0] == 0) & (out[:, -1] == 0)
        if rows.data.matrix is None or rows.sources is not None:
            for column in self._often:
                suspect |= rows.left_out(column)
        if suspect.any():
            imputer, which = self.imputer, np.flatnonzero(suspect)
            size, numbers = len(imputer.components.classes), len(imputer.mixture.numbers)
            width = size + (DRAWS * (len(imputer.axes) + len(self.base)) + numbers * (numbers + size)) // 4
            for part in spans(len(which), max(1, BLOCK_CELLS // width)):
                out[which[part]] = self._marginal(replace(rows.take(which[part]), unseen={}))

    def _marginal(self, rows: Rows) -> Floats:
        """The scores less the base."""
        out, given, empty = (
            np.zeros((len(rows), len(self.base))),
            self.imputer.read(rows),
            self._are_empty(rows),
        )
        incomplete = (given.unknown & self.drawn).any(1) & ~empty
        with np.errstate(divide="ignore", invalid="ignore"):
            out[empty] = np.log(self.imputer.prior)
            if incomplete.all():
                out = self._averaged(rows, given)
            elif len(which := np.flatnonzero(incomplete)):
                out[which] = self._averaged(rows.take(which), Observed._make(part[which] for part in given))
            out = np.where(self.base > -np.inf, out - self.base, 0)
        if len(which := np.flatnonzero(~incomplete & ~empty)):
            super()._add(rows.take(which), whole := np.zeros((len(which), len(self.base))))
            out[which] = whole
        return out

    def _averaged(self, rows: Rows, given: Observed) -> Floats:
        """The log of the mean probability over the draws."""
        outside, steady, varying = self.split(self.imputer.columns[(given.unknown & self.drawn).any(0)])
        evidence = _sum(outside, rows)
        completed, own = self.imputer.complete(
            rows, given, np.nan_to_num(evidence).clip(-MOST_EVIDENCE, MOST_EVIDENCE)
        )
        logs = _sum(varying, completed)
        draws = logs.reshape(len(rows), DRAWS, -1)
        draws += (evidence + _sum(steady, rows))[:, None]
        posterior.to_log_probabilities(logs, self.base)
        top = np.maximum(draws.max(1), -1e300)
        scaled = np.exp(draws - top[:, None])
        mean: Floats = top + np.log(scaled.mean(1))
        if self.imputer.unheeded.any():
            return mean
        # Draws that disagree among many classes are too few to share the probability out. The mixture's own
        # posterior has no such noise, and is trusted by the square of their variance.
        trust = (scaled.var(1) * np.exp(2 * top)).sum(1, keepdims=True) ** 2
        return np.asarray(np.logaddexp(mean + np.log1p(-trust), np.log(trust * own)))

    def _are_empty(self, rows: Rows) -> Flags:
        """Rows without a value. One that only says of some columns that they are blank, as they often are, is not."""
        empty = np.ones(len(rows), bool)
        for column in self.schema.used.tolist():
            spec = self.schema.spec(column)
            empty &= (
                rows.cells(column).holes()
                if spec.kind in ("text", "category")
                else np.isnan(rows.number(column))
            )
            if not empty.any():
                return empty
        needed = self.imputer.columns[self.needed].tolist()
        silent = [np.all([*map(rows.left_out, columns)], 0) for columns in (self._often, needed)]
        return np.asarray(empty & (silent[0] | ~silent[1]))

    def split(self, columns: Ints) -> tuple[Scorer, Scorer, Scorer]:
        """The tables of columns that the imputer lacks, those that these columns do not touch, and the rest."""
        if (found := self._splits.get(columns.tobytes())) is None:
            ranks = np.zeros(len(self.schema), np.intp)
            ranks[self.imputer.columns], ranks[columns] = 1, 2
            parts: list[list[Table]] = [[], [], []]
            for table in self.tables:
                if isinstance(table, Linear | Quadratic):
                    # A slope means something only beside the others, so it is no evidence on its own.
                    own = np.maximum(ranks[table.columns], ranks[table.columns].any())
                    for rank in np.unique(own).tolist():
                        parts[rank].append(table.select(own == rank))
                else:
                    parts[max(ranks[column] for term in table.terms for column in term)].append(table)
            found = self._of(parts[0]), self._of(parts[1]), self._of(parts[2])
            self._splits = dict([*self._splits.items(), (columns.tobytes(), found)][-PATTERNS_KEPT:])
        return found

    def _of(self, tables: Sequence[Table]) -> Scorer:
        return Scorer(self.schema, self.labels, self.base, tables)


def _sum(scorer: Scorer, rows: Rows) -> Floats:
    scorer._add(rows, out := np.zeros((len(rows), len(scorer.base))))
    return out
