"""Compile kernels so that Numba's disk cache cannot return the wrong code.

Two processes that save different signatures of one function can corrupt its cache, and the cache
does not notice a change in another file. So every signature is compiled as a function of its own,
under a name that also carries a digest of the shared code in `lanes.py`.
"""

import importlib
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np

from naively.kernels.threads import compiling

Function = TypeVar("Function", bound=Callable[..., Any])

# Not `fastmath=True`, under which tests for NaN and infinity are compiled away.
# No kernel is called from C, and leaving that wrapper out shortens its compiling.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_REORDER = {"reassoc", "contract"}
_ARGUMENT = re.compile(r"(const )?(\w+)(?:\[([^\]]*)\])?")
_SHARED_CODE = zlib.crc32(Path(__file__).with_name("lanes.py").read_bytes())


def _spare_scipy_linalg() -> None:
    """Numba's first compile or load imports `scipy.linalg`, in 0.15 s, only to learn that SciPy is installed."""
    from numba.np import linalg

    probe, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        importlib.import_module("numba.np.arraymath")
    finally:
        linalg.ensure_blas = probe


_spare_scipy_linalg()


class CompiledKernel:
    """A function that is compiled, or loaded from the cache, at its first call.

    The signature lists the arguments as in `"const T[:, :], const i4[::1], f8[:, ::1], i8"`. A type
    is a NumPy type code, or `T` for whatever the array passed there holds. `const` also accepts
    read-only arrays, `:` accepts any stride, and `::1` demands a contiguous axis.
    """

    def __init__(self, function: Callable[..., Any], signature: str, reorder: bool) -> None:
        self._function, self._reorder = function, reorder
        self._arguments = _ARGUMENT.findall(signature)
        self._generic = [i for i, (_, code, _) in enumerate(self._arguments) if code == "T"]
        self._variants: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        dtypes = tuple([arguments[i].dtype for i in self._generic]) if self._generic else ()
        variant = self._variants.get(dtypes)
        if variant is None:
            with compiling:
                variant = self._variants[dtypes] = self._variants.get(dtypes) or self.compile(*dtypes)
        return variant(*arguments)

    def compile(self, *dtypes: Any, cache: bool = True) -> Any:
        """The compiled function for these types of the `T` arguments."""
        generic = iter(dtypes)
        signature = tuple(
            _numba_type(next(generic) if code == "T" else code, axes, bool(const))
            for const, code, axes in self._arguments
        )
        source = cast(FunctionType, self._function)
        variant = FunctionType(source.__code__, source.__globals__, source.__name__)
        variant.__qualname__ = f"{source.__name__}_{zlib.crc32(repr(signature).encode(), _SHARED_CODE):08x}"
        options = _OPTIONS | {"fastmath": _REORDER if self._reorder else False}
        if cache:
            try:
                return numba.njit([signature], cache=True, **options)(variant)
            except Exception:
                # No folder is writable, or a cache file is cut off. A true fault recurs below.
                pass
        return numba.njit([signature], **options)(variant)


def _numba_type(dtype: Any, axes: str, const: bool) -> Any:
    scalar = numba.from_dtype(np.dtype(dtype))
    if not axes:
        return scalar
    layout = "C" if axes.endswith("::1") else "A"
    return numba.types.Array(scalar, axes.count(",") + 1, layout, readonly=const)


def kernel(signature: str, reorder: bool = False) -> Callable[[Callable[..., Any]], CompiledKernel]:
    """Make a function a `CompiledKernel`. With `reorder`, sums may be regrouped and so vectorised."""
    return lambda function: CompiledKernel(function, signature, reorder)


def inline(function: Function) -> Function:
    """Mark a helper that kernels in the same file call."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
