import csv
import io
import json
import sys

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from naively.cli.read_flags import with_reading
from naively.io.options import ReadOptions
from naively.io.writers import OutputFormat, writing

FRAME = pl.DataFrame({"label": ["a,b", None, 'say "x"\n'], "p": [0.25, -1.0, None]})


@pytest.mark.parametrize(
    ("name", "load"), [("o.csv", pl.read_csv), ("o.jsonl", pl.read_ndjson), ("o.parquet", pl.read_parquet)]
)
def test_batches_make_one_file_and_an_interruption_none(name, load, tmp_path):
    with writing(tmp_path / name) as write:
        write(FRAME)
        write(FRAME)

    def interrupted():
        with writing(tmp_path / name) as write:
            write(FRAME)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert load(tmp_path / name).rows() == FRAME.rows() * 2


@pytest.mark.parametrize("escape", [True, False])
def test_formulas_are_escaped_in_csv_but_numbers_are_not(escape, capsys):
    formulas, harmless = (
        ["=1+1", "@SUM(A1)", "-2+3", "+cmd", " =x", "\t1"],
        ["-1", "+1.5e3", "-", "+", "a=b", "-1,5"],
    )
    with writing(None, escape=escape) as write:
        write(pl.DataFrame({"=name": formulas + harmless}))
    out, err = capsys.readouterr()
    wanted = ["'" * escape + text for text in ["=name", *formulas]] + harmless
    assert [cell for (cell,) in csv.reader(io.StringIO(out))] == wanted
    assert ("7 cells" in err and "--no-escape-formulas" in err) == escape


@pytest.mark.parametrize("to", [None, OutputFormat.CSV, OutputFormat.JSONL])
def test_nothing_acts_on_a_terminal(to, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    text = "\x1b[31m[bold]x\x9b\u202e"
    with writing(None, to) as write:
        write(pl.DataFrame({"\x07": [text]}))
    out = capsys.readouterr().out
    assert "[bold]x" in out
    assert out.replace("\n", "").isprintable()
    assert to != OutputFormat.JSONL or json.loads(out) == {"\x07": text}


def test_a_table_is_aligned_by_what_is_seen(capsys):
    with writing(None, OutputFormat.TABLE) as write:
        write(pl.DataFrame({"k": ["日本", "a"], "p": [0.5, 10.0]}))
    assert capsys.readouterr().out.splitlines() == [
        "k           p",
        "----  -------",
        "日本   0.5000",
        "a     10.0000",
    ]


def test_reading_flags_reach_a_command_as_one_value():
    app, seen = typer.Typer(), []

    @app.command()
    @with_reading
    def command(path: str, *, reading: ReadOptions) -> None:
        seen.append((path, reading))

    run = CliRunner().invoke
    run(app, ["f"])
    run(
        app, ["f", "--separator", "tab", "--no-header", "--missing", "-", "--missing", "x", "--skip-bad-rows"]
    )
    given = ReadOptions(separator="\t", header=False, missing=["-", "x"], skip_bad_rows=True)
    assert seen == [("f", ReadOptions()), ("f", given)]


def test_a_bad_reading_flag_is_a_wrong_call(cli, golf, tmp_path):
    ran = cli("train", golf, "-o", tmp_path / "m.nb", "--decimal", "x")
    assert ran.status == 2
    assert '--decimal cannot be "x"' in ran.err
