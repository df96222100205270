"""The sum of some tables as ONNX operators."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from naively.arrays import Floats
from naively.export.onnx_graph import GraphBuilder
from naively.export.plan import LARGEST, ExportPlan, numeric_slots, spellings, strides
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic

REFUSAL = "a cell is infinite, a negative count, or not above zero in a lognormal column"


class TableWriter:
    """Writes a plan's tables over `cells`, which names a tensor of shape (rows,) for each column."""

    def __init__(self, op: GraphBuilder, plan: ExportPlan, cells: dict[int, str]) -> None:
        self.op, self.plan, self.cells = op, plan, cells
        self._blocks: dict[tuple[int, ...], str] = {}

    def is_string(self, column: int) -> bool:
        return self.plan.schema.spec(column).kind == "category"

    def joint(self, base: str | Floats) -> str:
        op, plan = self.op, self.plan
        slots = {axis: self.slots(axis) for axis in plan.axes}
        parts = [
            *map(self._quadratic, plan.quadratics),
            *map(self._linear, plan.linears),
            *(self._lookup(table, slots) for table in plan.lookups),
        ]
        joint = reduce(lambda total, part: op("Add", total, part), [*parts, base])
        # Overflows of both signs give NaN, which rules the class out, as it does in the library.
        return op("Min", op("Where", op("IsNaN", joint), -np.inf, joint), LARGEST)

    def vetted_base(self) -> str:
        """The base of each row. ONNX cannot raise an error, but an index out of range stops the run."""
        op, least = self.op, self.plan.least_numbers()
        if least:
            x = self.block(list(least))
            bad = op("Or", op("Less", x, list(least.values())), op("Greater", x, LARGEST))
            index = op("ReduceSum", op.cast(bad, np.int64), [1], keepdims=0)
        else:
            index = op("Expand", 0, op("Shape", next(iter(self.cells.values()))))
        return op("Gather", self.plan.base[None], index, name=REFUSAL)

    def block(self, columns: Sequence[int]) -> str:
        """The columns side by side, of shape (rows, columns)."""
        key = tuple(columns)
        if key not in self._blocks:
            if len(key) == 1:
                self._blocks[key] = self.op("Unsqueeze", self.cells[key[0]], [1])
            else:
                self._blocks[key] = self.op("Concat", *(self.block([column]) for column in key), axis=1)
        return self._blocks[key]

    def slots(self, axis: Axis) -> str:
        op, cell = self.op, self.cells[axis.column]
        if isinstance(axis, CategoryAxis) and self.is_string(axis.column):
            slots = spellings(axis) | dict.fromkeys(["", *self.plan.blanks(axis)], axis.size)
            table = {"keys_strings": list(slots), "values_int64s": list(slots.values())}
            return op("LabelEncoder", cell, domain="ai.onnx.ml", default_int64=axis.size + 1, **table)
        x = self.block([axis.column])
        if isinstance(axis, CategoryAxis):
            # No cell equals the NaN in front, so its slot is the answer when none equals the rest.
            numbers = {np.nan: axis.size + 1} | numeric_slots(axis, truth=True)
            place = op("ArgMax", op.cast(op("Equal", x, list(numbers)), np.int32), axis=1, keepdims=0)
            found = op("Gather", list(numbers.values()), place)
        else:
            passed = op.cast(op("GreaterOrEqual", x, np.append(axis.edges, np.inf)), np.int32)
            found = op.cast(op("ReduceSum", passed, [1], keepdims=0), np.int64)
        return op("Where", op("IsNaN", cell), axis.size, found)

    def _lookup(self, table: Lookup, slots: dict[Axis, str]) -> str:
        *outer, (last, _) = strides(table)
        op, index = self.op, slots[last]
        for axis, stride in outer:
            index = op("Add", op("Mul", slots[axis], stride), index)
        return op("Gather", table.values.reshape(-1, table.values.shape[-1]), index)

    def _linear(self, table: Linear) -> str:
        op, x = self.op, self.block(table.columns.tolist())
        holes = op("IsNaN", x)
        if table.threshold is not None:
            x = op.cast(op("Greater", x, float(table.threshold)), np.float64)
        for operator, operand in (("Max", table.low), ("Min", table.high), ("Sub", table.centre)):
            if operand is not None:
                x = op(operator, x, operand)
        scores = op("MatMul", op("Where", holes, 0.0, x), table.slope)
        if table.intercept is not None:
            scores = op("Add", scores, op("MatMul", op.cast(op("Not", holes), np.float64), table.intercept))
        if table.veto is None:
            return scores
        return op("Where", op("Greater", self._linear(table.veto), 0.0), -np.inf, scores)

    def _quadratic(self, table: Quadratic) -> str:
        """The log-normal's own `- x` is the same for every class, and is left out."""
        op = self.op
        x = op("Unsqueeze", self.block(table.columns.tolist()), [1])
        distance = op("Mul", op("Sub", op("Log", x) if table.log else x, table.mean), table.scale)
        terms = op("Sub", table.peak, op("Mul", distance, distance))
        return op("ReduceSum", op("Where", op("IsNaN", x), 0.0, terms), [2], keepdims=0)
