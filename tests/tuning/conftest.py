import numpy as np
import pytest

from naively.kernels.dispatch import forcing


@pytest.fixture
def without_compiling():
    with forcing("numpy"):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)
