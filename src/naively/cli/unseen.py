"""Say which columns held values that the model never saw."""

from collections import Counter

import numpy as np

from naively.cli.data import known_values
from naively.cli.messages import say
from naively.data.keys import nearest
from naively.data.rows import Rows
from naively.errors import quoted, warn
from naively.model import answers
from naively.model.model import Model
from naively.render.numbers import counted
from naively.tables.axes import CategoryAxis

MOST_COLUMNS = 20
MOST_VALUES_TO_SEARCH = 20_000


class Unseen:
    def __init__(self, model: Model) -> None:
        self._model, self._rows = model, 0
        self._counts: Counter[str] = Counter()
        self._examples: dict[str, str] = {}

    def add(self, rows: Rows) -> None:
        """Take in rows that have been scored."""
        self._rows += len(rows)
        counts = answers.unseen_counts(rows)
        self._counts += counts
        if fresh := [name for name, count in counts.items() if count and name not in self._examples]:
            known = known_values(self._model)
            for name in fresh:
                column = rows.schema.names.index(name)
                self._examples[name] = _example(rows, CategoryAxis(column, known.get(column, [])))

    def tell(self) -> None:
        for name, count in self._counts.most_common(MOST_COLUMNS):
            if warnings := answers.unseen_warnings({name: count}, self._rows):
                warn(warnings[0] + self._examples[name])
            else:
                say(
                    f"In column {quoted(name)}, {count:,} of {counted(self._rows, 'row')} "
                    f"{'has' if count == 1 else 'have'} a value that the model never saw.{self._examples[name]}"
                )
        if (others := len(self._counts) - MOST_COLUMNS) > 0:
            say(f"There are unseen values in {counted(others, 'more column')}.")


def _example(rows: Rows, axis: CategoryAxis) -> str:
    """A sentence on the commonest of these rows' unseen values."""
    codes, keys = rows.distinct(axis.column)
    tally = np.bincount(codes[codes >= 0], minlength=len(keys))
    for code in np.argsort(-tally, kind="stable").tolist():
        if (key := keys[code]) is not None and tally[code] and axis.slot_of_key(key) > axis.size:
            close = nearest(key, axis.keys) if axis.size <= MOST_VALUES_TO_SEARCH else None
            return f" One is {quoted(key)}" + ("." if close is None else f": did you mean {quoted(close)}?")
    return ""
