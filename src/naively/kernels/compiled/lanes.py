"""SIMD intrinsics: eight doubles or sixteen singles as one value, for the loops that LLVM does not vectorise by itself.

A sum over a row's terms has a short inner loop over classes, whose length is known only at run
time. Written with `Lanes` it stays in registers. LLVM maps each operation to whatever vectors the
processor has. Two functions read several bytes at once. No function here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from naively.kernels.constants import VECTOR

WIDTH = 8
CELLS_AHEAD = 512
"""How far ahead of a stream of rows to prefetch."""
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__(name=name)

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType(), VECTOR) if self.name == "Singles" else _VECTOR


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.vector)


register_model(_LanesType)(_LanesModel)
_LANES, _SINGLES = _LanesType("Lanes"), _LanesType("Singles")


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    operation: Callable[..., Any] = intrinsic(define)
    return operation


def _address(context: Any, builder: Any, signature: Any, arguments: Any, held: Any = _VECTOR) -> Any:
    """The place of element `arguments[1]`, counted through the contiguous array `arguments[0]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), held.as_pointer())


def _repeated(builder: Any, value: Any, width: int = WIDTH) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, width), None)
    first = builder.insert_element(blank, value, _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INDEX, width), None))


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@_operation
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    lanes, scalar = (_SINGLES, value) if value == types.float32 else (_LANES, types.float64)
    return lanes(scalar), lambda context, builder, _, args: _repeated(builder, args[0], lanes.vector.count)


@_operation
def load(typing: Any, array: Any, start: Any) -> Any:
    lanes = _SINGLES if array.dtype == types.float32 else _LANES

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(
            _address(context, builder, signature, args, lanes.vector), align=4, typ=lanes.vector
        )

    return lanes(array, types.int64), generate


def _first_lanes(builder: Any, count: Any) -> Any:
    numbers = ir.Constant(ir.VectorType(_INDEX, WIDTH), list(range(WIDTH)))
    return builder.icmp_signed("<", numbers, _repeated(builder, builder.trunc(count, _INDEX)))


@_operation
def load_first(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """The first `count` lanes as doubles, from an array of singles or doubles, and zeros in the rest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held = ir.VectorType(context.get_data_type(array.dtype), WIDTH)
        address = _address(context, builder, signature, args, held)
        arguments = [address, _INDEX(1), _first_lanes(builder, args[2]), held(None)]
        found = _call(builder, f"llvm.masked.load.v{WIDTH}f{array.dtype.bitwidth}.p0", held, arguments)
        return found if held == _VECTOR else builder.fpext(found, _VECTOR)

    return _LANES(array, types.int64, types.int64), generate


@_operation
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, lanes.vector), align=4)

    return types.void(array, types.int64, lanes), generate


@_operation
def add_into(typing: Any, array: Any, start: Any, lanes: Any, count: Any) -> Any:
    """Add the first `count` lanes to the array, and touch no memory beyond them."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        mask = _first_lanes(builder, args[3])
        old = _call(builder, "llvm.masked.load.v8f64.p0", _VECTOR, [address, _INDEX(8), mask, _VECTOR(None)])
        total = builder.fadd(old, args[2])
        _call(builder, "llvm.masked.store.v8f64.p0", ir.VoidType(), [total, address, _INDEX(8), mask])

    return types.void(array, types.int64, _LANES, types.int64), generate


@_operation
def where_known(typing: Any, test: Any, lanes: Any) -> Any:
    """`lanes`, but zero wherever `test` is NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("==", args[0], args[0]), args[1], _VECTOR(None))

    return _LANES(_LANES, _LANES), generate


@_operation
def prefetch(typing: Any, array: Any, start: Any) -> Any:
    """Ask for an element to be brought into the cache. Any `start` is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INDEX(0), _INDEX(3), _INDEX(1)])

    return types.void(array, types.int64), generate


@_operation
def ones_where_reached(typing: Any, lanes: Any, level: Any) -> Any:
    """1 in each lane that is at least `level`, and otherwise 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", *args), _VECTOR([1.0] * WIDTH), _VECTOR(None))

    return _LANES(_LANES, _LANES), generate


@_operation
def greater(typing: Any, left: Any, right: Any) -> Any:
    """The greater of the two in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return left(left, left), generate


@_operation
def any_positive(typing: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(lanes.vector.count)
        positive = builder.fcmp_ordered(">", args[0], lanes.vector(None))
        return builder.icmp_unsigned("!=", builder.bitcast(positive, bits), bits(0))

    return types.boolean(lanes), generate


@_operation
def eight_bytes(typing: Any, array: Any, start: Any) -> Any:
    """The bytes from `start` on, as one little-endian number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1, typ=ir.IntType(64))

    return types.uint64(array, types.int64), generate


@_operation
def bytes_equal(typing: Any, array: Any, start: Any, byte: Any) -> Any:
    """A bit for each of the 64 bytes from `start` on, set where it is `byte`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.VectorType(ir.IntType(8), 64)
        found = builder.load(_address(context, builder, signature, args), align=1, typ=block)
        equal = builder.icmp_unsigned(
            "==", found, _repeated(builder, builder.trunc(args[2], block.element), 64)
        )
        return builder.bitcast(equal, ir.IntType(64))

    return types.uint64(array, types.int64, types.int64), generate


def _define(operators: list[Any], instruction: str) -> None:
    """Numba's `overload` would compile a function for each operator, in each process that uses it."""

    def typer(left, right):  # type: ignore[no-untyped-def]  # Numba reads its signature.
        return left if left == right and left in (_LANES, _SINGLES) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])

    for python_operator in operators:
        type_callable(python_operator)(lambda _: typer)
        lower_builtin(python_operator, _LanesType, _LanesType)(generate)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub, operator.isub], "fsub")
_define([operator.mul], "fmul")
_define([operator.truediv], "fdiv")
