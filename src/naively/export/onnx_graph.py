"""Write an ONNX graph as nested calls."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from naively.errors import import_extra
from naively.version import __version__

# ONNX Runtime rejects the newest versions, which the onnx package would otherwise choose.
OPSETS = {"": 21, "ai.onnx.ml": 2}
IR_VERSION = 10
ROWS = "rows"


class GraphBuilder:
    """A call adds one operator and returns the name of its result. An operand that is no name is a constant."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._taken = set(reserved)
        self._nodes: list[Any] = []
        self._constants: dict[tuple[str, tuple[int, ...], object], Any] = {}
        self._domains = {""}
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
        result = self._free(f"{operator}_{len(self._taken)}")
        self._domains.add(attributes.get("domain", ""))
        self._nodes.append(self._onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self("Cast", value, to=self._type(dtype))

    def softmax(self, scores: str) -> str:
        odds = self("Exp", self("Sub", scores, self("ReduceMax", scores, [1])))
        return self("Div", odds, self("ReduceSum", odds, [1]))

    def change_if(self, condition: str, value: str, change: Callable[[], str]) -> str:
        """`value`, or the doubles that `change` writes. Its operators run only if the condition holds."""
        helper, outer, branches = self._onnx.helper, self._nodes, []
        for write in change, lambda: self("Identity", value):
            self._nodes = []
            result = helper.make_tensor_value_info(write(), self._type(np.float64), None)
            branches.append(helper.make_graph(self._nodes, result.name, [], [result]))
        self._nodes = outer
        return self("If", condition, then_branch=branches[0], else_branch=branches[1])

    def model(self) -> Any:
        helper, constants = self._onnx.helper, list(self._constants.values())
        graph = helper.make_graph(self._nodes, "naive_bayes", self._inputs, self._outputs, constants)
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(domain, OPSETS[domain]) for domain in sorted(self._domains)],
            ir_version=IR_VERSION,
            producer_name="naively",
            producer_version=__version__,
        )

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        key = array.dtype.str, array.shape, tuple(array.flat) if array.dtype == object else array.tobytes()
        if key not in self._constants:
            name = self._free(f"constant_{len(self._constants)}")
            self._constants[key] = self._onnx.numpy_helper.from_array(array, name)
        return str(self._constants[key].name)

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _type(self, dtype: Any) -> int:
        return int(self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def _declared(self, name: str, dtype: Any, *shape: int) -> Any:
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), [ROWS, *shape])
