"""When the text kernels run compiled."""

from naively.kernels.dispatch import compiled_pays

_DISCOUNT = 0.35
"""Text needs dozens of kernels, which are slow to load and far slower to compile. So its work counts
for this much, and Numba is loaded only once NumPy and Python would need about half a second."""


def text_pays(numpy_seconds: float, group: str = "text") -> bool:
    return compiled_pays(group, numpy_seconds * _DISCOUNT)
