"""A cell means the same in a file, on the command line and in training, or the user is told."""

import csv
import io
import json
from pathlib import Path

import polars as pl
import pytest

from naively import load

MARKED = "temp,col,y\n10,red,a\n12,red,a\n-999,blue,a\n11,?,a\n30,blue,b\n33,blue,b\n-999,red,b\n31,NA,b\n"
RATES = "rate,y\n10%,good\n12%,good\n60%,bad\n70%,bad\n"
DAY_FIRST = "d,y\n25/01/2024,a\n05/01/2024,a\n27/12/2024,b\n01/12/2024,b\n"


@pytest.fixture
def on(cli, tmp_path, monkeypatch):
    """Run a command with `text` as the file t.csv."""
    monkeypatch.chdir(tmp_path)

    def call(text, line):
        Path("t.csv").write_text(text, encoding="utf-8")
        return cli(*line.split())

    return call


def train(on, text, flags=""):
    return on(text, f"train t.csv --plain -o m.nb {flags}")


def predictions(ran):
    return [row["prediction"] for row in csv.DictReader(io.StringIO(ran.out))]


def test_a_typed_marker_is_missing(on):
    train(on, MARKED, "--missing -999 --missing ? --missing NA")
    why = json.loads(on("", "explain m.nb temp=-999 col=blue --json").out)
    assert why["probabilities"]["b"] == pytest.approx(0.6)


@pytest.mark.parametrize(("typed", "answer"), [("11%", "good"), ("0.11", "good"), ("1,250%", "bad")])
def test_a_typed_number_is_read_in_any_notation(on, typed, answer):
    train(on, RATES)
    ran = on("", f"explain m.nb rate={typed} --json")
    assert (json.loads(ran.out)["prediction"], ran.err) == (answer, "")


def test_per_cent_signs_that_come_or_go_are_noted(on):
    train(on, RATES)
    assert '"11" has no sign' in on("rate\n12%\n11\n", "predict m.nb t.csv").err
    assert '"11" has no sign' in on("", "explain m.nb rate=11").err
    for same in "0.11", "11%":
        assert "Warning" not in on(f"rate\n{same}\n", "predict m.nb t.csv").err
    assert on("rate,y\n10%,good\n,bad\n", "fill m.nb t.csv --labels").out.endswith("65%,bad\n")
    train(on, RATES.replace("%", ""))
    assert "had none in training" in on("rate\n11%\n", "predict m.nb t.csv").err


def test_one_date_does_not_turn_the_others_round(on):
    train(on, DAY_FIRST)
    ran = on("d\n02/13/2024\n" + "".join(f"0{day}/12/2024\n" for day in range(1, 9)), "predict m.nb t.csv")
    assert ran.status == 1
    assert 'line 2: "02/13/2024"' in ran.err
    ran = on("d\n01/12/2024\n01/13/2024\n12/27/2024\n", "predict m.nb t.csv")
    assert predictions(ran) == list("aab")
    assert 'the other way round than in training, going by "01/13/2024"' in ran.err
    assert predictions(on("d\n12/27/2024\n", "predict m.nb t.csv")) == ["b"]
    assert predictions(on("d\n2024-01-12\n01/12/2024\n", "predict m.nb t.csv")) == list("ab")


def test_a_given_date_format_is_obeyed(on):
    ran = train(on, DAY_FIRST.replace("05/", "26/"), "--date-format %m/%d/%Y")
    assert ran.status == 1
    assert '"25/01/2024" in column "d" is not a date like %m/%d/%Y' in ran.err


def test_short_years(on):
    assert "as in the year 2060" in train(on, "d,y\n1/31/55,a\n2/28/60,a\n3/15/90,b\n4/20/95,b\n").err
    year_first = "d,y\n24-01-15,a\n24-02-20,a\n24-11-17,b\n24-12-05,b\n"
    assert "could have the year first or last" in train(on, year_first).err
    assert "year first or last" in train(on, "d,y\n22-01-01,a\n22-07-01,a\n23-01-01,b\n24-07-01,b\n").err
    assert train(on, "d,y\n31/01/15,a\n31/03/16,a\n31/01/17,b\n31/07/18,b\n").status == 0
    train(on, year_first, "--date-format %y-%m-%d")
    assert str(load("m.nb").query("d", {"y": "a"})["mean"]).startswith("2024-02-02")


def test_dates_among_other_cells(on):
    days = [f"2024-01-{day}" for day in range(13, 31)]

    def table(cells):
        return "d,y\n" + "".join(f"{cell},{row % 2}\n" for row, cell in enumerate(cells))

    assert (
        'mostly dates, but is read as text for cells such as "TBD"'
        in train(on, table(days + ["TBD"] * 3)).err
    )
    assert train(on, table(days + ["TBD"] * 3), "--date-format %Y-%m-%d").status == 1
    train(on, table(days + [f"{day}/01/2024" for day in range(13, 31)]))
    assert str(load("m.nb").query("d")["mean"]) == "2024-01-21 12:00:00"


def test_the_weights_are_not_the_class(on):
    counted = "c,y,n\na,x,10\nb,x,1\na,z,2\nb,z,20\n"
    assert '"y", as the class' in train(on, counted, "--weight n").err
    assert load("m.nb").class_count_.tolist() == [11, 22]
    assert "both the class and the weight" in train(on, counted, "--weight n --target n").err


def test_learning_a_second_spelling_is_noted_once(on):
    train(on, "c,y\nSunny,a\nRainy,b\n")
    assert '"Sunny" and "sunny" count as two' in on("c,y\nsunny,a\n", "learn m.nb t.csv").err
    assert "count as two" not in on("c,y\nsunny,a\n", "learn m.nb t.csv").err


def test_an_empty_line_in_one_column_keeps_its_place_unless_it_is_last(on):
    train(on, "c,y\nSunny,a\nRainy,b\nRainy,b\n")
    ran = on("c\nSunny\n\nSunny\n\n", "predict m.nb t.csv")
    assert predictions(ran) == list("aba")
    assert "Passed over 1 row" in ran.err


def test_a_row_of_blank_cells_keeps_its_place(on):
    train(on, "a,b,y\n1,2,p\n1,2,p\n1,2,p\n5,7,q\n5,7,q\n,,\n")
    rows = "a,b\n,\n5,7\n,\n\n5,7\n,\n"
    assert predictions(on(rows, "predict m.nb t.csv")) == list("pqpq")
    assert on(rows, "fill m.nb t.csv").out.splitlines()[1:] == ["2.6,4", "5,7"] * 2


def test_weights_are_read_in_the_notation_of_the_file(on):
    table = "amt;w;y\n1,5;1.200;lo\n1,2;0,5;lo\n2,4;2.500;hi\n2,6;800;hi\n"
    train(on, table, "--weight w")
    assert load("m.nb").class_count_.tolist() == [3300, 1200.5]
    on("amt;w;y\n1,5;1.200;lo\n", "learn m.nb t.csv")
    assert load("m.nb").class_count_.tolist() == [3300, 2400.5]
    assert "line 2: the weight" in on("amt;w;y\n1,5;many;lo\n", "learn m.nb t.csv").err


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_number_marks_a_missing_cell_in_any_notation(on, form):
    frame = pl.DataFrame({"a": [10.0, 12, -999, 50, 55], "c": list("xx?zz"), "y": list("lllhh")})
    getattr(frame.cast({"c": pl.Categorical}), f"write_{form}")("data")
    on("", "train data --plain --missing -999 --missing ? -o m.nb")
    assert [column["missing"] for column in load("m.nb").describe()["columns"]] == [1, 1]
    assert predictions(on("a,c\n-999.00,?\n", "predict m.nb t.csv")) == ["l"]
    assert json.loads(on("", "explain m.nb a=-999.0 --json").out)["probabilities"]["l"] == pytest.approx(0.6)


def test_a_european_number_keeps_its_size(on):
    train(on, "Unit Price;y\n1.000,50;lo\n1.200,00;lo\n2.400,00;hi\n2.600,00;hi\n")
    filled = on("unit_price;y\n2.400;hi\n;hi\n", "fill m.nb t.csv --labels").out
    assert filled == "unit_price;y\n2.400;hi\n2500;hi\n"
    assert "could be a fraction" in on("", "explain m.nb unitprice=2.500").err
    assert json.loads(on("", "explain m.nb unitprice=2.500,0 --json").out)["prediction"] == "hi"


@pytest.mark.parametrize("typed", ["01/12/2024 10:30", "1 Dec 2024", "01.12.2024", "2024-12-01"])
def test_a_typed_date_is_read_as_in_a_file(on, cli, typed):
    train(on, DAY_FIRST)
    assert json.loads(cli("explain", "m.nb", f"d={typed}", "--json").out)["prediction"] == "b"


def test_flags_are_evaluated_as_the_classes_zero_and_one(on):
    train(on, "a,y\n1,0\n2,0\n8,1\n9,1\n")
    ran = on("a,y\n1,False\n9,True\n", "evaluate t.csv --model m.nb --cost True=5 --json")
    assert json.loads(ran.out)["accuracy"] == 1


def test_python_reads_numbers_with_the_decimal_mark_of_the_training_file(on):
    train(on, "v;y\n1,1;lo\n1,3;lo\n1200,5;hi\n1300,5;hi\n")
    assert load("m.nb").predict({"v": ["1,250"]}).tolist() == ["lo"]
    train(on, "v,y\n1.1,lo\n1.3,lo\n1200.5,hi\n1300.5,hi\n")
    assert load("m.nb").predict({"v": ["1,250"]}).tolist() == ["hi"]


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "cp1252"])
def test_lines_of_text_are_decoded_as_tables_are(on, codec):
    train(on, "t,y\nun café crème,fr\ngrüße aus köln,de\n", "--family t=text")
    Path("new.txt").write_bytes("köln\r\ncafé".encode(codec))
    ran = on("", "predict m.nb new.txt")
    assert predictions(ran) == ["de", "fr"]
    assert ("Windows-1252" in ran.err) == (codec == "cp1252")
