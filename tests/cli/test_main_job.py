"""`train`, `predict` and `show`, as a user runs them."""

import csv
import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import naively

NAIVELY = [sys.executable, "-m", "naively"]
DAYS = (
    "id,Windy,Outlook,Temperature,Humidity\n007,FALSE,Rainy,Hot,Normal\n008,false,Sunny,Hot,Normal\n009,,,,\n"
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def golfer(cli, golf):
    assert cli("train", golf, "--plain", "--alpha", 0, "-o", "golf.nb").status == 0
    return "golf.nb"


def write(name, text):
    with open(name, "w", encoding="utf-8", newline="") as file:
        file.write(text)
    return name


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_train_says_what_it_read_and_decided(cli, golf):
    ran = cli("train", golf, "-o", "m.nb")
    assert (ran.status, ran.out) == (0, "")
    for words in "last column", '"Play Golf": 14 rows, 2 classes', "Windy        flag      bernoulli":
        assert words in ran.err


def test_predict_keeps_order_and_ids(cli, golfer):
    found = rows(cli("predict", golfer, write("days.csv", DAYS), "--keep", "id").out)
    assert list(found[0]) == ["id", "prediction", "confidence", "p_No", "p_Yes"]
    assert [(row["id"], row["prediction"]) for row in found] == [
        ("007", "Yes"),
        ("008", "Yes"),
        ("009", "Yes"),
    ]
    assert_allclose([float(row["p_Yes"]) for row in found], [500 / 743, 125 / 152, 9 / 14])


@pytest.mark.parametrize(("name", "read"), [("o.parquet", pl.read_parquet), ("o.jsonl", pl.read_ndjson)])
def test_other_outputs(cli, golfer, name, read):
    assert cli("predict", golfer, write("days.csv", DAYS), "-o", name).status == 0
    assert read(name)["confidence"][0] == pytest.approx(500 / 743)


@pytest.mark.parametrize(
    ("flags", "answers"),
    [
        (["--cost", "No=3"], ["No", "Yes", "No"]),
        (["--cost", "No:Yes=3"], ["No", "Yes", "No"]),
        (["--min-confidence", 0.7], ["unsure", "Yes", "unsure"]),
        (["--min-confidence", 0], ["Yes", "Yes", "unsure"]),
    ],
)
def test_decisions(cli, golfer, flags, answers):
    assert [
        row["prediction"] for row in rows(cli("predict", golfer, write("d.csv", DAYS), *flags).out)
    ] == answers


def test_a_missing_column_is_an_error_unless_allowed(cli, golfer):
    data = write("d.csv", "Outlook,Humidity,Windy\nRainy,Normal,False\n")
    ran = cli("predict", golfer, data)
    assert (ran.status, ran.out) == (1, "")
    assert '"Temperature"' in ran.err
    yes, no = 2 / 9 * 6 / 9 * 6 / 9 * 9, 3 / 5 * 1 / 5 * 2 / 5 * 5
    (row,) = rows(cli("predict", golfer, data, "--allow-missing-columns").out)
    assert float(row["p_Yes"]) == pytest.approx(yes / (yes + no))


def test_show(cli, golfer):
    assert "Rainy     0.600  0.222" in cli("show", golfer).out
    shown = json.loads(cli("show", golfer, "--json").out)
    assert (shown["target"], shown["rows"], shown["classes"]) == ("Play Golf", 14, {"No": 5, "Yes": 9})
    assert [(c["name"], c["kind"], c["missing"]) for c in shown["columns"]][3] == ("Windy", "flag", 0)


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_python_and_the_command_line_agree(cli, mode, suffix):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 300) * 5
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(300) < 0.1, np.nan, rng.normal(y).round(2)),
            "code": np.where(rng.random(300) < 0.1, np.nan, rng.poisson(y)),
            "colour": rng.choice(["red", "blue"], 300),
            "ripe": rng.random(300) < y / 12,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, 300) + y, "D"),
        }
    )
    getattr(frame.assign(grade=y), f"to_{suffix}")(data := f"d.{suffix}", index=False)
    model = naively.NaiveBayes(mode, families={"code": "categorical"}).fit(frame, y)
    model.save("python.nb")
    assert (
        cli(
            "train", data, "--family", "code=categorical", "-o", "cli.nb", *["--plain"][: mode == "plain"]
        ).status
        == 0
    )
    scored = pd.read_csv(io.StringIO(cli("predict", "python.nb", data).out))
    assert_allclose(scored[["p_0", "p_5", "p_10"]], model.predict_proba(frame), atol=1e-12)
    assert_allclose(naively.load("cli.nb").predict_proba(frame), model.predict_proba(frame), atol=1e-6)
    assert naively.load("cli.nb").classes_.tolist() == [0, 5, 10]


def test_weights_and_rows_without_a_label(cli):
    data = write("d.csv", "drink,n,who\ntea,2,a\njam,1,a\njam,1,b\ntea,9,\n")
    ran = cli("train", data, "--plain", "--weight", "n", "-o", "m.nb")
    assert "Skipped 1 row without a label" in ran.err
    assert naively.load("m.nb").predict_one({"drink": "tea"})["a"] == pytest.approx(27 / 32)


MANY = range(60)


@pytest.mark.parametrize(
    ("text", "flags", "status", "words"),
    [
        ("size,kind\n1,a\n2,b\n", ["--target", "knid"], 1, '"kind"'),
        ("size,kind\n1,a\n2,b\n", ["--family", "sise=kernel"], 2, '"size"'),
        ("size,kind\n1,a\n2,a\n", [], 1, "nothing to tell apart"),
        ("size,price\n" + "".join(f"{n % 3},{n * 1.37}\n" for n in MANY), [], 1, "measurement"),
        ("size,name\n" + "".join(f"{n % 3},u{n}\n" for n in MANY), [], 1, "an id"),
        ("", [], 1, "empty"),
        ("size,kind\n", [], 1, "no rows"),
        ("size,kind\n1,a\ninf,b\n", [], 1, "line 3"),
        (
            "size,kind\n1,a\n-2,b\n",
            ["--family", "size=poisson"],
            1,
            'line 3: "-2" in column "size" is negative',
        ),
        ("size,kind\n1,a\n2,b\n", ["--alpha", "-1"], 2, "alpha"),
        ("size,kind\n1,a\n2,b\n", ["--no-such-flag"], 2, "no-such-flag"),
    ],
)
def test_faults_get_one_message_and_no_model(cli, text, flags, status, words):
    ran = cli("train", write("d.csv", text), "-o", "m.nb", *flags)
    assert (ran.status, os.path.exists("m.nb")) == (status, False)
    assert words in ran.err


def test_an_input_is_never_overwritten(cli, golfer):
    data = write("d.csv", DAYS)
    os.link(data, "same.csv")
    for call in ["train", data, "-o", "same.csv"], ["predict", golfer, data, "-o", golfer]:
        ran = cli(*call)
        assert ran.status == 2
        assert "also an input" in ran.err
    assert cli("predict", golfer, data).status == 0


def test_data_never_acts_on_the_terminal(cli):
    data = write("d.csv", "\x1b[2Jname,[bold]y\n\x1b]0;x\x07a,\x9b1m\nb,[/red]\n")
    said = (
        cli("train", data, "--header", "-o", "m.nb").err
        + cli("show", "m.nb").out
        + cli("show", "m.nb", "--json").out
    )
    assert not set(said) & set("\x1b\x07\x9b")
    assert "[/red]" in said


def test_lines_are_answered_as_they_arrive():
    naively.NaiveBayes("plain").fit(["Cheap cheap pills", "see you soon"], ["spam", "ham"]).save("m.nb")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([*NAIVELY, "predict", "m.nb", "-", "--to", "jsonl"], **pipes) as process:
        for line, spam in ("cheap, really", 0.75), ("", 0.5), ("soon", 1 / 3):
            print(line, file=process.stdin)
            assert json.loads(process.stdout.readline())["p_spam"] == pytest.approx(spam)
        process.stdin.close()
        assert process.wait(60) == 0


def test_a_closed_pipe_ends_quietly(golfer):
    head, body = DAYS.split("\n", 1)
    command = [*NAIVELY, "predict", golfer, write("d.csv", f"{head}\n{body * 20_000}")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"prediction")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_ends_quietly_and_leaves_no_output():
    naively.NaiveBayes("plain").fit(["cheap pills", "see you"], ["spam", "ham"]).save("m.nb")
    command = [*NAIVELY, "predict", "m.nb", "-", "-o", "out.csv"]
    allow_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=allow_ctrl_c
    ) as process:
        process.stdin.write(b"cheap\n")
        process.stdin.flush()
        assert b"a line" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
        assert (process.wait(60), os.listdir()) == (130, ["m.nb"])


@pytest.mark.parametrize(
    ("flaw", "note"), [(",\n", "blank cells"), ("odd words,\n", "1 row without a label")]
)
def test_a_row_that_is_left_out_is_reported_and_changes_no_answer(cli, tmp_path, flaw, note):
    """A file without a flaw is counted from the rows at hand, and any other in a pass of its own."""
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(0, 30, 12) + 10 * (n % 2)) for n in range(200)]
    rows = "text,label\n" + "".join(f"{text},{n % 2}\n" for n, text in enumerate(texts))
    models, notes = [], []
    for name, content in ("clean", rows), ("flawed", rows + flaw):
        (path := tmp_path / f"{name}.csv").write_text(content)
        notes.append(cli("train", path, "-o", path.with_suffix(".nb")).err)
        models.append(naively.load(path.with_suffix(".nb")))
    assert [note in said for said in notes] == [False, True]
    assert [model.classes_.tolist() for model in models] == [[0, 1], [0, 1]]
    assert_allclose(*(model.predict_proba(pd.DataFrame({"text": texts})) for model in models))
