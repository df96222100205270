import datetime
import gzip

import polars as pl
import pytest

from naively.errors import DataError, NaivelyWarning, SettingError
from naively.io.frames import read
from naively.io.options import ReadOptions
from naively.io.source import LAST, open_data


def column(save, cells, separator=",", **options):
    text = f"v{separator}k\n" + "".join(f"{cell}{separator}a\n" for cell in cells)
    return read(save(text), header=True, **options)["v"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["US", "NA", "DE", "?"], ["US", "NA", "DE", None]),
        (["EMEA", "NA", "APAC"], ["EMEA", "NA", "APAC"]),
        (["MALE", "NA", "FEMALE"], ["MALE", None, "FEMALE"]),
        (["YES", "NO", "NA"], ["YES", "NO", None]),
        (["Small", "None", "-"], ["Small", "None", "-"]),
        (["1", "None", "-", "nan", "2.5"], [1.0, None, None, None, 2.5]),
        (["007", "12", "130"], ["007", "12", "130"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["2", "3", "5more", "2"], ["2", "3", "5more", "2"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["true", "false", "maybe"], ["true", "false", "maybe"]),
        (["45%", "7.5 %"], [0.45, 0.075]),
        (["−3", "１２", "1e3", "+4"], [-3.0, 12.0, 1000.0, 4.0]),
        (["1", "inf", "2"], [1.0, float("inf"), 2.0]),
        (['"1,234"', "950"], [1234.0, 950.0]),
        (['"12,34,567"', "950"], [1234567.0, 950.0]),
        (["1.2.10", "1.3.11", "2.1.12"], ["1.2.10", "1.3.11", "2.1.12"]),
        (["10.0.0.1", "10.0.0.2"], ["10.0.0.1", "10.0.0.2"]),
        (["01.02.2024"], [datetime.date(2024, 2, 1)]),
        (
            ["13/1/2024 3:04 PM", "2/1/2024"],
            [datetime.datetime(2024, 1, 13, 15, 4), datetime.datetime(2024, 1, 2)],
        ),
        (["2024-01-02T03:00:00+02:00"], [datetime.datetime(2024, 1, 2, 1)]),
    ],
)
def test_cells_get_the_type_that_they_all_have(cells, values, save):
    found = column(save, cells)
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


def test_given_markers_replace_the_usual_ones(save):
    assert column(save, ["1", "-999", "2.5"], missing="-999") == [1.0, None, 2.5]
    assert column(save, ["x", "?", "unknown"], missing=["unknown"]) == ["x", "?", None]


@pytest.mark.parametrize("cell", ["1,250", "1.250"])
def test_a_doubtful_mark_is_asked_about(cell, save):
    with pytest.raises(DataError, match=rf'(?s)line 3: "{cell}" in column "v".*--decimal comma'):
        column(save, ["950", cell], ";")
    fraction, whole = ("comma", "point") if "," in cell else ("point", "comma")
    assert column(save, ["950", cell], ";", decimal=fraction) == [950, 1.25]
    assert column(save, ["950", cell], ";", decimal=whole) == [950, 1250]


def test_another_column_settles_the_mark_and_the_order_of_a_date(save):
    frame = read(save("a;b;c;d\n1.250;0,5;01/02/2024;01/31/2024\n950;2;03/04/2024;01/01/2024\n"))
    assert frame.row(0)[:3] == (1250, 0.5, datetime.date(2024, 1, 2))


def test_day_and_month_are_never_guessed(save):
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(DataError, match=r"(?s)line 2: .*--date-format %d/%m/%Y or --date-format %m/%d/%Y"):
        column(save, cells)
    assert column(save, cells, date_format="%m/%d/%Y")[0] == datetime.date(2024, 1, 2)
    assert column(save, ["20240102"], date_format="%Y%m%d") == [datetime.date(2024, 1, 2)]


def test_a_slip_among_numbers_is_reported_or_skipped(save):
    cells = [*range(20), "12 kg", 21]
    with pytest.raises(DataError, match=r'data, line 22: "12 kg" in column "v" is not a number'):
        column(save, cells)
    with pytest.warns(NaivelyWarning, match="Skipped 1 bad row at .*line 22"):
        assert column(save, cells, skip_bad_rows=True) == [*range(20), 21]
    assert column(save, cells, as_text=["v"])[20] == "12 kg"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("7,x\n", 'line 5: the row has 2 cells where the table has 3: it ends before column "c"'),
        ("7,x,y,z\n", 'line 5: .*"z" comes after the last column, "c"'),
        ("7,x\n8,x,y,z\n", "line 5: the row has 2 cells"),
        ("7,x\n8,x,y,\n", "line 5: the row has 2 cells"),
        ('7,x,"cut sho', "line 5: a quote is opened and never closed"),
        ("Total,,\n", "line 5: this looks like a row of totals"),
    ],
)
def test_a_broken_row_is_reported_with_its_line(row, message, save):
    with pytest.raises(DataError, match=message):
        read(save('a,b,c\n1,"two\nlines",y\n2,x,y\n' + row))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "x3", "a_2"], 1),
        ("x,s,n,p\nx,s,y,e\nb,s,w,e\nx,y,w,p\n", ["x1", "x2", "x3", "x4"], 4),
        ("shape,colour\nround,red\nlong,red\nround,green\n", ["shape", "colour"], 3),
        ("0,1,2,3\n5.1,3.5,1.4,0\n4.9,3.0,1.4,1\n", ["0", "1", "2", "3"], 2),
        ("name,2019,2020\nAda,1.5,2\nBob,3,4\nCyd,3,4\n", ["name", "2019", "2020"], 3),
        ("1,2,3\n4,5,7\n", ["x1", "x2", "x3"], 2),
        ("?,1,a\n2,3,b\n4,5,a\n", ["x1", "x2", "x3"], 3),
        ("a,1,u\n" + "b,2,v\n" * 3, ["x1", "x2", "x3"], 4),
        ("#,Name,HP\n1,Ada,45\n2,Bob,60\n", ["#", "Name", "HP"], 2),
        ("# a b c\n1 2 3\n4 5 7\n", ["a", "b", "c"], 2),
        ("1,5;2,5;a\n3,5;4,5;b\n", ["x1", "x2", "x3"], 2),
        ("1,5 2,5 a\n3,5 4,5 b\n", ["x1", "x2", "x3"], 2),
        ("15.2\t14.8\t1\n14.8\t\t14.5\t1\n13.1\t14.0\t2\n13.3\t14.1\t2\n", ["x1", "x2", "x3"], 4),
        ('18.0   8   130.0\t"chevy malibu"\n15.0   8   ?    \t"buick 320"\n', ["x1", "x2", "x3", "x4"], 2),
        ("tags,k\na;b,x\nc;d,y\ne;f,x\n", ["tags", "k"], 3),
        ("note\nHello there, you\nFine\nSee you soon then\n", ["note"], 3),
        (",,Size,,\nid,kind,w,h,d\n1,a,2,3,4\n2,b,3,4,5\n", ["id", "kind", "w", "h", "d"], 2),
        ("Title,\ntext,k\nfirst,a\nsecond,a\nthird,b\n", ["text", "k"], 3),
        ("12:30\n13:45\n", ["x1"], 2),
        ("a,b\n", ["a", "b"], 0),
    ],
)
def test_layouts(text, names, rows, save):
    frame = read(save(text))
    assert (frame.columns, frame.height) == (names, rows)


@pytest.mark.parametrize(
    "text",
    [
        ",w,k\n0,1.5,a\n1,2.5,b\n",
        '"","w","k"\n"1",1.5,"a"\n"2",2.5,"b"\n',
        '"w" "k"\n"1" 1.5 "a"\n"2" 2.5 "b"\n',
        "w\tk\nMazda RX4\t1.5\ta\nDatsun\t2.5\tb\n",
    ],
)
def test_row_names_of_pandas_and_r_are_pointed_out(text, save):
    with open_data(save(text), target=LAST) as source:
        assert (source.names, source.row_names, source.target) == (["x1", "w"], "x1", "k")
        assert source.sample(10).features["w"].to_list() == [1.5, 2.5]


def test_stray_quotes_in_tab_separated_text_join_no_rows(save):
    texts = ['"Hi there', "plain", 'bye"', 'a 5" nail', '"Well" she said']
    frame = read(save("".join(f"ham\t{text}\n" for text in texts)))
    assert frame["x2"].to_list() == texts


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ('"a, b" ,  "c, d"', ("a, b", "c, d")),
        ('a,\t"c, d"', ("a", "c, d")),
        ('"say \\"hi\\", ok",C:\\dir', ('say "hi", ok', "C:\\dir")),
        ('"Well" she said,"c, d"', ('"Well" she said', "c, d")),
        ('"Hi there,d', ('"Hi there', "d")),
        ('a 5" nail,"two\nlines"', ('a 5" nail', "two\nlines")),
        ('5" x,' + '"' + "y" * 200_000 + '"', ('5" x', "y" * 200_000)),
    ],
    ids=range(7),
)
def test_odd_quotes_keep_their_cells(row, cells, save):
    frame = read(save(f'p,q\nw,x\n{row}\n"y",z\n'), header=True, separator=",")
    assert frame.rows() == [("w", "x"), cells, ("y", "z")]


def test_every_guess_is_noted_with_its_flag_and_can_be_overridden(save):
    path = save("Titre\nprix;jour;clé\n1,5;31/01/2024;?\n2,5;01/02/2024;b\n".encode("cp1252"))
    with open_data(path) as source:
        (note,) = source.notes
    for flag in ("encoding", "separator", "skip-rows", "no-header", "decimal", "date-format", "missing"):
        assert f"(--{flag})" in note
    given = ReadOptions(None, ";", None, "cp1252", True, 1, ",", ["?"], "%d/%m/%Y")
    with open_data(path, given) as source:
        assert source.notes == []
        assert source.sample(5).features.row(0) == (1.5, datetime.date(2024, 1, 31), None)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("cell", ["ÄÖÜ ß", "Ü€", "5 €;3°", "Тверь", "日本語", "😀😊"])
@pytest.mark.filterwarnings("error")
def test_unicode_is_read_without_a_warning(cell, codec, save):
    text = "name,k\n" + f"{cell},1\n" * 900
    assert read(save(text.encode(codec)), header=True)["name"].unique().to_list() == [cell]


def test_padding_with_zero_bytes_changes_no_encoding(save):
    assert read(save("town,k\nZürich\0,1\nGenève,2\n"))["town"].to_list() == ["Zürich", "Genève"]


@pytest.mark.parametrize("ascii_rows", [0, 40_000])
def test_python_warns_of_text_that_is_not_unicode(ascii_rows, save):
    data = b"town,k\n" + b"Bern,1\n" * ascii_rows + b"Z\xfcrich \x80\x9d,2\n"
    with pytest.warns(NaivelyWarning, match="Windows-1252.*encoding="):
        assert read(save(data))["town"][-1] == "Zürich €\x9d"


@pytest.mark.parametrize("line", [b"\n", b" \r\n", b",\n"])
def test_millions_of_blank_lines_are_refused(line, save):
    with pytest.raises(DataError, match="over 2,000,000 blank lines"):
        read(save(gzip.compress(b"a,b\n" + b"1,2\n" * 50 + line * 5_000_000, 1)))


def test_many_empty_lines_above_a_table_hide_no_separator(save):
    assert read(save("\n" * 600 + "a,b\n1,x\n")).rows() == [(1, "x")]


def test_other_encodings_are_named_and_mixed_ones_refused(save):
    assert read(save("город,k\nТверь,1\n".encode("cp1251")), encoding="cp1251").row(0) == ("Тверь", 1)
    with pytest.raises(DataError, match="line 3: these bytes are not UTF-8"):
        read(save("é,k\né,1\n".encode() + "é,2\n".encode("cp1252")))


@pytest.mark.parametrize(
    "option",
    [{"separator": "ab"}, {"encoding": "zip"}, {"decimal": ";"}, {"skip_rows": -1}],
)
def test_a_senseless_option_is_refused(option):
    with pytest.raises(SettingError, match="cannot be"):
        ReadOptions(**option)


def test_stored_types_are_taken_at_their_word(tmp_path):
    frame = pl.DataFrame(
        {"code": ["1", "NA", " x"], "tags": [["a"], None, []], "v": [1.0, float("nan"), None]}
    )
    frame.write_parquet(tmp_path / "t")
    assert read(tmp_path / "t").rows() == [("1", '["a"]', 1.0), ("NA", None, None), (" x", "[]", None)]


@pytest.mark.parametrize(
    "cells", [["1,10", "1,1", "3"], ["2,10", "1,3"], ["1,2,3", *[f"1,{n}" for n in range(2, 9)]]]
)
def test_lists_of_ticked_options_stay_text(cells, save):
    assert column(save, [f'"{cell}"' for cell in cells]) == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,10", "1,1"], '"1,10" and "1,1", which are read as one number'),
        (["5 USD", "700 JPY"], 'mixes the currencies "JPY", "USD"'),
        (["7.40", "12.25 CR"], "both are read as positive"),
    ],
)
def test_python_warns_of_differences_that_numbers_lose(cells, message, save):
    with pytest.warns(NaivelyWarning, match=message):
        column(save, cells, ";")
