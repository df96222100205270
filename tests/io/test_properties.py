"""The hand-written parsers against the standard library's writers, on generated input."""

import csv
import io
import json
import tempfile
from pathlib import Path
from unittest import mock

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from naively.errors import NaivelyError
from naively.io import inputs
from naively.io.converters import parse_numbers
from naively.io.options import ReadOptions
from naively.io.records import Block, CsvDialect, cut, split_records
from naively.io.source import open_data

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
cells = st.text(" ,;\t\"'\\\n%{}?aé1\U0001f600", max_size=6)
grids = st.lists(st.tuples(cells, cells, cells), min_size=1, max_size=8).map(
    lambda rows: [(row[0], f"r{i}", *row[1:], "z") for i, row in enumerate(rows)]
)
chunk_sizes = st.integers(1, 80)


def as_written(text, chunk_size, keep=(1, 2, 3, 4, 5), **options):
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(inputs, "CHUNK_BYTES", chunk_size):
        path = Path(folder, "data")
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        with open_data(path, ReadOptions(**options), keep=keep, as_text=keep) as source:
            return [row for batch in source.batches() for row in batch.kept.fill_null("").rows()]


@seeded
@given(
    grids,
    st.sampled_from(",;|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-16"]),
    chunk_sizes,
)
def test_what_the_csv_module_writes_is_read_back(rows, separator, end, encoding, chunk_size):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    data = text.getvalue().encode(encoding)
    assert (
        as_written(data, chunk_size, format="csv", separator=separator, quote='"', header=False, skip_rows=0)
        == rows
    )


@settings(seeded, max_examples=500)
@given(st.lists(st.text(',"\na ', max_size=8), max_size=6))
def test_cutting_in_bulk_agrees_with_parsing_field_by_field(lines):
    pieces, dialect = [f"{line}\n".encode() for line in lines], CsvDialect(",")
    runs = cut(iter(pieces), dialect, 1, "data")
    found = [record for run in runs for record in (run.records(dialect) if isinstance(run, Block) else run)]
    assert found == split_records(b"".join(pieces).decode(), dialect, 1, final=True)[0]


@seeded
@given(grids, st.sampled_from(["lines", None, 2]), chunk_sizes)
def test_json_is_read_back_wherever_it_is_cut(rows, indent, chunk_size):
    records = [dict(zip("abcde", row, strict=True)) for row in rows]
    text = "\n".join(map(json.dumps, records)) if indent == "lines" else json.dumps(records, indent=indent)
    assert as_written(text, chunk_size) == rows


@seeded
@given(grids, chunk_sizes)
def test_arff_quoting_is_undone(rows, chunk_size):
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\t": "\\t"})
    header = "@relation r\n" + "".join(f"@attribute {name} string\n" for name in "abcde") + "@data\n"
    body = "".join(", ".join(f"'{cell.translate(escapes)}'" for cell in row) + " % it's\n" for row in rows)
    assert as_written(header + body, chunk_size) == rows


@seeded
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_keep_their_value(thousandths, marks):
    texts = [f"{n / 1000:,.3f}".translate(str.maketrans(",.", marks)) for n in thousandths]
    assert parse_numbers(pl.Series(texts), marks[1]).to_list() == [n / 1000 for n in thousandths]


@settings(seeded, max_examples=200)
@given(
    st.sampled_from(["", "a,b\n", '{"a":', "[[", "1 1:1\n", "@relation r\n@attribute a real\n@data\n"]),
    st.text(" ,;\t\"'\n\r{}[]:#%?a1.\0", max_size=30),
)
def test_any_text_is_read_or_refused_with_a_message(start, text):
    try:
        rows = as_written(start + text, 16, keep=())
    except NaivelyError as error:
        rows = str(error).splitlines()
        assert len(rows) == 2
    assert len(rows) <= 40
