"""The machine, and how near each kernel comes to the time that it takes just to read its input."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np

import naively
from naively.kernels.threads import each, shares, thread_count
from racing.timing import best_time, codes, counts, duration, header, numbers, row


def description():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "numba"))
    processor = named[1] if named else platform.processor()
    return f"{processor}, {thread_count()} threads; Python {platform.python_version()}, {packages}."


def reading_time(*arrays):
    flat = [array.reshape(-1).view(np.int32) for array in arrays]
    return best_time(lambda: [each(lambda part, a=a: a[part].max(), shares(len(a), 1)) for a in flat])[0]


def widest_arithmetic(kernel, *dtypes):
    """The widest vector of doubles, in bits, that the generated code adds or multiplies."""
    compiled = kernel.compile(*map(np.dtype, dtypes), cache=False)
    code = compiled.inspect_asm(compiled.signatures[0])
    registers = set(re.findall(r"\bv?(?:add|mul|fn?madd\d+)pd\b.*%([xyz])mm", code))
    registers |= {"x"} if re.search(r"\bf(?:add|mul|mla)\b.*\.2d", code) else set()
    return f"{128 << 'xyz'.index(max(registers))} bits" if registers else "scalar"


def ceiling(options):
    from naively.kernels.compiled import class_counts, moments, scores

    jobs = [
        (
            "Gaussian",
            numbers,
            (1_000_000, 50, 10),
            (moments.of_whole_rows, "f8"),
            (scores.add_quadratic, "f8"),
        ),
        (
            "Categorical",
            codes,
            (1_000_000, 30, 10),
            (class_counts.count_codes, "i8"),
            (scores.add_lookups, "i8"),
        ),
        (
            "Multinomial",
            counts,
            (300_000, 100_000, 20),
            (class_counts.sum_sparse, "f8", "i4", "i4"),
            (scores.add_sparse_linear, "f8", "i4", "i4"),
        ),
    ]
    header("Job", "Time", "Reading the input once", "Share of the ceiling", "Vectors")
    for name, make, shape, *kernels in jobs:
        x, y = make(*shape)
        model = getattr(naively, f"{name}NB")()
        floor = reading_time(x) if isinstance(x, np.ndarray) else reading_time(x.data, x.indices)
        for verb, arguments, kernel in zip(("fit", "predict"), ((x, y), (x,)), kernels, strict=True):
            seconds, _ = best_time(lambda call=getattr(model, verb), arguments=arguments: call(*arguments), 3)  # noqa: B008
            row(
                f"{name} {verb}",
                duration(seconds),
                duration(floor),
                f"{floor / seconds:.0%}",
                widest_arithmetic(*kernel),
            )
