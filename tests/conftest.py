from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from naively.cli.main import run
from naively.kernels.choice import forcing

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
