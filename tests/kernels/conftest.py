import os
import subprocess
import sys

import pytest


@pytest.fixture
def python():
    """Run code in a fresh interpreter, and return what it prints."""

    def run(code, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "NAIVELY_KERNELS"}
        done = subprocess.run(
            [sys.executable, "-c", code], env=inherited | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
