"""Standard streams that are closed, or that take only a part of what is written."""

import os
import subprocess
import sys

import pytest

import naively

resource = pytest.importorskip("resource", reason="needs POSIX")


def run(*words, **options):
    command = [sys.executable, "-B", "-m", "naively", *map(str, words)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


@pytest.fixture
def model(cli, golf, tmp_path):
    cli("train", golf, "--plain", "-o", tmp_path / "golf.nb")
    return tmp_path / "golf.nb"


def test_only_a_command_with_results_minds_a_closed_output(model, golf):
    assert run("learn", model, golf, preexec_fn=lambda: os.close(1)).returncode == 0
    assert naively.load(model).class_count_.sum() == 28
    done = run("show", model, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr.partition(",")[0]) == (
        1,
        "Error: standard output is closed",
    )


@pytest.mark.parametrize("command", ["predict", "show"])
def test_a_short_write_is_an_error(model, golf, tmp_path, command):
    with open(tmp_path / "out", "wb") as out:
        done = run(
            *[command, model, golf][: 2 + (command == "predict")],
            stdout=out,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: File too large")
