"""With a cold cache NumPy works while a child process compiles."""

import os
import subprocess
import sys

import pytest

ASK = "from naively.kernels.text_dispatch import text_pays, _marker; import sys; "


@pytest.fixture
def answer(tmp_path):
    def run(code):
        cold = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NAIVELY_KERNELS": ""}
        command = [sys.executable, "-W", "error", "-c", ASK + code]
        return subprocess.run(command, env=cold, capture_output=True, text=True, check=True).stdout.split()

    return run


def test_numpy_works_until_compiling_would_have_paid(answer):
    assert answer("print(text_pays(4), text_pays(4), text_pays(4))") == ["False", "False", "True"]


def test_the_kernels_are_used_as_soon_as_they_are_compiled(answer):
    assert answer("print(text_pays(1)); _marker().touch(); print(text_pays(1))") == ["False", "True"]
    assert answer("print(text_pays(1))") == ["True"]


def test_an_embedded_python_starts_no_child(answer):
    assert answer("sys.executable = '/usr/bin/uwsgi'; print(text_pays(1))") == ["True"]
