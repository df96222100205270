"""Small jobs stay in NumPy, and large ones run compiled."""

import pytest


@pytest.mark.parametrize("mode", [["--plain"], []])
def test_a_small_job_loads_nothing_heavy(python, golf, tmp_path, mode):
    model = str(tmp_path / "m.nb")
    code = f"""
import sys
from naively.cli.main import run
assert run(["train", {str(golf)!r}, "-o", {model!r}, *{mode}]) == 0
assert run(["predict", {model!r}, {str(golf)!r}, "-o", {model + ".csv"!r}]) == 0
print([name for name in ("numba", "sklearn", "pandas", "scipy", "pyarrow", "joblib") if name in sys.modules])
"""
    assert python(code) == "[]"


def test_a_large_job_runs_compiled(python):
    code = "from naively.kernels.dispatch import compiled_pays as pays; print(pays('a', 1e-4), pays('a', 10))"
    assert python(code) == "False True"
