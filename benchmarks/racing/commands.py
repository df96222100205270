"""Whole runs of the command line, start-up included."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from racing.timing import best_time, duration, header, row

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
# A child's peak memory starts at its parent's, so the command is launched from a small process.
WITH_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""
NAIVELY = [sys.executable, "-m", "naively"]


def running(*command):
    def call():
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call


def run(options):
    header("Command", "Time", "Beside", "Its time", "Ratio")
    importing, _ = best_time(running(sys.executable, "-c", "import sklearn.naive_bayes"), 5)
    with tempfile.TemporaryDirectory() as folder:
        model, mail, big = (Path(folder, name) for name in ("m.nb", "mail.nb", "big.csv"))
        boxes = ["--ham", EXAMPLES / "mail" / "ham.mbox", "--spam", EXAMPLES / "mail" / "spam.mbox"]
        running(*NAIVELY, "mail", "learn", mail, *boxes)()
        for name, command in {
            "`train golf.csv --plain`": ["train", EXAMPLES / "golf.csv", "--plain", "-o", model],
            "`mail check`, one message": ["mail", "check", mail, EXAMPLES / "mail" / "new.eml"],
        }.items():
            seconds, _ = best_time(running(*NAIVELY, *command), 2)
            row(
                name,
                duration(seconds),
                "importing scikit-learn",
                duration(importing),
                f"{seconds / importing:.2f}",
            )
        if options.data is None:
            return
        head, body = gzip.decompress((options.data / "tables" / "adult.csv.gz").read_bytes()).split(b"\n", 1)
        for copies in 20, 200:
            with big.open("wb") as file:
                file.writelines([head + b"\n", *[body] * copies])
            seconds, peak = best_time(
                running(sys.executable, "-c", WITH_PEAK, *NAIVELY, "train", big, "-o", model)
            )
            reading, _ = best_time(lambda: sum(map(len, pd.read_csv(big, chunksize=500_000))))
            name = f"`train`, tuned, {big.stat().st_size / 2**30:.1f} GB of CSV (peak {float(peak):.0f} MB)"
            row(
                name,
                duration(seconds),
                "pandas only reading it",
                duration(reading),
                f"{seconds / reading:.2f}",
            )
