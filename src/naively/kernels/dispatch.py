"""The one rule that chooses between a kernel's NumPy form and its compiled form: rent until buying pays.

Loading Numba and a cached kernel costs a fixed time. So each group of kernels runs in NumPy until the
time spent there, with the job at hand, would have paid for the load. Compiling costs far more, so
a new installation compiles nothing until the groups have together spent `SECONDS_TO_COMPILE` in NumPy,
in this run or earlier ones. A ledger beside Numba's cache carries that figure from run to run.
The exception is a job that would outlast the compiling of the one small kernel that it needs.
"""

import atexit
import importlib
import os
import pkgutil
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Literal

from naively.kernels.threads import compiling
from naively.version import __version__

SECONDS_TO_IMPORT = 0.15
SECONDS_TO_LOAD = 0.02
SECONDS_TO_COMPILE = 4.0
SECONDS_TO_COMPILE_FIRST, SECONDS_TO_COMPILE_NEXT = 1.0, 0.25
"""For one small kernel. The first also waits for Numba to start."""
SECONDS_PER_CALL = 3e-5
TEXT = "text"
_TEXT_PRICE = 3
"""The text kernels are many, and take this many times as long to load or compile as another group."""

_forced = os.environ.get("NAIVELY_KERNELS", "")
_spent: defaultdict[str, float] = defaultdict(float)
_paid: set[str] = set()
_worth_loading: set[str] = set()


def compiled_pays(group: str, numpy_seconds: float, forecast: bool = False) -> bool:
    """Whether to use the compiled kernels of `group` for a job that NumPy would need this long for.

    A `forecast` is of a whole job whose parts will each ask again, and so is not counted as spent.
    """
    if _forced in ("numpy", "compiled"):
        return _forced == "compiled"
    if group in _paid:
        return True
    numpy_seconds /= _TEXT_PRICE if group == TEXT else 1
    ahead = numpy_seconds * forecast
    _spent[group] += numpy_seconds - ahead + SECONDS_PER_CALL
    load = SECONDS_TO_LOAD if "naively.kernels.compiled.jit" in sys.modules else SECONDS_TO_IMPORT
    if _spent[group] + ahead <= load:
        return False
    _worth_loading.add(group)
    if _rent() + ahead < SECONDS_TO_COMPILE:
        return False
    _spent[group] += ahead
    _write_ledger()
    _import_kernels()
    _paid.add(group)
    return True


def lone_kernel_pays(kernel: str, numpy_seconds: float, jobs: float) -> bool:
    """For a text kernel that is quick to compile, and this job, which is one of about so many like it."""
    if _forced == "numpy":
        return False
    price = SECONDS_TO_COMPILE_NEXT if _paid else SECONDS_TO_COMPILE_FIRST
    if numpy_seconds * jobs > price:
        _import_kernels()
        _paid.add(kernel)
    return kernel in _paid or compiled_pays(TEXT, numpy_seconds)


@cache
def _import_kernels() -> None:
    """Under the lock that a fork waits for, since a child would wait for ever on a module half imported."""
    from naively.kernels import compiled

    with compiling:
        for module in pkgutil.iter_modules(compiled.__path__):
            importlib.import_module(f"{compiled.__name__}.{module.name}")


@contextmanager
def forcing(form: Literal["numpy", "compiled"]) -> Iterator[None]:
    """Use one form throughout, as the environment variable NAIVELY_KERNELS does."""
    global _forced
    before, _forced = _forced, form
    try:
        yield
    finally:
        _forced = before


def _ledger_path() -> str:
    """Where Numba keeps its cache: in the folder that it is given, the package's, or the user's."""
    package = os.path.join(os.path.dirname(__file__), "compiled")
    name = f"naively-{zlib.crc32(repr((package, __version__, sys.version)).encode()):08x}.txt"
    own = os.path.join(package, "__pycache__")
    if not os.access(package, os.W_OK) and not os.path.exists(os.path.join(own, name)):
        own = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")
    return os.path.join(os.environ.get("NUMBA_CACHE_DIR") or own, name)


@cache
def _earlier_rent() -> float:
    with suppress(OSError, ValueError), open(_ledger_path(), "rb") as file:
        return float(file.read())
    return 0.0


def _rent() -> float:
    """The seconds that NumPy has worked for groups that were worth loading, in all runs."""
    return _earlier_rent() + sum(_spent[group] for group in tuple(_worth_loading))


@atexit.register
def _write_ledger() -> None:
    """A write that fails, or is lost to another process's, costs only time."""
    if _worth_loading and _earlier_rent() < SECONDS_TO_COMPILE:
        with suppress(OSError):
            os.makedirs(os.path.dirname(path := _ledger_path()), exist_ok=True)
            with open(path, "w") as file:
                file.write(repr(float(_rent())))
