"""The thread pool keeps order, respects limits, and survives forks and shutdown."""

import multiprocessing
import os
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from naively.kernels import threads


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
def test_affinity_is_respected(python):
    code = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from naively.kernels.threads import thread_count
print(thread_count())
"""
    assert python(code, OMP_NUM_THREADS="") == "1"


def test_the_core_count_is_joblibs(python):
    """joblib reads the cgroup limits, and takes its own variable for one more."""
    code = "from naively.kernels.threads import thread_count; print(thread_count())"
    assert python(code, OMP_NUM_THREADS="", LOKY_MAX_CPU_COUNT="1") == "1"


def test_predict_works_in_a_thread_that_outlives_the_main_one(python):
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
    assert python(code, NAIVELY_KERNELS="compiled") == "300000"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_the_pool_works_after_a_fork(python):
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
    assert python(code) == "[0, 1]"


def test_blas_keeps_to_one_thread_while_ours_work():
    def blas_threads(_):
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2), threads.limited(2):
        before = blas_threads(None)
        assert threads.each(blas_threads, [0, 1]) == [1, 1]
        assert blas_threads(None) == before
