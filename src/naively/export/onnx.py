"""A model as an ONNX graph in double precision, with one input a column."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from naively.errors import ModelError, import_extra, quoted
from naively.export.plan import (
    LARGEST,
    NO_MARKERS,
    ExportPlan,
    Markers,
    numeric_slots,
    plain_labels,
    spellings,
    strides,
)
from naively.model.scorer import Scorer
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.version import __version__

# ONNX Runtime rejects the newest versions, which the onnx package would otherwise choose.
OPSETS = {"": 21, "ai.onnx.ml": 2}
IR_VERSION = 10
ROWS = "rows"
MOST_INPUTS = 100_000
MOST_NUMBERS = 100_000_000
"""A file of protocol buffers holds 2 GB."""
REFUSAL = "a cell is infinite, a negative count, or not above zero in a lognormal column"


def to_onnx(scorer: Scorer, labels: Sequence[Any] | None = None, markers: Markers = NO_MARKERS) -> Any:
    plan = ExportPlan(scorer, "ONNX", labels, markers)
    plan.limit("inputs", len(plan.schema.used), MOST_INPUTS)
    plan.limit_numbers(MOST_NUMBERS)
    model = _GraphWriter(plan).model()
    model.metadata_props.add(key="classes", value=json.dumps(plain_labels(plan.labels)))
    return model


class _GraphWriter:
    """Translates the tables to operators: joint log likelihoods, then a softmax."""

    def __init__(self, plan: ExportPlan) -> None:
        self._plan = plan
        self._names = {column: plan.schema.name(column) for column in plan.schema.used.tolist()}
        if not self._names:
            raise ModelError("The model ignores every column, so the graph would have no input. Train again.")
        self._op = _GraphBuilder(self._names.values())
        self._blocks: dict[tuple[int, ...], str] = {}
        for column, name in self._names.items():
            if not name or re.search("[\ud800-\udfff]", name):
                raise ModelError(f"{quoted(name)} cannot name an input. Rename the column, and train again.")
            self._op.input(name, object if self._is_string(column) else np.float64)
        for column in self._names:
            for value in plan.markers.values if plan.schema.spec(column).kind in ("number", "flag") else ():
                cell = self._names[column]
                self._names[column] = self._op("Where", self._op("Equal", cell, value), np.nan, cell)

    def model(self) -> Any:
        op, plan = self._op, self._plan
        joint = self._joint()
        impossible = op("Equal", op("ReduceMax", joint, [1]), -np.inf)
        joint = op("Where", impossible, plan.base, joint)
        odds = op("Exp", op("Sub", joint, op("ReduceMax", joint, [1])))
        probabilities = op("Div", odds, op("ReduceSum", odds, [1]))
        if None in plan.places:
            places = [-1 if place is None else place for place in plan.places]
            probabilities = op("Gather", op("Pad", probabilities, [0, 0, 0, 1]), places, axis=1)
        names = plain_labels(plan.scored_labels)
        labels = np.array(names, object if isinstance(names[0], str) else None)
        op.output("prediction", op("Gather", labels, op("ArgMax", joint, axis=1, keepdims=0)), labels.dtype)
        op.output("probabilities", probabilities, np.float64, len(plan.labels))
        return op.model()

    def _is_string(self, column: int) -> bool:
        return self._plan.schema.spec(column).kind == "category"

    def _joint(self) -> str:
        op, plan = self._op, self._plan
        slots = {axis: self._slots(axis) for axis in plan.axes}
        parts = [
            *map(self._quadratic, plan.quadratics),
            *map(self._linear, plan.linears),
            *(self._lookup(table, slots) for table in plan.lookups),
            self._base(),
        ]
        joint = reduce(lambda total, part: op("Add", total, part), parts)
        # Overflows of both signs give NaN, which rules the class out, as it does in the library.
        return op("Min", op("Where", op("IsNaN", joint), -np.inf, joint), LARGEST)

    def _base(self) -> str:
        """The base of each row. ONNX cannot raise an error, but an index out of range stops the run."""
        op, least = self._op, self._plan.least_numbers()
        if least:
            x = self._block(list(least))
            bad = op("Or", op("Less", x, list(least.values())), op("Greater", x, LARGEST))
            index = op("ReduceSum", op.cast(bad, np.int64), [1], keepdims=0)
        else:
            index = op("Expand", 0, op("Shape", next(iter(self._names.values()))))
        return op("Gather", self._plan.base[None], index, name=REFUSAL)

    def _block(self, columns: Sequence[int]) -> str:
        """The columns side by side, of shape (rows, columns)."""
        key = tuple(columns)
        if key not in self._blocks:
            if len(key) == 1:
                self._blocks[key] = self._op("Unsqueeze", self._names[key[0]], [1])
            else:
                self._blocks[key] = self._op("Concat", *(self._block([column]) for column in key), axis=1)
        return self._blocks[key]

    def _slots(self, axis: Axis) -> str:
        op, cell = self._op, self._names[axis.column]
        if isinstance(axis, CategoryAxis) and self._is_string(axis.column):
            slots = spellings(axis) | dict.fromkeys(["", *self._plan.blanks(axis)], axis.size)
            table = {"keys_strings": list(slots), "values_int64s": list(slots.values())}
            return op("LabelEncoder", cell, domain="ai.onnx.ml", default_int64=axis.size + 1, **table)
        x = self._block([axis.column])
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
        op, index = self._op, slots[last]
        for axis, stride in outer:
            index = op("Add", op("Mul", slots[axis], stride), index)
        return op("Gather", table.values.reshape(-1, table.values.shape[-1]), index)

    def _linear(self, table: Linear) -> str:
        op, x = self._op, self._block(table.columns.tolist())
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
        op = self._op
        x = op("Unsqueeze", self._block(table.columns.tolist()), [1])
        distance = op("Mul", op("Sub", op("Log", x) if table.log else x, table.mean), table.scale)
        terms = op("Sub", table.peak, op("Mul", distance, distance))
        return op("ReduceSum", op("Where", op("IsNaN", x), 0.0, terms), [2], keepdims=0)


class _GraphBuilder:
    """A call adds one operator and returns the name of its result. An operand that is no name is a constant."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._taken = set(reserved)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: Any) -> None:
        self._inputs.append(self._declared(name, dtype))

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        name = self._free(name)
        self._nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._declared(name, dtype, *shape))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = self._free(f"{operator}_{len(self._nodes)}")
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=self._type(dtype))

    def model(self) -> Any:
        helper = self._onnx.helper
        graph = helper.make_graph(self._nodes, "naive_bayes", self._inputs, self._outputs, self._constants)
        domains = sorted({node.domain for node in self._nodes})
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in domains],
            ir_version=IR_VERSION,
            producer_name="naively",
            producer_version=__version__,
        )

    def _constant(self, value: Any) -> str:
        name, array = self._free(f"constant_{len(self._constants)}"), np.asarray(value)
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _type(self, dtype: Any) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _declared(self, name: str, dtype: Any, *shape: int) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), [ROWS, *shape])
