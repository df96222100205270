"""What needs a process of its own to measure: first calls, and peak memory (on Linux)."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from racing.timing import duration, header, row

START = """
import re, time
import numpy as np
import sklearn.naive_bayes, naively
from racing.timing import codes, counts, numbers
naively.NaiveBayes, naively.GaussianNB

def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start

def megabytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

def peak(work):
    open("/proc/self/clear_refs", "w").write("5")
    before = megabytes("VmRSS")
    return timed(work), megabytes("VmHWM") - before

def texts(rows):
    x, y = codes(rows, 100, 2)
    return [" ".join(f"w{a}x{b}" for a, b in zip(row, row[1:])) for row in x.tolist()], y
"""
FIRST_CALLS = {
    "Gaussian, 1M × 50": ("numbers(1_000_000, 50, 10)", "GaussianNB()"),
    "Sparse counts, 100k × 100k": ("counts(100_000, 100_000, 20)", "MultinomialNB()"),
    "Tuned table, 50k × 14": ("numbers(50_000, 14, 2)", "NaiveBayes()"),
    "Plain text, 20k documents": ("texts(20_000)", "NaiveBayes('plain')"),
    "Tuned text, 20k documents": ("texts(20_000)", "NaiveBayes()"),
}


def measured(code, **environment):
    command = [sys.executable, "-c", START + code]
    printed = subprocess.check_output(command, cwd=Path(__file__).parent.parent, env=os.environ | environment)
    return [float(word) for word in printed.split()]


def first_calls(options):
    header("Fit and predict", "First ever", "First in a process (loads)", "Warm")
    for job, (data, model) in FIRST_CALLS.items():
        code = (
            f"x, y = {data}\nprint(*[timed(lambda: naively.{model}.fit(x, y).predict(x)) for _ in range(5)])"
        )
        with tempfile.TemporaryDirectory() as cache:
            # The kernels are compiled only once NumPy has worked for a few seconds.
            first, *_, loading = (measured(code, NUMBA_CACHE_DIR=cache) for _ in range(4))
        row(job, duration(first[0]), duration(loading[0]), duration(min(loading)))


def memory(options):
    header("Model", "Rows × 50", "Input", "Fit", "Extra memory", "Predict", "Extra memory")
    for model in "sklearn.naive_bayes.GaussianNB()", "naively.GaussianNB()", "naively.NaiveBayes()":
        for rows in 1_000_000, 10_000_000:
            code = f"""
x, y = numbers({rows}, 50, 10)
model = {model}
model.fit(x[:200_000], y[:200_000]).predict(x[:200_000])
print(x.nbytes / 2**20, *peak(lambda: model.fit(x, y)), *peak(lambda: model.predict(x)))
"""
            size, fit, fit_peak, predict, predict_peak = measured(code)
            sizes = [f"{megabytes:,.0f} MB" for megabytes in (size, fit_peak, predict_peak)]
            row(f"`{model}`", f"{rows:,}", sizes[0], duration(fit), sizes[1], duration(predict), sizes[2])
