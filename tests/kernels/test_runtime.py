import multiprocessing
import os
import subprocess
import sys
import threading

import pytest

from naively.kernels import threads

USE_A_KERNEL = """
import numpy as np
from naively.kernels.codes import find_bins
print(*find_bins(np.array([0.5, 3.0]), np.array([1.0, 2.0]))[0])
"""


def run(code, **environment):
    environment = {
        name: value for name, value in os.environ.items() if name != "NAIVELY_KERNELS"
    } | environment
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("mode", [["--plain"], []])
def test_a_small_job_loads_nothing_heavy(golf, tmp_path, mode):
    model = str(tmp_path / "m.nb")
    code = f"""
import sys
from naively.cli.main import run
assert run(["train", {str(golf)!r}, "-o", {model!r}, *{mode}]) == 0
assert run(["predict", {model!r}, {str(golf)!r}, "-o", {model + ".csv"!r}]) == 0
print([name for name in ("numba", "sklearn", "pandas", "scipy", "pyarrow", "joblib") if name in sys.modules])
"""
    assert run(code) == "[]"


def test_a_large_job_runs_compiled():
    code = "from naively.kernels.dispatch import compiled_pays as pays; print(pays('a', 1e-4), pays('a', 10))"
    assert run(code) == "False True"


def test_a_cut_off_cache_is_passed_over(tmp_path):
    options = {"NAIVELY_KERNELS": "compiled", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run(USE_A_KERNEL, **options) == "0 2"
    files = list(tmp_path.rglob("*.nb?"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert run(USE_A_KERNEL, **options) == "0 2"


def test_each_keeps_order_and_raises_the_earliest_error():
    both_running = threading.Barrier(2, timeout=30)

    def fail(item):
        both_running.wait()
        raise KeyError(item)

    with threads.limited(2):
        assert threads.each(lambda n: n * n, range(50)) == [n * n for n in range(50)]
        with pytest.raises(KeyError, match="first"):
            threads.each(fail, ["first", "second"])


def test_work_on_the_pool_does_not_start_more_threads():
    with threads.limited(3):
        assert threads.each(lambda _: threads.thread_count(), range(6)) == [1] * 6
        assert threads.thread_count() == 3


def test_a_worker_process_uses_only_its_share(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.thread_count() == 1
    with threads.limited(5):
        assert threads.thread_count() == 5


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_affinity_is_respected():
    code = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from naively.kernels.threads import thread_count
print(thread_count())
"""
    assert run(code, OMP_NUM_THREADS="") == "1"


def test_the_core_count_is_joblibs():
    """joblib reads the cgroup limits, and takes its own variable for one more."""
    code = "from naively.kernels.threads import thread_count; print(thread_count())"
    assert run(code, OMP_NUM_THREADS="", LOKY_MAX_CPU_COUNT="1") == "1"


def test_predict_works_in_a_thread_that_outlives_the_main_one():
    code = """
import threading
import numpy as np
from naively import NaiveBayes
model = NaiveBayes("plain", n_jobs=2).fit([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1])

def late():
    threading.main_thread().join()
    print(model.predict(np.full((300_000, 1), 5.0)).sum())

threading.Thread(target=late).start()
"""
    assert run(code, NAIVELY_KERNELS="compiled") == "300000"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_child_forked_during_a_compilation_can_compile():
    code = """
import os, signal, threading, time
from naively.kernels.compiled import jit
started = threading.Event()

def compile_slowly():
    with jit._compiling:
        started.set()
        time.sleep(0.2)

threading.Thread(target=compile_slowly).start()
started.wait()
if os.fork():
    os.wait()
    os._exit(0)
signal.alarm(60)
"""
    assert run(code + USE_A_KERNEL, NAIVELY_KERNELS="compiled") == "0 2"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_the_pool_works_after_a_fork():
    code = """
import os, threading
from naively.kernels.threads import each, limited
with limited(2):
    meet = threading.Barrier(2, timeout=20)
    each(lambda _: meet.wait(), [0, 1])
    if os.fork() == 0:
        print(sorted(each(lambda _: meet.wait(), [0, 1])), flush=True)
        os._exit(0)
    os.wait()
"""
    assert run(code) == "[0, 1]"
