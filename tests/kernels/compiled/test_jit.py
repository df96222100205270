"""Compilation survives a damaged cache and a fork."""

import multiprocessing

import pytest

USE_A_KERNEL = """
import numpy as np
from naively.kernels.codes import find_bins
print(*find_bins(np.array([[0.5], [3.0]]), np.array([0]), [np.array([1.0, 2.0])])[0][0])
"""


def test_a_cut_off_cache_is_passed_over(python, tmp_path):
    options = {"NAIVELY_KERNELS": "compiled", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(USE_A_KERNEL, **options) == "0 2"
    files = list(tmp_path.rglob("*.nb?"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert python(USE_A_KERNEL, **options) == "0 2"


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_child_forked_during_a_compilation_can_compile(python):
    code = """
import os, signal, threading, time
from naively.kernels.compiled import jit
started = threading.Event()

def compile_slowly():
    with jit.compiling:
        started.set()
        time.sleep(0.2)

threading.Thread(target=compile_slowly).start()
started.wait()
if os.fork():
    os.wait()
    os._exit(0)
signal.alarm(60)
"""
    assert python(code + USE_A_KERNEL, NAIVELY_KERNELS="compiled") == "0 2"
