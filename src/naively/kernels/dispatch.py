"""The one rule that chooses between a kernel's NumPy form and its compiled form.

Loading Numba and a cached kernel costs a fixed time, and compiling costs more. So each group of
kernels runs in NumPy until the time spent there, with the job at hand, would have paid for the
load; from then on it runs compiled. Small jobs never load Numba, and repeated ones soon do.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

SECONDS_TO_IMPORT = 0.15
SECONDS_TO_LOAD = 0.02
SECONDS_PER_CALL = 3e-5

_forced = os.environ.get("NAIVELY_KERNELS", "")
_spent: defaultdict[str, float] = defaultdict(float)
_paid: set[str] = set()


def compiled_pays(group: str, numpy_seconds: float) -> bool:
    """Whether to use the compiled kernels of `group` for a job that NumPy would need this long for."""
    if _forced in ("numpy", "compiled"):
        return _forced == "compiled"
    if group in _paid:
        return True
    _spent[group] += numpy_seconds + SECONDS_PER_CALL
    loaded = "naively.kernels.compiled.jit" in sys.modules
    if _spent[group] > (SECONDS_TO_LOAD if loaded else SECONDS_TO_IMPORT):
        _paid.add(group)
    return group in _paid


def is_forced() -> bool:
    return _forced in ("numpy", "compiled")


@contextmanager
def forcing(form: Literal["numpy", "compiled"]) -> Iterator[None]:
    """Use one form throughout, as the environment variable NAIVELY_KERNELS does."""
    global _forced
    before, _forced = _forced, form
    try:
        yield
    finally:
        _forced = before
