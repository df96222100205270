"""The page of `naively drift`: each column's cells, in training and now."""

import numpy as np

from naively.drift.monitor import Drift
from naively.drift.psi import Cell
from naively.drift.words import TextDrift
from naively.render.document import Page
from naively.report.canvas import largest
from naively.report.cards import Card
from naively.report.page import LISTED, PLOTTED_COLUMNS, template

MOST_BARS = 14


def page(drift: Drift) -> Page:
    cards = [_card("Classes", "estimated without labels", drift.classes)]
    for column in drift.details[:PLOTTED_COLUMNS]:
        remark = f"PSI {column.psi:.3f}{', drifted' * column.drifted}"
        cards.append(_card(column.name, remark, column.cells))
        if isinstance(column, TextDrift) and column.risen:
            cards.append(_card(column.name, "words that rose", column.risen))
    return Page(template("drift.html").render(drift=drift, cards=cards, listed=LISTED))


def _card(title: str, remark: str, cells: list[Cell]) -> Card:
    """Of many cells, those that changed most."""
    shown = [cells[i] for i in largest(np.array([abs(c.now - c.before) for c in cells]), MOST_BARS)]
    bars = [(cell.name, [cell.before, cell.now]) for cell in shown]
    return Card(title, remark, ["in training", "now"], bars=bars)
