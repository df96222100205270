"""The main jobs, from an installed package with no extras. Run it beside a copy of `examples`."""

import importlib.resources
import importlib.util
import subprocess
import sys
from pathlib import Path

import numpy as np

import naively
from naively.kernels.dispatch import forcing

COMMAND = Path(sys.executable).with_name("naively")


def run(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


assert not any(map(importlib.util.find_spec, ["pandas", "fastapi", "pytest", "onnx"]))
assert importlib.resources.files("naively").joinpath("py.typed").is_file()
assert subprocess.check_output([sys.executable, "-m", "naively", "--version"], text=True) == run("--version")

run("train", "examples/golf.csv", "--plain", "--alpha", "0", "-o", "golf.nb")
day = ["Outlook=Rainy", "Temperature=Hot", "Humidity=Normal", "Windy=False"]
assert "0.0141" in run("explain", "golf.nb", *day, "--steps")
assert "Accuracy" in run("evaluate", "examples/golf.csv", "--model", "golf.nb")
assert "pip install" in run("export", "golf.nb", "-o", "golf.onnx", status=1)

run("train", "examples/tickets.csv", "--target", "team", "-o", "tickets.nb")
run("predict", "tickets.nb", "examples/tickets.csv", "--reasons", "2", "-o", "answers.parquet")
run("report", "tickets.nb", "examples/tickets.csv", "-o", "report.html")
tickets = naively.read("examples/tickets.csv")
assert (
    naively.read("answers.parquet")["prediction"].to_numpy() == naively.load("tickets.nb").predict(tickets)
).all()

y = np.arange(400_000) % 2
x = np.random.default_rng(0).normal(size=(len(y), 20)) + y[:, None]
with forcing("compiled"):
    assert naively.GaussianNB().fit(x, y).score(x, y) > 0.98
assert "numba" in sys.modules
print("The installed package works.")
