"""When the text kernels run compiled, and how they get into Numba's cache without a wait.

Text needs many kernels, and compiling them takes longer than NumPy needs for a modest job. So while
the cache is cold, NumPy works and a child process compiles. The child ends with its parent, and what
it has finished stays in the cache for the next run.
"""

import atexit
import importlib
import os
import sys
import threading
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from naively.kernels.dispatch import compiled_pays, is_forced

SECONDS_TO_COMPILE = 10.0
"""Once NumPy's estimated work passes this, the kernels are compiled here and now."""
_DISCOUNT = 0.35
"""The kernels are slow to load too. So their work counts for this much, and Numba is loaded only once
NumPy and Python would need about half a second."""
_MODULES = ("batch_tokenise", "lexicon", "bags", "linear_svm")
_COMPILED = Path(__file__).with_name("compiled")

_seconds_left = SECONDS_TO_COMPILE
_starting = threading.Lock()


def text_pays(numpy_seconds: float, group: str = "text") -> bool:
    """Whether to use the compiled kernels of `group` for a job that NumPy would need this long for."""
    global _seconds_left
    if not compiled_pays(group, numpy_seconds * _DISCOUNT):
        return False
    if _seconds_left <= 0 or is_forced():
        return True
    _seconds_left -= numpy_seconds
    # Only the first thread to come starts the child, and the lock is never released.
    if _seconds_left > 0 and (_marker().exists() or (_starting.acquire(False) and not _start_compiling())):
        _seconds_left = 0
    return _seconds_left <= 0


def compile_text_kernels() -> None:
    """Fill Numba's cache, and leave a mark that it is full. This is the child's work."""
    for name in _MODULES:
        for value in vars(importlib.import_module(f"naively.kernels.compiled.{name}")).values():
            if type(value).__name__ == "CompiledKernel":
                value.compile()
    _marker().touch()


@cache
def _marker() -> Path:
    """A file beside Numba's cache. Its name changes with the sources, as the cache's validity does."""
    times = [(_COMPILED / f"{name}.py").stat().st_mtime for name in (*_MODULES, "lanes")]
    digest = zlib.crc32(repr((str(_COMPILED), sys.version, times)).encode())
    return Path(os.environ.get("NUMBA_CACHE_DIR") or _COMPILED / "__pycache__", f"text-kernels-{digest:08x}")


def _start_compiling() -> bool:
    """False where no child can help: Python is embedded in another program, or the cache is read-only."""
    import subprocess

    with suppress(OSError):
        _marker().parent.mkdir(parents=True, exist_ok=True)
        if os.access(_marker().parent, os.W_OK) and Path(sys.executable or "").name.startswith("python"):
            child = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as m; m.compile_text_kernels()"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            atexit.register(child.wait)
            atexit.register(child.kill)
            return True
    return False
