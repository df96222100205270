"""Stream new rows past a model, and say what has changed."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.drift.class_shares import MomentMatcher, Posteriors
from naively.drift.columns import table_followers
from naively.drift.psi import Cell, ColumnDrift, psi_terms
from naively.drift.words import TextDrift, WordMonitor
from naively.errors import DataError
from naively.families.text import Text
from naively.io.dataset import open_for, restating, rows_of
from naively.io.documents import bare_documents
from naively.io.feedback import SILENT, Feedback
from naively.io.options import ReadOptions
from naively.model.labels import ClassList
from naively.model.model import Model
from naively.model.monitor import InputMonitor
from naively.render.document import Block, DisplayTable, Document, Lines, write
from naively.render.numbers import counted, percent

FALSE_ALARMS = 0.002
"""The chance that the tests allow of any alarm among all the columns, and again for the class shares."""
CLASS_LIMIT = 0.05
"""The PSI of the class shares that is worth correcting for."""
FEWEST_ROWS = 20
"""Fewer are too few for the tests of the class shares."""
MOST_MIXED_CLASSES = 500
LISTED = 20


@dataclass(frozen=True, repr=False)
class Drift:
    """What `NaiveBayes.drift` found. Print it for a summary."""

    rows: int
    details: list[ColumnDrift]
    """The columns that drifted and then the rest, each with the greatest PSI first."""
    classes: list[Cell]
    """Each class's share in training, and its estimated share now."""
    class_shares: dict[Any, float]
    """The estimates by label. They hold if each class still looks as it did."""
    classes_shifted: bool
    """Whether they differ from both the training shares and the model's priors."""
    explained: bool
    """Whether they account for the changes in the columns. If not, a column may have misled the estimate."""

    @property
    def advice(self) -> str:
        if self.explained:
            return "To correct for the new shares, give `naively predict`:"
        return "New shares do not explain the columns, so look at those first. If the shares are real:"

    @property
    def columns(self) -> dict[str, float]:
        """Each column's population stability index."""
        return {column.name: column.psi for column in self.details}

    @property
    def drifted(self) -> list[str]:
        return [column.name for column in self.details if column.drifted]

    @property
    def alarm(self) -> bool:
        return bool(self.drifted) or self.classes_shifted

    @property
    def prior_flags(self) -> list[str]:
        """The arguments of `naively predict` that correct for the estimated shares."""
        return [word for cell in self.classes for word in ("--prior", f"{cell.name}={cell.now:.5g}")]

    @property
    def prior_line(self) -> str:
        return shlex.join(self.prior_flags)

    def to_json(self) -> dict[str, Any]:
        def plain(column: ColumnDrift) -> dict[str, Any]:
            found = vars(column) | {"cells": [cell._asdict() for cell in column.cells]}
            if isinstance(column, TextDrift):
                found |= {"unknown": column.unknown._asdict(), "risen": [w._asdict() for w in column.risen]}
            return found

        return {
            "rows": self.rows,
            "alarm": self.alarm,
            "drifted": self.drifted,
            "columns": {column.name: plain(column) for column in self.details},
            "class_shares": {cell.name: cell.now for cell in self.classes},
            "training_shares": {cell.name: cell.before for cell in self.classes},
            "classes_shifted": self.classes_shifted,
            "explained": self.explained,
            "prior_flags": self.prior_flags,
        }

    @property
    def headline(self) -> str:
        found = (
            f"{len(self.drifted):,} of {counted(len(self.details), 'column')} drifted"
            if self.drifted
            else "no column drifted"
        )
        shifted = ", and the shares of the classes have changed" * self.classes_shifted
        return f"In {counted(self.rows, 'row')}, {found}{shifted}."

    def _document(self) -> Document:
        shown = self.details[:LISTED]
        table = [[c.name, f"{c.psi:.3f}", "drifted" * c.drifted] for c in shown]
        more = [f"And {counted(left, 'more column')}."] if (left := len(self.details) - len(shown)) else []
        blocks: list[Block] = [
            self.headline,
            DisplayTable([["column", "PSI", ""], *table], figures=1, footer=more),
        ]
        if changes := [f"{c.name}: {c.change}" for c in shown if c.drifted or getattr(c, "risen", None)]:
            blocks.append(Lines(changes))
        classes = sorted(self.classes, key=lambda cell: -abs(cell.now - cell.before))[:LISTED]
        shares = [[cell.name, percent(cell.before), percent(cell.now)] for cell in classes]
        blocks.append(DisplayTable([["class", "in training", "estimated now"], *shares]))
        if self.classes_shifted:
            blocks.append(Lines([self.advice, self.prior_line]))
        return write(blocks)

    def __repr__(self) -> str:
        return str(self._document())

    def _repr_html_(self) -> str:
        return self._document()._repr_html_()


class DriftMonitor:
    """Compares any number of batches with the model as it is now, in bounded memory."""

    def __init__(self, model: Model) -> None:
        with model.lock:
            scorer, counts = model.scorer, model.counts
            self._followers = [*table_followers(model)]
            self._followers += [
                WordMonitor(family, counts) for family in model.families if isinstance(family, Text)
            ]
            self._classes: ClassList = model.classes
            self._keys, self._trained, self._prior = (
                counts.keys,
                counts.weight / counts.weight.sum(),
                model.prior(),
            )
            by_em = (model.tuning is not None and self._prior.all()) or len(counts.keys) > MOST_MIXED_CLASSES
            self._posteriors = Posteriors(scorer, self._prior, counts.weight.sum()) if by_em else None
            self._schema, self._inputs, self._rows = model.schema, InputMonitor(model), 0

    def add(self, rows: Rows) -> None:
        if len(rows):
            for follower in self._followers:
                follower.add(rows)
            if self._posteriors:
                self._posteriors.add(rows)
            self._inputs.add(rows)
            self._rows += len(rows)

    def result(self) -> Drift:
        if not self._rows:
            raise DataError("There are no rows to compare with the model. Check that it is the right data.")
        level = FALSE_ALARMS / max(1, len(self._schema.used))
        units = {self._schema.name(column) for column in self._inputs.in_other_units().tolist()}
        found = [
            replace(c, drifted=True, change=f"{c.change}. Check the units.") if c.name in units else c
            for follower in self._followers
            for c in follower.findings(level)
        ]
        found.sort(key=lambda column: (not column.drifted, -column.psi))
        mixture = MomentMatcher([means for follower in self._followers for means in follower.means()])
        shares, shifted = self._class_shares(self._posteriors or mixture)
        # The classes' own words cannot account for unknown ones.
        foreign = any(
            isinstance(c, TextDrift) and c.drifted and c.unknown.now > 2 * c.unknown.before for c in found
        )
        explained = not foreign and mixture.explains(shares, self._trained)
        by_label = zip(self._classes.given.tolist(), self._classes.widened(shares).tolist(), strict=True)
        classes = [*map(Cell, self._keys, self._trained.tolist(), shares.tolist())]
        return Drift(self._rows, found, classes, dict(by_label), shifted, explained)

    def _class_shares(self, method: Posteriors | MomentMatcher) -> tuple[Floats, bool]:
        shares = method.shares(self._trained)
        return shares, self._rows >= FEWEST_ROWS and all(
            np.sum(psi_terms(usual, shares)) > CLASS_LIMIT and method.chance(shares, usual) < FALSE_ALARMS
            for usual in (self._trained, self._prior)
        )


def drift_of_files(
    model: Model,
    paths: list[Path],
    reading: ReadOptions,
    allow_missing: bool = False,
    lines: bool | None = None,
    feedback: Feedback = SILENT,
) -> Drift:
    """The files are read as `naively predict` reads them."""
    monitor = DriftMonitor(model)
    if documents := bare_documents(model, paths, reading, [], lines, feedback):
        for rows, _ in documents:
            monitor.add(rows)
        return monitor.result()
    with (
        open_for(model, paths, reading, allow_missing=allow_missing, feedback=feedback) as files,
        feedback.progress("Comparing", files.source.size) as advance,
    ):
        for batch in files.source.batches(advance):
            with restating(batch):
                monitor.add(rows_of(model, batch))
    return monitor.result()
