"""Small things that a user reaches for: one row's cells, kept columns, the top classes and readable help."""

import csv
import io

import pytest

from naively import NaiveBayes
from naively.cli.main import COMMANDS, run


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = {"sky": ["sunny", "sunny", "rainy", "snowy"]}, ["go", "go", "stay", "ski"]
    NaiveBayes("plain").fit(X, y).save("m.nb")
    (tmp_path / "a=b.csv").write_text('id,"x,y",sky\n007,1,sunny\n')

    def ask(*arguments, status=0):
        assert run(["predict", "m.nb", *arguments]) == status
        out, err = capsys.readouterr()
        return list(csv.DictReader(io.StringIO(out))), err

    return ask


def test_cells_are_answered_as_a_file_of_them_is(ask):
    assert ask("sky=sunny", "--keep", "sky")[0] == ask("a=b.csv", "--keep", "sky")[0]
    assert "either files or" in ask("sky=sunny", "a=b.csv", status=2)[1]


def test_top_lists_the_likeliest_classes(ask):
    [row], _ = ask("sky=rainy", "--top", "2")
    assert [*row] == ["prediction", "confidence", "top_1", "p_top_1", "top_2", "p_top_2"]
    # 1/4 × 2/4 for stay, 2/4 × 1/5 for go and 1/4 × 1/4 for ski
    assert (row["top_1"], row["top_2"], float(row["p_top_2"])) == ("stay", "go", pytest.approx(8 / 23))


@pytest.mark.parametrize(
    ("keep", "kept"), [("sky,id", ["sky", "id"]), ("*", ["id", "x,y", "sky"]), ("x,y", ["x,y"])]
)
def test_keep_takes_a_list_or_a_star(ask, keep, kept):
    assert [*ask("a=b.csv", "--keep", keep)[0][0]][: len(kept) + 1] == [*kept, "prediction"]


def test_a_misspelt_value_gets_a_suggestion(ask, capsys):
    assert 'did you mean "sunny"?' in ask("sky=suny")[1]
    for arguments in ["explain", "m.nb", "sky=suny"], ["query", "m.nb", "class", "sky=suny"]:
        assert run(arguments) == 0
        assert 'did you mean "sunny"?' in capsys.readouterr().err


@pytest.mark.parametrize("name", [name for names in COMMANDS.values() for name in names if name != "mail"])
def test_help_fits_eighty_columns_uncut(name, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    assert run([name, "--help"]) == 0
    out = capsys.readouterr().out
    assert "…" not in out
    assert max(map(len, out.splitlines())) <= 80
