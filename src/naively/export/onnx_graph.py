"""Write an ONNX graph one operator at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from naively.errors import import_extra
from naively.version import __version__

# ONNX Runtime rejects the newest versions, which the onnx package would otherwise choose.
OPSETS = {"": 21, "ai.onnx.ml": 2}
IR_VERSION = 10
ROWS = "rows"


class Graph:
    """Values are known by name. An operand that is not a string is a constant."""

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
