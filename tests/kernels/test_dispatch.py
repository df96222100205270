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


@pytest.fixture
def ask(python, tmp_path, monkeypatch):
    """What a new process says of some jobs, on an installation that has compiled nothing."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    imports = "from naively.kernels.dispatch import compiled_pays as pays, lone_kernel_pays as lone"
    return lambda jobs: python(f"{imports}; print({jobs})")


def test_a_new_installation_waits_until_compiling_would_have_paid(ask):
    assert ask("pays('a', 1.5), pays('b', 1.5), pays('a', 1.5), pays('c', 0.5)") == "False False True True"


def test_time_in_numpy_adds_up_over_runs(ask):
    assert [ask("pays('a', 2.5)"), ask("pays('a', 2.5)")] == ["False", "True"]
    assert ask("pays('a', 1e-4), pays('a', 0.5)") == "False True"


def test_a_forecast_is_not_counted_as_spent(ask):
    assert ask("pays('a', 3, forecast=True), pays('a', 3), pays('b', 2, forecast=True)") == "False False True"


def test_a_damaged_ledger_is_begun_again(ask, tmp_path):
    ask("pays('a', 10)")
    next(tmp_path.iterdir()).write_bytes(b"\xff")
    assert ask("pays('a', 1)") == "False"


def test_a_new_installation_compiles_a_lone_kernel_for_jobs_that_would_outlast_that(ask):
    jobs = "lone('a', 0.2, 3), lone('a', 0.5, 3), lone('a', 1e-4, 1), lone('b', 0.1, 3), pays('text', 1)"
    assert ask(jobs) == "False True True True False"
