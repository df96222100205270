"""The page of `naively drift`: each column's cells, in training and now."""

from functools import partial

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes

from naively.drift.monitor import Drift
from naively.drift.psi import Cell
from naively.drift.words import TextDrift
from naively.render.document import Page
from naively.report.canvas import COLOURS, GREY, finish, in_percent, largest, name_ticks, svg
from naively.report.page import LISTED, PLOTTED_COLUMNS, Card, template

MOST_BARS = 14


def page(drift: Drift) -> Page:
    cards = [_card("Classes", "estimated without labels", drift.classes)]
    for column in drift.details[:PLOTTED_COLUMNS]:
        remark = f"PSI {column.psi:.3f}{', drifted' * column.drifted}"
        cards.append(_card(column.name, remark, column.cells))
        if isinstance(column, TextDrift) and column.risen:
            cards.append(_card(column.name, "words that rose", column.risen))
    key = [("in training", GREY, "solid"), ("now", COLOURS[0], "solid")]
    return Page(template("drift.html").render(drift=drift, cards=cards, key=key, listed=LISTED))


def _card(title: str, remark: str, cells: list[Cell]) -> Card:
    """Of many cells, those that changed most."""
    shown = [cells[i] for i in largest(np.array([abs(c.now - c.before) for c in cells]), MOST_BARS)]
    return Card(title, remark, Markup(svg(partial(_bars, cells=shown), height=0.6 + 0.22 * len(shown))), True)


def _bars(ax: Axes, cells: list[Cell]) -> None:
    places = np.arange(len(cells))
    ax.barh(places - 0.2, [cell.before for cell in cells], 0.4, color=GREY)
    ax.barh(places + 0.2, [cell.now for cell in cells], 0.4, color=COLOURS[0])
    name_ticks(ax, "y", [cell.name for cell in cells])
    ax.set_ylim(len(cells) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(in_percent)
    finish(ax, "")
