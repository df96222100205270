"""The commands explain, query, sample, fill and check."""

import io
import json
import math
import sys

import polars as pl
import pytest

DAY = ["Outlook=Rainy", "Temperature=Hot", "Humidity=Normal", "Windy=false"]


@pytest.fixture
def model(cli, golf, tmp_path):
    cli("train", golf, "--plain", "--alpha", 0, "-o", tmp_path / "golf.nb")
    return tmp_path / "golf.nb"


@pytest.fixture
def trained(cli, tmp_path):
    def train(text, *options):
        (tmp_path / "train.csv").write_text(text, "utf-8")
        assert cli("train", tmp_path / "train.csv", "--plain", "-o", tmp_path / "m.nb", *options).status == 0
        return tmp_path / "m.nb"

    return train


def test_explain_in_each_form(cli, model):
    assert "Play Golf is Yes (67.3%) rather than No (32.7%)" in cli("explain", model, *DAY).out
    assert "2/9 × 2/9 × 6/9 × 6/9 × 9/14 = 0.0141" in cli("explain", model, *DAY, "--steps").out
    assert "| → | Rainy | 2 | 3 | 2/9 | 3/5 |" in cli("explain", model, *DAY, "--markdown").out
    facts = json.loads(cli("explain", model, *DAY, "--json", "--for", "No").out)
    odds = facts["prior_log_odds"] + sum(reason["log_odds"] for reason in facts["reasons"])
    assert (facts["prediction"], math.exp(odds)) == ("Yes", pytest.approx(243 / 500))
    assert (
        json.loads(cli("explain", model, "Outlook=Overcast", "--json").out)["reasons"][0]["log_odds"] == "inf"
    )


def test_explain_a_row_of_a_file(cli, model, golf):
    assert "Outlook is Overcast" in cli("explain", model, "--data", golf, "--row", 3).out
    assert "has 14 rows" in cli("explain", model, "--data", golf, "--row", 15).err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "Give one row"),
        (["Rainy"], 2, "COLUMN=VALUE"),
        (["Outlok=Rainy"], 1, 'Did you mean "Outlook"'),
        (["Outlook=Rainy", "Outlook=Sunny"], 2, "twice"),
        (["Windy=gusty"], 1, "is not true or false"),
        (["Windy=true", "--against", "Maybe"], 1, "no class"),
    ],
)
def test_explain_refuses(cli, model, arguments, status, message):
    ran = cli("explain", model, *arguments)
    assert (ran.status, ran.out) == (status, "")
    assert message in ran.err


def test_equals_signs_in_names_and_values(cli, trained):
    model = trained("a=b,pay\n0<=X,<=50K\n0<=X,<=50K\nnone,>50K\n")
    assert "a=b is 0<=X" in cli("explain", model, "a=b=0<=X").out
    assert json.loads(cli("query", model, "a=b", "pay=<=50K", "--json").out)["0<=X"] == pytest.approx(3 / 4)


def test_a_text_needs_no_name(cli, trained):
    model = trained("text,label\ncheap cheap pills,spam\nsee you soon,ham\n", "--family", "text=text")
    assert "[+cheap] 1+1=2 [+pills]" in cli("explain", model, "cheap 1+1=2", "pills").out


def test_query(cli, model, trained):
    assert cli("query", model, "Humidity", "Outlook=Overcast").out.split()[2:4] == ["Normal", "0.6667"]
    numbers = trained("x,day,y\n0,2020-01-01,a\n2,2020-01-03,a\n9,2021-01-01,b\n11,2021-01-09,b\n")
    assert cli("query", numbers, "x", "y=a", "--quantile", 0.975).out.split()[-2:] == ["97.5%", "2.96"]
    assert json.loads(cli("query", numbers, "day", "y=a", "--json").out)["mean"] == "2020-01-02T00:00:00"


def test_sample(cli, model, tmp_path):
    ran = cli("sample", model, "Outlook=Overcast", "-n", 40, "--seed", 1)
    assert pl.read_csv(io.StringIO(ran.out))["Play Golf"].to_list() == ["Yes"] * 40
    assert ran.out == cli("sample", model, "Outlook=Overcast", "-n", 40, "--seed", 1).out
    assert cli("sample", model, "Play Golf=Maybe", "-o", tmp_path / "out.csv").status == 1
    assert not (tmp_path / "out.csv").exists()


def test_fill_keeps_every_other_cell_as_written(cli, trained, monkeypatch):
    model = trained("x;day;y\n0,5;25/01/2020;a\n1,0;27/01/2020;a\n9,5;25/03/2021;b\n10,0;27/03/2021;b\n")
    data = "ref;day;x;y\n007;;0,50;a\n008;26/03/2021;?;b\n009;;;a\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.encode())))
    ran = cli("fill", model, "-", "--labels")
    assert ran.out.splitlines() == [
        "ref;day;x;y", "007;26/01/2020;0,50;a", "008;26/03/2021;9,75;b", "009;26/01/2020;0,75;a"
    ]  # fmt: skip
    assert "Filled in 4 cells" in ran.err


def test_fill_a_typed_file(cli, model, tmp_path):
    pl.DataFrame({"Outlook": ["Overcast"] * 2, "Windy": [None, True]}).write_parquet(tmp_path / "in.parquet")
    assert cli("fill", model, tmp_path / "in.parquet", "-o", tmp_path / "out.parquet").status == 0
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [("Overcast", False), ("Overcast", True)]


def test_check(cli, trained, tmp_path):
    model = trained("a,b,y\n" + "".join(f"v{i % 3},w{i % 3},{i % 2}\n" for i in range(120)))
    assert "near copies" in cli("check", model, tmp_path / "train.csv").out
    assert (
        json.loads(cli("check", model, tmp_path / "train.csv", "--json").out)["pairs"][0]["strength"] > 0.99
    )
