"""The scorecard: base points plus one bin's points for each characteristic."""

import math
from collections.abc import Iterable, Iterator
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from naively.arrays import Ints
from naively.data.rows import Rows, match
from naively.errors import ModelError, SettingError, quoted
from naively.explain.answer_table import beside
from naively.explain.explanation import class_position, frame_like, whole_number
from naively.export.plan import NO_MARKERS, ExportPlan, Markers
from naively.files import PathLike
from naively.io.batch import Batch
from naively.io.dataset import open_for, restating, rows_of
from naively.io.feedback import SILENT, Feedback
from naively.io.options import ReadOptions
from naively.io.source import Source
from naively.io.writers import OutputFormat, writing
from naively.kernels.threads import spans
from naively.model.model import Model
from naively.model.monitor import InputMonitor, check_input
from naively.model.scorer import Scorer
from naively.render.document import Block, DisplayTable, Document, write
from naively.render.numbers import counted, exact
from naively.render.scores import UNDEFINED, amount, percent
from naively.scorecard.characteristics import Characteristic, characteristics_of
from naively.scorecard.pmml import to_pmml
from naively.scorecard.sql import to_sql
from naively.tables.axes import BinAxis, CategoryAxis
from naively.tables.lookup import Lookup

CELLS_AT_ONCE = 1 << 22
_COLUMNS = {"column": pl.String, "bin": pl.String, "points": pl.Int64} | dict.fromkeys(
    ("rows", "rate", "woe", "iv", "from", "below"), pl.Float64
)


class Scorecard:
    """Whole points for each bin, as the model stood when the card was made. Print it to read it.

    >>> from naively import NaiveBayes
    >>> X, y = {"home": ["own"] * 4 + ["rent"] * 4}, ["good"] * 3 + ["bad"] * 4 + ["good"]
    >>> card = NaiveBayes("plain").fit(X, y).scorecard(points=600, odds=1, pdo=20)
    >>> card.score({"home": ["own", "rent"]}).tolist()  # odds of 2 to 1, and of 1 to 2
    [620, 580]
    >>> card.reasons({"home": ["own", "rent"]}, 1).rows()
    [(620, None), (580, 'home')]
    >>> card.to_frame().select("bin", "rows", "rate", "points").row(1)
    ('own', 4.0, 0.75, 20)
    """

    def __init__(
        self, model: Model, points: float = 600, odds: float = 50, pdo: float = 20, good: Any = None
    ) -> None:
        for name, value, least in ("points", points, -1e6), ("odds", odds, 0), ("pdo", pdo, 0):
            if not (isinstance(value, Real) and least < float(value) <= 1e6):
                raise SettingError(
                    f"{name} is {quoted(value)}. Pass a number above {least:,.0f}, up to a million."
                )
        scorer, keys = model.scorer, model.counts.keys
        if len(keys) != 2:
            raise ModelError(
                f"A scorecard needs two classes, but the model has {len(keys):,}. Train on a target of two."
            )
        place, factor = 1 if good is None else class_position(keys, good), pdo / math.log(2)
        if not np.isfinite(scorer.base).all():
            raise ModelError("A prior of 0 rules out a class, which no number of points can say. Change it.")
        self.good, self._model, self._scale = keys[place], model, (points, odds, pdo)
        """The class that a high score favours."""
        prior = scorer.base[place] - scorer.base[1 - place]
        self.base: int = round(points + factor * (prior - math.log(odds)))
        """The points that every row starts with."""
        self._parts = characteristics_of(model, place, factor)
        axes = (axis for table in scorer.tables if isinstance(table, Lookup) for axis in table.axes)
        self._known = [axis for axis in axes if isinstance(axis, CategoryAxis) and axis.complete]

    def score(self, X: Any) -> Ints:
        """Each row's points."""
        return self._answer(X, 0)["score"].to_numpy().copy()

    def reasons(self, X: Any, n: int = 4) -> Any:
        """A frame of each row's score and its `n` reason codes: the columns that lost the most points.

        A column loses what its best bin has over the row's. Of equal losses, the one higher on the card comes first.
        """
        return frame_like(X, self._answer(X, whole_number("n", n)).to_dict(as_series=False))

    def to_frame(self) -> pl.DataFrame:
        """A Polars frame with a line for the base points, and one for each bin."""
        lines = [line for part in self._parts for line in self._lines(part)]
        return pl.DataFrame([{"bin": "base points", "points": self.base}, *lines], _COLUMNS)

    def to_csv(self, path: PathLike) -> None:
        """Save `to_frame`. Text that a spreadsheet would run as a formula gets an apostrophe."""
        with writing(path, OutputFormat.CSV) as write_frame:
            write_frame(self.to_frame())

    def to_sql(
        self,
        table: str,
        dialect: str = "sqlite",
        keep: str | Iterable[str] = (),
        schema: str | None = None,
        reasons: int = 0,
    ) -> str:
        """One SELECT of the columns in `keep`, `score` and so many reason codes. See `NaiveBayes.to_sql`."""
        count = whole_number("reasons", reasons)
        return to_sql(self._plan("SQL"), self._parts, table, dialect, keep, schema, count)

    def to_pmml(self, reasons: int = 4) -> str:
        """A PMML 4.4 `Scorecard` whose outputs are `score` and so many reason codes."""
        return to_pmml(self._plan("PMML"), self._parts, whole_number("reasons", reasons), self._headline())

    def of_files(
        self,
        paths: list[Path],
        reading: ReadOptions,
        keep: list[str],
        reasons: int,
        allow_missing: bool = False,
        feedback: Feedback = SILENT,
    ) -> Iterator[pl.DataFrame]:
        """What the command writes: the kept columns, scores and reason codes, a batch at a time."""
        model, monitor = self._model, InputMonitor(self._model, feedback.note)
        with open_for(
            model, paths, reading, keep=keep, allow_missing=allow_missing, feedback=feedback
        ) as files:
            for batch in _at_least_one(files.source):
                with restating(batch):
                    answers = self._of_rows(rows := rows_of(model, batch), reasons)
                monitor.add(rows)
                yield beside(batch.kept, answers)
        monitor.report()

    def _of_rows(self, rows: Rows, reasons: int) -> pl.DataFrame:
        for axis in self._known:
            # This notes the values that the model never saw, which a pool would hide.
            axis.slots(rows)
        parts, best = self._parts, np.array([part.best for part in self._parts], np.int64)
        scores, ranked = np.full(len(rows), self.base), np.full((reasons, len(rows)), len(parts))
        for span in spans(len(rows), CELLS_AT_ONCE // len(parts)) if parts else ():
            block = rows.take(span)
            points = np.array([x.points[tuple(axis.slots(block) for axis in x.axes)] for x in parts])
            scores[span] += points.sum(0)
            if reasons:
                gains = points - best[:, None]
                order = np.argsort(gains, 0, kind="stable")[:reasons]
                ranked[: len(order), span] = np.where(
                    np.take_along_axis(gains, order, 0) < 0, order, len(parts)
                )
        names = pl.Series([*(part.name for part in parts), None], dtype=pl.String)
        codes = {f"reason_{rank}": names.gather(places) for rank, places in enumerate(ranked, 1)}
        return pl.DataFrame({"score": scores} | codes)

    def __repr__(self) -> str:
        return str(self._document())

    def _repr_html_(self) -> str:
        return self._document()._repr_html_()

    def _answer(self, X: Any, reasons: int) -> pl.DataFrame:
        rows = match(X, self._model.schema)
        answers = self._of_rows(rows, reasons)
        check_input(self._model, rows)
        return answers

    def _plan(self, form: str) -> ExportPlan:
        """The card as a model of one class, whose score is the points."""
        model, tables = self._model, [part.table for part in self._parts]
        scorer = Scorer(model.schema, np.array(["score"]), np.array([float(self.base)]), tables)
        layout = model.metadata.layout
        return ExportPlan(scorer, form, None, NO_MARKERS if layout is None else Markers.of(layout))

    def _lines(self, part: Characteristic) -> Iterator[dict[str, Any]]:
        axis = part.axes[0]
        is_number = len(part.axes) == 1 and self._model.schema.spec(axis.column).kind == "number"
        ends = [None, *axis.edges.tolist(), None, None] if is_number and isinstance(axis, BinAxis) else None
        for cell in part.cells():
            line: dict[str, Any] = {
                "column": part.name,
                "bin": part.label(cell),
                "points": int(part.points[cell]),
            }
            good, bad = (float(side[cell]) for side in part.counts)
            line |= {"rows": good + bad, "rate": good / (good + bad) if good + bad else None}
            if part.evidence is not None:
                line |= {"woe": part.evidence[0][cell] if part.filled[cell] else None, "iv": part.evidence[1]}
            if ends:
                line |= {"from": ends[cell[0]], "below": ends[cell[0] + 1]}
            yield line

    def _headline(self) -> str:
        points, odds, pdo = map(exact, self._scale)
        return (
            f"A score of {points} means odds of {odds} to 1 on {quoted(self.good)}, "
            f"and {pdo} more points double the odds."
        )

    def _document(self) -> Document:
        return write(self._blocks())

    def _blocks(self) -> list[Block]:
        """The sentences and tables that are printed, which the report shows too."""
        blocks: list[Block] = [
            self._headline(),
            f"Start with {counted(self.base, 'point')}, and add those of one bin from each table. What is not "
            f"listed adds 0. Rate is a bin's share of {quoted(self.good)}, and WoE its weight of evidence.",
        ]
        for part in self._parts:
            rows = [
                [
                    line["bin"],
                    amount(line["rows"]),
                    percent(line["rate"]),
                    UNDEFINED if line.get("woe") is None else f"{line['woe']:+z.3f}",
                    f"{line['points']:+d}" if line["points"] else "0",
                ]
                for line in self._lines(part)
                if line["points"] or line["rows"]
            ]
            value = f" (information value {part.evidence[1]:.3f})" if part.evidence else ""
            blocks.append(
                DisplayTable([["Bin", "Rows", "Rate", "WoE", "Points"], *rows], caption=part.name + value)
            )
        return blocks


def _at_least_one(source: Source) -> Iterator[Batch]:
    """So that a file with no rows still gives the columns."""
    yield from source.batches()
    if not source.rows:
        yield source.sample(1)
