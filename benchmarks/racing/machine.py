"""The machine, and how near each kernel comes to the time that it takes just to read its input."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np

from naively.kernels.cells import gather, in_lanes, scatter
from naively.kernels.codes import find_bins
from naively.kernels.dispatch import forcing
from naively.kernels.threads import each, shares, spans, thread_count
from racing.timing import best_time, duration, header, numbers, row


def description():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    packages = ", ".join(f"{name} {version(name)}" for name in ("scikit-learn", "numpy", "numba"))
    processor = named[1] if named else platform.processor()
    return f"{processor}, {thread_count()} threads; Python {platform.python_version()}, {packages}."


def reading_time(*arrays):
    flat = [array.reshape(-1).view(np.int32) for array in arrays]
    return best_time(lambda: [each(lambda part, a=a: a[part].max(), shares(len(a), 1)) for a in flat])[0]


def ceiling(options):
    """The default model's heaviest kernels, each on one large job, beside a plain read of what it touches."""
    rng = np.random.default_rng(0)
    x, _ = numbers(1_000_000, 50, 10)
    edges = [np.linspace(-2, 2, 15)] * 50
    blocks = spans(len(x), 5000)
    cells = rng.integers(0, 324, (64, 100_000), np.int32) + 324 * np.arange(64, dtype=np.int32)[:, None]
    table, errors = (
        in_lanes(rng.random((26, 64 * 324), np.float32), 32),
        rng.random((26, 100_000), np.float32),
    )
    bandwidth, moved = x.nbytes / reading_time(x), cells.nbytes + cells.size * errors[:, 0].nbytes
    jobs = {
        "`find_bins`, 1M × 50, 16 bins": (
            lambda: each(lambda rows: find_bins(x[rows], np.arange(50), edges)[1], blocks),
            1.5 * x.nbytes,
        ),
        "`gather`, 64 pairs, 26 classes": (lambda: gather(cells, table, errors), moved),
        "`scatter`, the same": (lambda: scatter(cells, errors, 64 * 324, 32), moved),
    }
    print(f"Memory is read at {bandwidth / 1e9:.1f} GB/s.\n")
    header("Kernel", "Time", "Bytes moved a second", "Share of that")
    with forcing("compiled"):
        for name, (work, size) in jobs.items():
            seconds, _ = best_time(work, 3)
            row(
                name, duration(seconds), f"{size / seconds / 1e9:.1f} GB", f"{size / seconds / bandwidth:.0%}"
            )
