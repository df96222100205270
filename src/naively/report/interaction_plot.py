"""The plot of a term of two or three columns: a heat map, or one for each value or range of the third."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from naively.arrays import Floats
from naively.explain.phrases import Wording, term_name
from naively.explain.summary import RankedTerm, tuned_counts
from naively.model.model import Model
from naively.render.numbers import times
from naively.report.canvas import as_written, finish, heat_map, largest, name_ticks, tag
from naively.tables.axes import Axis, BinAxis
from naively.tables.lookup import Lookup

MOST_VALUES = 14
MOST_PANELS = 4
WIDEST_TICK = 28
NO_ROWS = "#c4c9cd"


def interaction_tables(model: Model, terms: Sequence[RankedTerm] = ()) -> list[Lookup]:
    """In the order of `terms`, if those are given."""
    ranks = {frozenset(term.columns): rank for rank, term in enumerate(terms)}
    tables = [table for table in model.scorer.tables if isinstance(table, Lookup) and len(table.axes) > 1]
    return sorted(tables, key=lambda table: ranks.get(frozenset(table.terms[0]), len(ranks)))


class InteractionPlot:
    """What the term adds to one class's score beyond the mean of the others'. By default, the class it moves most."""

    def __init__(self, model: Model, table: Lookup, code: int | None = None) -> None:
        keys, rows = model.counts.keys, tuned_counts(model)[table.axes].sum(0)
        self._schema, self._wording = model.schema, Wording(model)
        self.title = term_name(model.schema, table.terms[0])
        # The axis of fewest values makes the panels. Labels have more room one below the other than side by side.
        *panel, across, down = sorted(range(rows.ndim), key=lambda place: (table.axes[place].size, -place))
        order = [*panel, down, across]
        self._axes, rows = [table.axes[place] for place in order], rows.transpose(order)
        self._slots = [
            _shown(axis, np.moveaxis(rows, place, 0).reshape(axis.size + 2, -1).sum(1), place < len(panel))
            for place, axis in enumerate(self._axes)
        ]
        cells = np.ix_(*self._slots)
        values = table.values.transpose(*order, -1)[cells]
        leads = (values - values.mean(-1, keepdims=True)) * len(keys) / max(1, len(keys) - 1)
        if code is None:
            code = 1 if len(keys) == 2 else int(leads.reshape(-1, len(keys)).std(0).argmax())
        self.label, self._leads = keys[code], np.where(rows[cells] > 0, leads[..., code], np.nan)

    @property
    def panels(self) -> int:
        return len(self._leads) if self._leads.ndim == 3 else 1

    @property
    def description(self) -> str:
        """The cells that speak most for the class and most against it."""
        leads, ends = np.nan_to_num(self._leads), []
        for cell in (np.unravel_index(place, leads.shape) for place in (leads.argmax(), leads.argmin())):
            where = " and ".join(self._phrase(place, int(slot)) for place, slot in enumerate(cell))
            ends.append(f"{times(leads[cell])} where {where}")
        return f"For {self.label}, from {ends[0]}, to {ends[1]}."

    def draw(self, ax: Axes) -> Axes:
        *third, down, _ = self._axes
        height, width = self._leads.shape[-2:]
        # Panels lie one below the other, each under a gap that holds its name.
        gap = math.ceil(height / 5) * len(third)
        lines = np.arange(height)[:: -1 if third and isinstance(down, BinAxis) else 1]
        panels = self._leads.reshape(-1, height, width)[:, lines]
        stacked = np.pad(panels, ((0, 0), (gap, 0), (0, 0)), constant_values=np.nan).reshape(-1, width)
        reach, tops = (
            float(np.abs(np.nan_to_num(stacked)).max()) or 1.0,
            np.arange(self.panels) * (gap + height) + gap,
        )
        heat_map(ax, stacked, f"for {tag(self.label, 30)} (log odds)", cmap="RdBu", vmin=-reach, vmax=reach)
        for top in tops:
            ax.axhspan(top - 0.5, top + height - 0.5, color=NO_ROWS, linewidth=0, zorder=-1)
        across_at = self._ticks(-1, MOST_VALUES // 2)
        name_ticks(ax, "x", [self._name(-1, place, WIDEST_TICK) for place in across_at], across_at)
        down_at = self._ticks(-2, 8 if third else 2 * MOST_VALUES)
        names = [self._name(-2, lines[place], WIDEST_TICK) for place in down_at]
        name_ticks(ax, "y", names * self.panels, np.add.outer(tops, down_at).ravel().tolist())
        for panel, top in enumerate(tops if third else ()):
            name = tag(self._phrase(0, panel), 40)
            as_written([ax.text(width - 0.5, top - 0.5, name, ha="right", va="bottom", weight="bold")])
        if isinstance(down, BinAxis) and not third:
            ax.invert_yaxis()
        return finish(ax, tag(self.title, 90), self._caption(-1), self._caption(-2))

    @property
    def remark(self) -> str:
        return f"panels: {self._caption(0)}" if self._leads.ndim == 3 else ""

    def _ticks(self, place: int, most: int) -> list[int]:
        size = len(self._slots[place])
        return [*range(0, size, math.ceil(size / most) if isinstance(self._axes[place], BinAxis) else 1)]

    def _name(self, place: int, slot: int, most: int = 200) -> str:
        return tag(self._wording.slots(self._axes[place])[self._slots[place][slot]], most)

    def _phrase(self, place: int, slot: int) -> str:
        return f"{self._schema.name(self._axes[place].column)} is {self._name(place, slot)}"

    def _caption(self, place: int) -> str:
        axis, shown = self._axes[place], len(self._slots[place])
        some = f" ({shown:,} of {axis.size:,} values)" * (shown < axis.size)
        return tag(self._schema.name(axis.column), 40) + some


def _shown(axis: Axis, rows: Floats, as_panels: bool) -> list[int]:
    """The commonest values. Ranges are all shown, but as panels only a few from the first to the last."""
    if not isinstance(axis, BinAxis):
        return largest(rows[: axis.size], MOST_PANELS if as_panels else MOST_VALUES)
    count = min(axis.size, MOST_PANELS) if as_panels else axis.size
    return list(np.linspace(0, axis.size - 1, count).round().astype(int).tolist())
