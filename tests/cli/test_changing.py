"""`naively learn`, `forget` and `merge`."""

import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from naively import load

RNG = np.random.default_rng(0)
KIND = RNG.integers(0, 3, 400)
TABLE = pd.DataFrame(
    {
        "size": RNG.normal(KIND).round(3),
        "colour": np.array(list("rgbkw"))[KIND + RNG.integers(0, 3, 400)],
        "kind": np.array([2, 10, 33])[KIND],
    }
)
RUN = "import sys\nfrom naively.cli.main import run\n"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"all": TABLE, "first": TABLE[:200], "second": TABLE[200:]}.items():
        rows.to_csv(f"{name}.csv", index=False)


@pytest.fixture
def ok(cli):
    def call(line):
        ran = cli(*line.split())
        assert ran.status == 0, ran.err
        return ran.err

    return call


def assert_same(a, b):
    a, b = load(a), load(b)
    assert a.classes_.tolist() == b.classes_.tolist()
    assert_allclose(a.predict_joint_log_proba(TABLE), b.predict_joint_log_proba(TABLE), atol=1e-9)


def rows_in(path):
    return load(path).class_count_.sum()


def test_learning_equals_training_on_all(ok):
    ok("train all.csv --plain -o all.nb")
    ok("train first.csv --plain -o m.nb")
    assert "Learned 200 rows. m.nb now holds 400 rows in 3 classes." in ok("learn m.nb second.csv")
    assert_same("m.nb", "all.nb")


@pytest.mark.parametrize("mode", ["--plain", ""])
def test_forgetting_undoes_learning(ok, mode):
    ok(f"train first.csv {mode} -o first.nb")
    ok(f"train first.csv {mode} -o m.nb")
    TABLE[:5].assign(kind=7, colour="pink").iloc[:, ::-1].to_csv("new.csv", index=False)
    assert 'New: the class "7".' in ok("learn m.nb new.csv")
    assert load("m.nb").classes_.tolist() == [2, 7, 10, 33]
    said = ok("forget m.nb new.csv")
    assert 'Gone: the class "7".' in said
    assert ("The tuning is kept" in said) == (not mode)
    assert_same("m.nb", "first.nb")


def test_the_weight_column_of_training_is_used_again(ok):
    TABLE.assign(times=0.5)[["times", *TABLE]].to_csv("weighted.csv", index=False)
    ok("train weighted.csv --plain --weight times -o m.nb")
    assert "now holds 400 rows" in ok("learn m.nb weighted.csv")
    assert "now holds 200 rows" in ok("forget m.nb weighted.csv")


def test_a_small_model_tunes_late_and_then_grows_stale(ok):
    TABLE[:10].to_csv("few.csv", index=False)
    ok("train few.csv -o m.nb")
    assert "now tuned" not in ok("learn m.nb few.csv")
    assert "now tuned" in ok("learn m.nb first.csv")
    assert "stale" not in ok("learn m.nb all.csv")
    assert "Warning: The tuning has grown stale" in ok("learn m.nb all.csv")


def test_an_emptied_model_learns_again(ok):
    ok("train first.csv --plain -o m.nb")
    ok("train second.csv --plain -o second.nb")
    assert "now holds 0 rows in 0 classes" in ok("forget m.nb first.csv")
    ok("learn m.nb second.csv")
    assert_same("m.nb", "second.nb")


@pytest.mark.parametrize(
    ("command", "content", "complaint"),
    [
        ("learn", "size,colour,kind\n1,r,2\nheavy,r,2\n", "bad.csv, line 3"),
        ("learn", "size,colour,kind\n1,r,\n", "No row has a label"),
        ("learn", "size,kind\n1,2\n", 'lacks the model\'s column "colour"'),
        ("forget", "size,colour,kind\n1,mauve,2\n", '"mauve" was never learned'),
        ("forget", "size,colour,kind\n1,r,5\n", 'no class "5"'),
    ],
)
def test_a_fault_leaves_the_file_as_it_was(cli, ok, tmp_path, command, content, complaint):
    ok("train all.csv --plain -o m.nb")
    before = (tmp_path / "m.nb").read_bytes()
    (tmp_path / "bad.csv").write_text(content)
    ran = cli(command, "m.nb", *["first.csv"] * ("line" in complaint), "bad.csv")
    assert ran.status == 1
    assert complaint in ran.err
    assert (tmp_path / "m.nb").read_bytes() == before


def test_a_mistyped_model_leaves_no_lock_file(cli, tmp_path):
    assert cli("learn", "absent.nb", "all.csv").status == 1
    assert not list(tmp_path.glob(".*"))


def test_merging_equals_training_on_all(cli, ok):
    ok("train all.csv --plain -o all.nb")
    ok("train first.csv -o a.nb")
    ok("train second.csv -o b.nb")
    ran = cli("merge", "a.nb", "b.nb", "-o", "m.nb")
    assert ran.status == 1
    assert "b.nb cannot be merged with a.nb. The models were tuned apart" in ran.err
    assert "a plain model of 400 rows" in ok("merge a.nb b.nb --plain -o m.nb")
    assert_same("m.nb", "all.nb")

    ok("train second.csv --like a.nb -o b.nb")
    ok("merge b.nb a.nb -o b.nb")
    ok("learn a.nb second.csv")
    assert_same("a.nb", "b.nb")


@pytest.mark.parametrize(
    "line", ["m.nb -o out.nb", "m.nb ./m.nb -o out.nb", "m.nb --plain -o -", "m.nb --plain -o ."]
)
def test_a_senseless_merge_is_a_wrong_call(cli, ok, line):
    ok("train first.csv --plain -o m.nb")
    assert cli("merge", *line.split()).status == 2


def test_eight_writers_at_once_lose_no_row_and_readers_see_whole_models(ok):
    ok("train first.csv --plain -o m.nb")
    ok("train second.csv --plain -o second.nb")
    # All wait for the word, so that they meet at the file however slowly they start.
    script = RUN + "import naively.cli.learn\nprint(flush=True)\nsys.stdin.read()\n"
    script += "sys.exit(max(run(sys.argv[1:]) for _ in range(3)))"
    lines = ["learn m.nb second.csv"] * 6 + ["merge m.nb second.nb -o m.nb"] * 2
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script, *line.split()], **pipes) for line in lines]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    seen = []
    while any(writer.poll() is None for writer in writers):
        seen.append(rows_in("m.nb"))
        time.sleep(0.005)
    assert [writer.returncode for writer in writers] == [0] * 8
    assert seen == sorted(seen)
    assert all(rows % 200 == 0 for rows in seen)
    assert rows_in("m.nb") == 200 + 8 * 3 * 200


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("owner", "step", "rows"),
    [
        ("naively.model.model.Model", "add", 200),
        ("numpy.lib.format", "write_array", 200),
        ("os", "fsync", 200),
        ("os", "replace", 400),
    ],
)
def test_a_killed_writer_leaves_the_old_model_or_the_new_and_no_lock(ok, owner, step, rows):
    ok("train first.csv --plain -o m.nb")
    script = RUN + (
        "import os, signal, numpy, naively.model.model\n"
        f"step = {owner}.{step}\n"
        f"{owner}.{step} = lambda *a, **k: (step(*a, **k), os.kill(os.getpid(), signal.SIGKILL))\n"
        "run(['learn', 'm.nb', 'second.csv'])"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert rows_in("m.nb") == rows
    ok("learn m.nb second.csv")
    assert rows_in("m.nb") == rows + 200
