"""Timing, made-up inputs and table rows, shared by the groups."""

import importlib
import time

import numpy as np
import scipy.sparse as sp


def best_time(work, budget=1.0):
    """The shortest of at least two runs, and the last result. Quick work is repeated for `budget` seconds."""
    times = []
    # A run that loads the kernels must not use up the budget, or no warm one would follow it.
    while len(times) < 2 or (len(times) < 500 and sum(times) - max(times) < budget):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def fitting(model, x, y):
    """A fit with one prediction, so that work put off until then is counted."""
    return lambda: model.fit(x, y).predict(x[:1])


def agreement(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return float(np.mean(np.isclose(a, b, 0, 1e-8) if a.dtype.kind == "f" else a == b))


def duration(seconds):
    value, unit = next(
        (seconds / size, unit) for size, unit in [(1, "s"), (1e-3, "ms"), (1e-6, "µs")] if seconds >= size
    )
    return f"{value:.3g} {unit}" if value < 999.5 else f"{value:,.0f} {unit}"


def ratio(value):
    return f"{value:.1f}×" if value < 10 else f"{value:.0f}×"


def header(*names):
    row(*names)
    row("---", *["---:"] * (len(names) - 1))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def optional(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        print(f"({module} is not installed, and is left out.)")
        return None


def numbers(rows, columns, classes):
    rng = np.random.default_rng(0)
    y = rng.permutation(rows) % classes
    x = rng.standard_normal((rows, columns))
    x += 0.1 * y[:, None]
    return x, y


def codes(rows, columns, classes):
    rng = np.random.default_rng(0)
    return rng.integers(0, 12, (rows, columns)), rng.permutation(rows) % classes


def counts(rows, columns, classes, words=100):
    """Documents whose words follow Zipf's law."""
    rng = np.random.default_rng(0)
    drawn = (columns ** rng.random(rows * words)).astype(np.int32) - 1
    x = sp.csr_array(
        (np.ones(len(drawn)), drawn, np.arange(rows + 1, dtype=np.int32) * words), (rows, columns)
    )
    x.sum_duplicates()
    return x, rng.permutation(rows) % classes
