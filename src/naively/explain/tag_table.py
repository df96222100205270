"""The table of a model of tags' answers to files: each row's tags, their probabilities and their reasons."""

from typing import Any

import numpy as np
import polars as pl

from naively.data.rows import Rows
from naively.explain.answer_table import BatchTable
from naively.explain.tags import TagReasoner
from naively.io.feedback import SILENT, Feedback
from naively.model.model import Model
from naively.model.tags import TagAnswers, Tagger


class TagTable(BatchTable):
    """With `top`, the likeliest tags take the place of every tag's probability, and the reasons are theirs."""

    def __init__(
        self, model: Model, threshold: Any = None, reasons: int = 0, feedback: Feedback = SILENT, top: int = 0
    ) -> None:
        self._tagger, self._reasoner = Tagger(model, threshold), TagReasoner(model)
        super().__init__(model, feedback, len(self._tagger.tags))
        self._reasons, self._top = reasons, top or None

    def _columns(self, rows: Rows | None) -> list[pl.Series]:
        tags = self._tagger.tags
        answers = TagAnswers(tags, np.zeros((0, len(tags)))) if rows is None else self._tagger.answer(rows)
        columns = [pl.Series("tags", [*map(tags.joined, answers.given())], pl.String)]
        if self._top is None:
            columns += map(pl.Series, (f"p_{key}" for key in tags.keys), answers.probabilities.T)
        else:
            names, best = pl.Series(tags.keys, dtype=pl.String), answers.top(self._top)
            for rank, chances in enumerate(np.take_along_axis(answers.probabilities, best, 1).T):
                columns.append(names.gather(best[:, rank]).alias(f"top_{rank + 1}"))
                columns.append(pl.Series(f"p_top_{rank + 1}", chances))
        if self._reasons:
            found = [] if rows is None else self._reasoner.top(rows, answers.given(self._top), self._reasons)
            said = [
                "; ".join(f"{tags.keys[t]}: {', '.join(why)}" for t, why in row.items() if why)
                for row in found
            ]
            columns.append(pl.Series("reasons", said, pl.String))
        return columns
