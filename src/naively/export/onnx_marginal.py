"""`MarginalScorer` as ONNX operators, which run only for the rows that have a blank to be drawn."""

import math
from functools import reduce

import numpy as np

from naively.arrays import Floats
from naively.export.onnx_tables import TableWriter
from naively.export.plan import ExportPlan
from naively.model.marginal import MOST_EVIDENCE, MarginalScorer
from naively.tables.axes import CategoryAxis
from naively.tuning.imputer import OTHER, PICK_OFFSET
from naively.tuning.mixture import DRAWS


class MarginalWriter:
    """Every column is an input, so no cell is left out, and a blank that is evidence is never drawn."""

    def __init__(self, whole: TableWriter, scorer: MarginalScorer) -> None:
        self._whole, self._op, self._scorer, self._imputer = whole, whole.op, scorer, scorer.imputer

    def joint(self, joint: str) -> str:
        """From the scores that take every row to be whole."""
        op, scorer, imputer, cells = self._op, self._scorer, self._imputer, self._whole.cells
        blanks = {column: self._are_blank(column) for column in cells}
        if scorer.needed.any():
            wanted = reduce(
                lambda a, b: op("Or", a, b), [blanks[j] for j in imputer.columns[scorer.needed].tolist()]
            )
            which, whole = op("Squeeze", op("NonZero", wanted), [0]), joint

            def change() -> str:
                found = self._averaged({column: op("Gather", cell, which) for column, cell in cells.items()})
                return op("ScatterND", whole, op("Unsqueeze", which, [1]), op("Log", found))

            joint = op.change_if(op("Greater", op("Size", which), 0), joint, change)
        elif imputer.blank_is_evidence.any():
            return joint
        empty = op("Unsqueeze", reduce(lambda a, b: op("And", a, b), blanks.values()), [1])
        return op("Where", empty, op("Log", imputer.prior), joint)

    def _are_blank(self, column: int) -> str:
        if not self._whole.is_string(column):
            return self._op("IsNaN", self._whole.cells[column])
        return self._op("Equal", self._whole.slots(CategoryAxis(column, [])), 0)

    def _averaged(self, cells: dict[int, str]) -> str:
        """The probabilities of some rows."""
        op, imputer, plan = self._op, self._imputer, self._whole.plan
        given, classes = TableWriter(op, plan, cells), imputer.components.classes
        outside = ExportPlan(self._scorer.split(imputer.columns)[0], plan.form, None, plan.markers)
        evidence = TableWriter(op, outside, cells).joint(np.zeros((1, len(plan.base))))
        evidence = op("Max", op("Min", evidence, MOST_EVIDENCE), -MOST_EVIDENCE)
        logs = op("Add", op("Gather", evidence, classes, axis=1), imputer.log_weights)
        slots = [*map(given.slots, imputer.axes)]
        for table, found in zip(imputer.log_shares, slots, strict=True):
            logs = op("Add", logs, op("Gather", table, found))
        normal = _Conditional(given, self._scorer) if len(imputer.mixture.numbers) else None
        weights = op.softmax(op("Add", logs, normal.log_densities()) if normal else logs)
        ends = op("Floor", op("Add", op("Mul", op("CumSum", weights, 1), float(DRAWS)), PICK_OFFSET))
        passed = op("LessOrEqual", op("Unsqueeze", ends, [1]), np.arange(float(DRAWS))[:, None])
        picks = op("ReduceSum", op.cast(passed, np.int64), [2], keepdims=0)
        filled = self._filled(cells, slots, picks, normal.draws(picks) if normal else "")
        draws = op.softmax(TableWriter(op, plan, filled).joint(plan.base))
        draws = op("Reshape", draws, [-1, DRAWS, len(plan.base)])
        mean = op("ReduceMean", draws, [1], keepdims=0)
        if imputer.unheeded.any():
            return mean
        variance = op(
            "Div",
            op("ReduceSumSquare", op("Sub", draws, op("Unsqueeze", mean, [1])), [1, 2], keepdims=0),
            float(DRAWS),
        )
        trust = op("Unsqueeze", op("Mul", variance, variance), [1])
        own = op("MatMul", weights, np.eye(len(plan.base))[classes])
        return op("Add", mean, op("Mul", trust, op("Sub", own, mean)))

    def _filled(self, cells: dict[int, str], slots: list[str], picks: str, numbers: str) -> dict[int, str]:
        """Each row `DRAWS` times, with its blanks drawn."""
        op, imputer = self._op, self._imputer
        filled = {column: op("Unsqueeze", cell, [1]) for column, cell in cells.items()}
        turns = op("Add", op("Mul", picks, DRAWS), np.arange(DRAWS))
        for place in np.flatnonzero(self._scorer.needed).tolist():
            axis, drawn = imputer.axes[place], imputer.drawn_slots[place].ravel()
            if place in imputer.mixture.numbers:
                value = op("Gather", numbers, np.searchsorted(imputer.mixture.numbers, place), axis=2)
            else:
                values = np.array([0, 1, np.nan, np.nan])
                if isinstance(axis, CategoryAxis):
                    values = np.array(
                        [key.encode(errors="replace") for key in [*axis.keys, "", OTHER]], object
                    )
                value = op("Gather", values, op("Gather", drawn, turns))
            blank = op("Unsqueeze", op("Equal", slots[place], axis.size), [1])
            filled[axis.column] = op("Where", blank, value, filled[axis.column])
        shape = op("Shape", picks)
        return {column: op("Reshape", op("Expand", cell, shape), [-1]) for column, cell in filled.items()}


class _Conditional:
    """The normal distribution of each row's hidden numbers, given its others. See `Imputer.complete`."""

    def __init__(self, given: TableWriter, scorer: MarginalScorer) -> None:
        op, imputer = self._op, self._imputer = given.op, scorer.imputer
        numbers, knots, precision = imputer.mixture.numbers, imputer.mixture.knots, imputer.precision
        x = given.block(imputer.columns[numbers].tolist())
        hidden = op("Or", op("IsNaN", x), imputer.unheeded[numbers])
        self._scores = op("Where", hidden, 0.0, self._interpolated(x, knots.values, knots.tied_scores))
        # Only the numbers that some row hides are solved for, and the first, so that there always is one.
        hidden = op.cast(hidden, np.float64)
        some = op(
            "Or", op("Greater", op("ReduceMax", hidden, [0], keepdims=0), 0.0), np.arange(len(numbers)) == 0
        )
        places = op("Squeeze", op("NonZero", some), [0])
        self._spread = op("Gather", np.eye(len(numbers)), places)
        self._pulls, self._noise = (
            op("Gather", part, places, axis=1) for part in (imputer.pulls, imputer.noise)
        )
        columns = op("Gather", precision, places, axis=1)
        self._residuals = op("Unsqueeze", op("MatMul", self._scores, columns), [1])
        hidden = op("Gather", hidden, places, axis=1)
        mask = op("Mul", op("Unsqueeze", hidden, [1]), op("Unsqueeze", hidden, [2]))
        block = op("Mul", op("Gather", columns, places), mask)
        # ONNX has no matrix inverse. The Newton-Schulz iteration squares its error at each step.
        least, most = np.linalg.eigvalsh(precision)[[0, -1]]
        inverse = op("Mul", op("Gather", self._spread, places, axis=1), op("Div", mask, most))
        for _ in range(math.ceil(math.log2(40 * most / least))):
            inverse = op(
                "Sub", op("Add", inverse, inverse), op("MatMul", op("MatMul", inverse, block), inverse)
            )
        self._inverse = inverse

    def log_densities(self) -> str:
        op, imputer = self._op, self._imputer
        bonus = op(
            "ReduceSum", op("Mul", op("MatMul", self._pulls, self._inverse), self._pulls), [2], keepdims=0
        )
        bonus = op("Div", op("Sub", bonus, np.vecdot(imputer.pulls, imputer.components.means)), 2.0)
        solved = op("MatMul", op("Squeeze", op("MatMul", self._residuals, self._inverse), [1]), self._spread)
        return op("Add", bonus, op("MatMul", op("Sub", self._scores, solved), imputer.pulls.T))

    def draws(self, picks: str) -> str:
        """Of shape (rows, draws, numbers)."""
        op, knots = self._op, self._imputer.mixture.knots
        pulls = op("Sub", op("Add", op("Gather", self._pulls, picks), self._noise), self._residuals)
        scores = op("MatMul", op("MatMul", pulls, self._inverse), self._spread)
        return self._interpolated(scores, knots.scores, knots.values)

    def _interpolated(self, x: str, knots: Floats, values: Floats) -> str:
        """`np.interp` for each number along the last axis, by binary search."""
        op, (count, size) = self._op, knots.shape
        padded = np.pad(knots, [(0, 0), (0, size)], constant_values=np.inf).ravel()
        x, place = (
            op("Min", op("Max", x, knots[:, 0]), knots[:, -1]),
            op("Identity", np.arange(count) * 2 * size),
        )
        for step in 2 ** np.arange(size.bit_length())[::-1]:
            further = op("Add", place, step)
            place = op("Where", op("LessOrEqual", op("Gather", padded, further), x), further, place)
        widths = np.diff(knots, append=knots[:, -1:])
        slopes = np.diff(values, append=values[:, -1:]) / np.where(widths > 0, widths, 1)
        slope, start = (op("Gather", np.tile(part, 2).ravel(), place) for part in (slopes, values))
        return op("Add", op("Mul", slope, op("Sub", x, op("Gather", padded, place))), start)
