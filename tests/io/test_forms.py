"""One small table, saved in every form, always reads the same."""

import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import sys
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest

from naively.errors import DataError
from naively.io.batch import joined
from naively.io.frames import read
from naively.io.options import Expected, ExpectedColumn
from naively.io.source import LAST, open_data

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

NAMES = ["id", "town", "weight", "count", "seen", "ripe", "kind"]
ROWS = [
    ["007", "Zürich", 1250.5, 3, datetime.date(2024, 1, 31), True, "pear"],
    ["012", "Le Mans", 0.25, None, datetime.date(2024, 2, 1), False, "plum"],
    ["130", None, -7.125, 12, datetime.date(2023, 12, 5), True, "pear"],
    ["044", 'A "big", town', None, 0, None, False, "plum"],
    ["051", "Zürich", 18.0, 41, datetime.date(2024, 3, 9), None, "pear"],
]
TABLE = pl.DataFrame(ROWS, NAMES, orient="row")
MODEL = Expected(
    [
        ExpectedColumn(name, kind)
        for name, kind in zip(
            NAMES, ["category", "category", "number", "number", "date", "flag"], strict=False
        )
    ],
    target="kind",
)


def delimited(separator=",", cell=str, missing="", header=NAMES, rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n", **dialect)
    writer.writerows([header] * bool(header))
    writer.writerows([missing if value is None else cell(value) for value in row] for row in rows)
    return text.getvalue()


def styled(floats=str, dates="%Y-%m-%d"):
    def cell(value):
        if isinstance(value, datetime.date):
            return value.strftime(dates)
        return floats(value) if isinstance(value, float) else str(value)

    return cell


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("train.csv", CSV)


def workbook(above=(), indent=0, cover=False):
    book = openpyxl.Workbook()
    if cover:
        book.active.append(["About these data"])
    sheet = book.create_sheet("Data") if cover else book.active
    for row in [*above, NAMES, *ROWS]:
        sheet.append([None] * indent + list(row))
    return written(book.save)


CSV = delimited()
RECORDS = json.loads(TABLE.write_json())
EUROPEAN = str.maketrans(".,", ",.")
ARFF = """% A comment
@RELATION fruit
@attribute id string
@attribute 'town' {Zürich, 'Le Mans',
   'A \\"big\\", town'}
@attribute weight real [-10, 2000]
@ATTRIBUTE count INTEGER % how many
@attribute seen date "dd/MM/yyyy"
@attribute ripe {TRUE,FALSE}
@attribute kind{pear,plum}
@data
007,Zürich,1250.5,3,31/01/2024,TRUE,pear
012, 'Le Mans', 0.25, ?, "01/02/2024", FALSE, plum % a remark
% another
130\t?\t-7.125\t12\t05/12/2023\tTRUE\tpear
044,'A \\"big\\", town',?,0,?,FALSE,plum
051,Zürich,18,41,09/03/2024,?,pear
"""
FORMS = {
    "comma": CSV,
    "semicolon": delimited(";"),
    "tab": delimited("\t"),
    "bar": delimited("|"),
    "spaces": delimited(" ", missing="?").replace(" 0", "    0"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "single quotes": delimited(quotechar="'", quoting=csv.QUOTE_ALL).replace('"big"', "<>"),
    "backslashes": CSV.replace('""', '\\"'),
    "utf-8 mark": CSV.encode("utf-8-sig"),
    "utf-16": delimited("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": CSV.encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "cr cr lf": CSV.replace("\n", "\r\r\n"),
    "no last line end": CSV.rstrip(),
    "ctrl-z": CSV + "\x1a",
    "title": "Harvest, by town\n\n" + CSV,
    "padded title": "Harvest,,,,,,\nExported:,2024-04-01,,,,,\n,,,,,,\n" + CSV,
    "comments": "# one, two\n# three\n" + CSV + "# end\n",
    "commented header": "# " + CSV,
    "excel's sep": "sep=;\n" + delimited(";"),
    "blank rows": CSV.replace("plum\n", "plum\n\n  \n") + ",,,,,,\n\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator on rows": CSV.replace("pear\n", "pear,\n").replace("plum\n", "plum,\n"),
    "trailing separator on header": CSV.replace("kind\n", "kind,\n"),
    "trailing separator at times": CSV.replace("plum\n", "plum,\n"),
    "spaces around cells": delimited(";").replace(";", " ; "),
    "header repeated": CSV.replace("130,", ",".join(NAMES) + "\n130,"),
    "question marks": delimited(missing="?"),
    "NA": delimited(missing="NA"),
    "excel errors": delimited(missing="#N/A"),
    "decimal commas": delimited(";", styled(lambda x: str(x).replace(".", ","))),
    "quoted decimal commas": delimited(",", styled(lambda x: str(x).replace(".", ","))),
    "thousands": delimited(",", styled(lambda x: f"{x:,}")),
    "european thousands": delimited(";", styled(lambda x: f"{x:,}".translate(EUROPEAN))),
    "spaced thousands": delimited(";", styled(lambda x: f"{x:,}".replace(",", "\u202f").replace(".", ","))),
    "currency": delimited(",", styled(lambda x: f"${x:,}" if x > 0 else f"(${-x})")),
    "day first": delimited(cell=styled(dates="%d/%m/%Y")),
    "month first": delimited(cell=styled(dates="%m/%d/%y")),
    "dotted dates": delimited(cell=styled(dates="%d.%m.%Y")),
    "month names": delimited(cell=styled(dates="%b %d, %Y")),
    "midnight": delimited(cell=styled(dates="%Y-%m-%dT00:00:00Z")),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zstd": zstd.compress(CSV.encode()),
    "zip": written(zipped),
    "parquet": written(TABLE.write_parquet),
    "gzipped parquet": gzip.compress(written(TABLE.write_parquet)),
    "arrow": written(TABLE.write_ipc),
    "arrow stream": written(TABLE.write_ipc_stream),
    "json lines": TABLE.write_ndjson(),
    "json lines without nulls": "\n".join(
        json.dumps({key: value for key, value in record.items() if value is not None}) for record in RECORDS
    ),
    "json array": json.dumps(RECORDS),
    "indented json": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "wrapped json": json.dumps({"count": 5, "results": RECORDS}, indent=1),
    "json by column": pd.DataFrame(RECORDS).to_json(),
    "json split": pd.DataFrame(RECORDS).to_json(orient="split"),
    "json lists": json.dumps([NAMES, *(list(record.values()) for record in RECORDS)]),
    "xlsx": workbook(),
    "xlsx with title": workbook([["Harvest"], []], indent=2),
    "xlsx with cover": workbook(cover=True),
    "arff": ARFF,
}


def table_of(form):
    return TABLE.with_columns(pl.col("town").str.replace('"big"', "<>")) if form == "single quotes" else TABLE


@pytest.mark.parametrize("form", [form for form in FORMS if form != "arff"])
def test_every_form_is_guessed(form, save):
    frame = read(save(FORMS[form]))
    assert frame.to_dicts() == table_of(form).to_dicts()


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_by_a_model(form, piped, save, pipe):
    with open_data((pipe if piped else save)(FORMS[form]), expected=MODEL, target=LAST) as source:
        batch = joined(list(source.batches()))
    wanted = table_of(form).with_columns(pl.col("seen").cast(pl.Datetime), pl.col("count").cast(pl.Float64))
    assert batch.features.schema == wanted.drop("kind").schema
    assert batch.features.with_columns(batch.labels).to_dicts() == wanted.to_dicts()


def test_arff_types_are_the_declared_ones(save):
    frame = read(save(ARFF))
    assert frame.schema["town"] == pl.Enum(["Zürich", "Le Mans", 'A "big", town'])
    assert frame["id"].to_list() == TABLE["id"].to_list()
    assert frame["seen"].dt.date().to_list() == TABLE["seen"].to_list()


def test_headerless_columns_are_named_by_position(save):
    frame = read(save("|a comment in front\n" + delimited(header=None)))
    assert frame.columns == [f"x{i}" for i in range(1, 8)]
    assert frame.rows() == TABLE.rows()


def test_files_in_different_forms_are_read_as_one(save):
    forms = ["comma", "european thousands", "month first", "day first", "parquet", "json lines", "xlsx"]
    shuffled = delimited(header=[name.upper() for name in NAMES[::-1]], rows=[row[::-1] for row in ROWS])
    contents = [*(FORMS[form] for form in forms), shuffled, delimited(header=None)]
    frame = read([save(content, str(i)) for i, content in enumerate(contents)])
    assert frame.to_dicts() == TABLE.to_dicts() * len(contents)


def test_files_with_other_columns_are_refused(save):
    with pytest.raises(DataError, match=r'second does not have the columns of .*first: it lacks "town"'):
        read([save(CSV, "first"), save(CSV.replace("town,", "city,"), "second")])


def test_a_name_is_never_a_pattern(save):
    save(written(TABLE.head(1).write_parquet), "d1.parquet")
    assert read(save(FORMS["parquet"], "d[1].parquet")).height == 5


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zstd", "zip", "parquet", "arrow", "xlsx"])
def test_a_file_cut_short_is_refused(form, save):
    with pytest.raises(DataError, match="damaged or cut short"):
        read(save(FORMS[form][:-30]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("\n \n", "is empty"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "old or password-protected Excel"),
        ("<!DOCTYPE html>\n<html>", "a web page"),
        (bytes(range(256)) * 4, "not text"),
        (json.dumps(RECORDS)[:-1], "ends before its array is closed"),
    ],
)
def test_what_is_no_table_is_named(content, message, save):
    with pytest.raises(DataError, match=message):
        read(save(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"Cannot read .*absent\.csv: No such file"):
        read(tmp_path / "absent.csv")


@pytest.mark.parametrize("form", ["csv", "parquet", "ndjson"])
def test_a_column_name_is_never_a_pattern(form, save):
    names = ["*", "^a$", "^.*$", "^$", "^b$", "^c$", "^d$"]
    table = pl.DataFrame(dict(zip(names, TABLE, strict=True)))
    frame = read(save(written(getattr(table, f"write_{form}"))))
    assert (frame.columns, frame.rows()) == (names, TABLE.rows())


def test_a_folder_of_documents_is_a_table(tmp_path):
    files = {
        "ham/b/1.txt": "café".encode("cp1252"),
        "ham/.hidden": b"x",
        "spam/2": "née".encode("utf-16"),
        "README": b"x",
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    assert read(tmp_path).rows() == [("ham/b/1.txt", "café", "ham"), ("spam/2", "née", "spam")]
    model = Expected([ExpectedColumn("body", "text")], "team")
    with open_data(tmp_path / "spam", expected=model, keep=["file"]) as source:
        (batch,) = source.batches()
    assert (batch.features.to_dicts(), batch.kept.rows()) == ([{"body": "née"}], [("2",)])
    with pytest.raises(DataError, match="no sub-folders"), open_data(tmp_path / "spam", target=LAST):
        pass
