"""Match the labels of test rows to a model's classes, and account for those that match none."""

import heapq
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.keys import by_folded, folded, key_of, listed, nearest, twin_among
from naively.data.labels import label_cells
from naively.errors import DataError, quoted
from naively.model.labels import loose_form

UNLABELLED, UNKNOWN = -1, -2
MOST_NAMED = 1000
MOST_SHOWN = 5


class Truth:
    """A label that differs from one class only in case, spacing or Unicode form is that class.

    With `loose`, so is one that differs only in quotes or in closing punctuation.
    """

    def __init__(self, keys: list[str], loose: bool = False) -> None:
        self.keys, self._loose = keys, loose
        self._exact = {key: code for code, key in enumerate(keys)}
        self._folded, self._bare = by_folded(keys), by_folded(map(loose_form, keys))
        self.unlabelled, self.unknown_rows = 0, 0.0
        self.unknown: dict[str, float] = {}
        """Rows by label, for the first `MOST_NAMED` labels that are no class."""

    def codes(self, y: Any, weights: Floats | None = None) -> Ints:
        """Each row's class, `UNLABELLED` or `UNKNOWN`. Rows of the last two kinds are counted."""
        places, values = label_cells(y).factorize()
        try:
            keys = [key_of(value) for value in values]
        except TypeError as error:
            raise DataError(f"A label is a {error}. Give each row one plain value as its label.") from None
        found = np.array([*map(self._code, keys), UNLABELLED], np.int32)
        rows = np.bincount(places + 1, weights, len(keys) + 1)[1:]
        for place in np.flatnonzero((found[:-1] == UNKNOWN) & (rows > 0)):
            if (key := str(keys[place])) in self.unknown or len(self.unknown) < MOST_NAMED:
                self.unknown[key] = self.unknown.get(key, 0) + float(rows[place])
        codes: Ints = found[places]
        self.unlabelled += int(np.count_nonzero(codes == UNLABELLED))
        self.unknown_rows += float(rows[found[:-1] == UNKNOWN].sum())
        return codes

    def _code(self, key: str | None) -> int:
        if key is None:
            return UNLABELLED
        code = self._exact.get(twin_among(key, self._exact))
        if code is None:
            code = self._folded.get(folded(key))
        if code is None and self._loose:
            code = self._bare.get(loose_form(key))
        return UNKNOWN if code is None else code

    def _commonest(self) -> list[tuple[str, float]]:
        return heapq.nlargest(MOST_SHOWN, self.unknown.items(), key=lambda item: item[1])

    def named(self) -> str:
        """The commonest unknown labels, with their rows."""
        shown = [f"{quoted(key)} ({rows:,.10g} row{'s' * (rows != 1)})" for key, rows in self._commonest()]
        return ", ".join(shown) + " and others" * (len(self.unknown) > MOST_SHOWN)

    def near_misses(self) -> list[str]:
        """A sentence for each common unknown label that is nearly a class, and what to do."""
        sentences, by_marks = [], False
        for key, _ in self._commonest():
            if (code := self._bare.get(loose_form(key))) is not None:
                own, by_marks = self.keys[code], True
                stop = folded(key).removesuffix(".") == folded(own).removesuffix(".")
                mark = "a full stop at the end" if stop else "punctuation"
                sentences.append(f"{quoted(key)} differs from the model's {quoted(own)} only by {mark}.")
            elif (close := nearest(key, self.keys)) is not None:
                sentences.append(f"{quoted(key)} is close to the model's {quoted(close)}.")
        remedy = "Correct the labels, or on the command line pass --loose-labels to match them as they are."
        return sentences + [remedy] * by_marks

    def nothing_to_score(self) -> DataError:
        if not self.unknown_rows:
            return DataError(
                "No row has a label, so there is nothing to score.\nUse rows whose class is known."
            )
        remedy = f"Its classes are {listed(self.keys)}. Check the target column and how it is coded."
        lines = [
            f"The model never saw any of these labels: {self.named()}.",
            *(self.near_misses() or [remedy]),
        ]
        return DataError("\n".join(lines))
