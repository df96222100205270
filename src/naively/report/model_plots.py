"""Plots of what a model holds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from naively.arrays import Floats
from naively.data.cell_parser import from_days
from naively.explain.summary import RankedTerm
from naively.model.model import Model
from naively.render.numbers import from_log, percent, times
from naively.report.canvas import (
    COLOURS,
    DASHES,
    ROOT_TICKS,
    bars,
    finish,
    heat_map,
    in_percent,
    largest,
    legend,
    name_ticks,
    tag,
)
from naively.report.distributions import Curves, Profile, Shares
from naively.tables.linear import Linear
from naively.tables.table import Table
from naively.tables.text import TextTable
from naively.tables.text_evidence import telling_words

MOST_BARS = 48
MOST_CLASSES_IN_HEAT_MAP = 30


def priors(ax: Axes, model: Model, top: int) -> Axes:
    prior = model.prior()
    shown = np.argsort(-prior, kind="stable")[:top]
    bars(ax, [model.counts.keys[code] for code in shown], prior[shown].tolist(), percent)
    ax.xaxis.set_major_formatter(in_percent)
    return finish(ax, "Priors" + _of(len(shown), len(prior), "classes"), "probability before any evidence")


def importance(ax: Axes, terms: Sequence[RankedTerm], top: int) -> Axes:
    rated = [term for term in terms if term.importance is not None]
    bars(ax, [term.name for term in rated[:top]], [term.importance or 0 for term in rated[:top]], percent)
    ax.xaxis.set_major_formatter(in_percent)
    return finish(ax, "Term importance" + _of(top, len(rated), "terms"), "share of the evidence")


def is_heat_map(found: Profile, classes: int) -> bool:
    """Whether there are too many classes to tell apart by colour, or too many bars."""
    return classes > len(COLOURS) or (isinstance(found, Shares) and classes * len(found.names) > MOST_BARS)


def distribution(
    ax: Axes, model: Model, column: int, found: Profile, classes: Sequence[int] | None = None
) -> Axes:
    shown = largest(model.counts.weight, MOST_CLASSES_IN_HEAT_MAP) if classes is None else list(classes)
    names, heights = [tag(model.counts.keys[code]) for code in shown], found.heights[shown]
    x = y = ""
    if is_heat_map(found, len(shown)):
        _distribution_as_heat(ax, found, heights, names)
    elif isinstance(found, Shares):
        _grouped_bars(ax, found, heights, names)
        x = _share_scale(ax, "x", found, heights)
    else:
        y = _curves(ax, found, heights, names)
    if isinstance(found, Curves) and model.schema.spec(column).kind == "date":
        days = np.linspace(found.edges[0], found.edges[-1], 7)[1::2].tolist()
        form = "%Y-%m-%d" if days[-1] - days[0] > 2 else "%m-%d %H:%M"
        name_ticks(ax, "x", [from_days(day).strftime(form) for day in days], days, room=40)
    elif isinstance(found, Curves) and found.in_decades:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.xaxis.set_major_formatter(lambda power, _: from_log(power * math.log(10)))
    title = tag(model.schema.name(column), 60)
    return finish(ax, title + ("" if classes else _of(len(shown), len(model.counts.keys), "classes")), x, y)


def _grouped_bars(ax: Axes, found: Shares, heights: Floats, names: list[str]) -> None:
    thickness, places = 0.8 / len(names), np.arange(len(found.names))
    marks = [
        ax.barh(places - 0.4 + (number + 0.5) * thickness, row, thickness * 0.9, color=COLOURS[number])
        for number, row in enumerate(heights)
    ]
    name_ticks(ax, "y", found.names)
    ax.set_ylim(len(places) - 0.5, -0.5)
    legend(ax, marks, names)


def _curves(ax: Axes, found: Curves, heights: Floats, names: list[str]) -> str:
    """Draw, and return what the heights are."""
    x = found.centres if found.smooth else found.edges.repeat(2)[1:-1]
    marks = []
    for number, row in enumerate(heights if found.smooth else heights.repeat(2, 1)):
        marks += ax.plot(x, row, color=COLOURS[number], linestyle=DASHES[number % len(DASHES)], linewidth=1.5)
        ax.fill_between(x, row, color=COLOURS[number], alpha=0.13, linewidth=0)
    legend(ax, marks, names)
    ax.set_ylim(bottom=0)
    ax.margins(x=0)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return found.caption if found.smooth else _share_scale(ax, "y", found, heights)


def _share_scale(ax: Axes, side: str, found: Profile, heights: Floats) -> str:
    """Mark an axis in percent, and return its caption. A value that holds most rows would flatten the others."""
    axis, dominated = getattr(ax, f"{side}axis"), heights.shape[1] >= 10 and heights.min(0).max() > 0.6
    if dominated:
        getattr(ax, f"set_{side}scale")(
            "function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square)
        )
        axis.set_ticks(ROOT_TICKS[1:])
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(in_percent)
    return "share of rows (root scale)" if dominated else found.caption


def _distribution_as_heat(ax: Axes, found: Profile, heights: Floats, names: list[str]) -> None:
    if isinstance(found, Shares):
        heat_map(ax, heights, found.caption)
        name_ticks(ax, "x", found.names)
    else:
        extent = found.edges[0], found.edges[-1], len(names) - 0.5, -0.5
        heat_map(
            ax, heights, found.caption, extent=extent, vmax=float(np.quantile(heights.max(1), 0.75)) or None
        )
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    name_ticks(ax, "y", names)


def count_group(table: Table) -> Linear | None:
    return table if isinstance(table, Linear) and table.family in ("multinomial", "complement") else None


def word_tables(model: Model) -> list[TextTable | Linear]:
    """The tables of texts, and of groups of count columns, which most often count words too."""
    tables = [table if isinstance(table, TextTable) else count_group(table) for table in model.scorer.tables]
    return [table for table in tables if table is not None]


def telling(model: Model, table: TextTable | Linear, count: int) -> list[list[tuple[str, float]]]:
    """For each class the words or columns that mark it, with the log of how much commoner they are there.

    They are chosen by that and their counts, and sorted by that alone.
    """
    if isinstance(table, TextTable):
        chosen = telling_words(table.readings[0].vocabulary, count)
        return [sorted(words, key=lambda word: -word[1]) for words in chosen]
    classes, found = table.slope.shape[1], []
    for lift in (table.slope - table.slope.mean(1, keepdims=True)).T * classes / max(1, classes - 1):
        best = sorted(largest(lift, count), key=lambda place: -lift[place])
        found.append([(model.schema.name(table.columns[i]), float(lift[i])) for i in best if lift[i] > 0])
    return found


def words(ax: Axes, label: str, found: list[tuple[str, float]]) -> Axes:
    bars(ax, [word for word, _ in found], [lift for _, lift in found], times)
    return finish(ax, f"Top words of {tag(label, 40)}", "log of how much commoner than in other classes")


def _of(shown: int, every: int, what: str) -> str:
    return f" ({shown:,} of {every:,} {what})" if shown < every else ""
