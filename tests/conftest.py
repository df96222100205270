import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from naively import NaiveBayes
from naively.cli.main import run
from naively.kernels.dispatch import forcing

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call


@pytest.fixture
def golf():
    return EXAMPLES / "golf.csv"


@pytest.fixture(params=["numpy", "compiled"])
def form(request):
    """Run a test once on each form of the kernels."""
    with forcing(request.param):
        yield request.param


FAMILIES = {
    "amount": "lognormal",
    "calls": "poisson",
    "score": "kernel",
    "note": "text",
    "reds": "multinomial",
    "blues": "multinomial",
    "id": "ignore",
}


@pytest.fixture
def golfer(golf):
    """The textbook's model: no smoothing."""
    table = pd.read_csv(golf)
    return NaiveBayes(mode="plain", alpha=0).fit(table.drop(columns="Play Golf"), table["Play Golf"])


@pytest.fixture
def day():
    return {"Outlook": "Rainy", "Temperature": "Hot", "Humidity": "Normal", "Windy": False}


@pytest.fixture(scope="session")
def mixed():
    """A column of every kind and family, with holes, and two columns that tell only together."""
    random, n = np.random.default_rng(0), 600
    y = random.integers(0, 3, n)
    words = np.array(["refund", "late", "thanks", "great", "order", "the", "broken", "hello"])
    left = random.integers(0, 3, n)
    table = pd.DataFrame(
        {
            "id": np.arange(n),
            "age": np.rint(random.normal(30 + 6 * y, 8)),
            "colour": np.array(["red", "green", "blue", "grey"])[(y + random.poisson(0.8, n)) % 4],
            "member": random.random(n) < 0.2 + 0.25 * y,
            "joined": [
                datetime.datetime(2020, 1, 1) + datetime.timedelta(days=int(d))
                for d in random.normal(100 * y, 150)
            ],
            "amount": random.lognormal(0.4 * y, 0.7),
            "calls": random.poisson(1 + y),
            "score": random.normal(y, 1.5),
            "reds": random.poisson(2 + y),
            "blues": random.poisson(3, n),
            "note": [" ".join(words[(2 * c + random.poisson(2, 4)) % 8]) for c in y],
            "left": np.array(["p", "q", "r"])[left],
            "right": np.array(["p", "q", "r"])[(left + y + (random.random(n) < 0.2)) % 3],
        }
    )
    for name in "age", "colour", "joined", "score", "note":
        table[name] = table[name].mask(random.random(n) < 0.1)
    return table, pd.Series(np.array(["a", "b", "c"])[y], name="kind")


@pytest.fixture(scope="session")
def plain(mixed):
    return NaiveBayes(mode="plain", families=FAMILIES).fit(*mixed)


@pytest.fixture(scope="session")
def tuned(mixed):
    return NaiveBayes(families=FAMILIES).fit(*mixed)


@pytest.fixture(params=["plain", "tuned"])
def model(request):
    return request.getfixturevalue(request.param)
