"""Parquet and Arrow: every Arrow type, partitioned folders and the limit on repeated cells."""

import datetime
import decimal
import io

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from naively.errors import DataError
from naively.io.frames import read
from naively.io.source import LAST, open_data

NOON = datetime.datetime(2024, 1, 1, 12)


def written(table, form="parquet"):
    buffer = io.BytesIO()
    if form == "parquet":
        pq.write_table(table, buffer, store_schema=not pa.types.is_dictionary(table.schema[0].type))
    else:
        with getattr(pa.ipc, form)(buffer, table.schema) as writer:
            writer.write(table)
    return buffer.getvalue()


@pytest.mark.parametrize("form", ["parquet", "new_file", "new_stream"])
@pytest.mark.parametrize(
    ("value", "kind", "wanted"),
    [
        (NOON, pa.timestamp("us", "+05:30"), NOON),
        (decimal.Decimal("1.10"), pa.decimal256(50, 2), 1.1),
        ("a", pa.string_view(), "a"),
        (b"a\xff", pa.binary_view(), "a\\xff"),
        ([1, 2], pa.list_view(pa.int8()), "[1,2]"),
        ([b"a"], pa.list_(pa.binary()), '["a"]'),
        ({"é": 1.5}, pa.struct({"é": pa.float64()}), '{"é":1.5}'),
        (datetime.timedelta(seconds=1.5), pa.duration("ms"), 1.5),
        (None, pa.null(), None),
    ],
)
def test_every_arrow_type_becomes_a_plain_value(value, kind, wanted, form, save):
    table = pa.table({"x": pa.array([value, None], kind)})
    assert read(save(written(table, form)))["x"].to_list() == [wanted, None]


def test_only_stored_categories_are_categorical(save):
    frame = pd.DataFrame({"word": ["1", "2"], "level": pd.Categorical(["1", None])})
    found = read(save(frame.to_parquet()))
    assert (found.dtypes, found.rows()) == ([pl.String, pl.Categorical], [("1", "1"), ("2", None)])


def test_row_groups_and_chunks_keep_the_order_of_rows(save, monkeypatch):
    monkeypatch.setattr("naively.io.formats.columnar._CHUNK_BYTES", 2000)
    frame = pd.DataFrame({"n": range(1000), "word": [f"w{n % 77}" for n in range(1000)]})
    assert read(save(frame.to_parquet(row_group_size=130))).to_dict(as_series=False) == frame.to_dict("list")


def test_a_partitioned_folder_has_its_partition_columns(tmp_path):
    rows = {"kg": [1.5, 2.5], "zip": ["007", "10"], "year": [2023, 2024], "town": ["a/b =", None]}
    pq.write_to_dataset(pa.table(rows), tmp_path, partition_cols=["zip", "year", "town"])
    (tmp_path / "_SUCCESS").write_text("{}")
    assert read(tmp_path).to_dict(as_series=False) == rows


def test_the_files_of_a_folder_may_widen_a_type_or_add_a_column(tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"b": ["x"], "a": [1.5]}), tmp_path / "1.parquet")
    assert read(tmp_path).rows() == [(1.0, None), (1.5, "x")]
    pq.write_table(pa.table({"a": ["word"]}), tmp_path / "2.parquet")
    with pytest.raises(DataError, match="differ in their columns"):
        read(tmp_path)


@pytest.mark.parametrize("name", [None, "id"])
def test_a_stored_pandas_index_is_not_the_target(name, save):
    frame = pd.DataFrame({"kg": [1.5, 2.5, 3.5], "sold": list("aba")}, pd.Index([5, 3, 9], name=name))
    with open_data(save(frame.to_parquet()), target=LAST) as source:
        assert source.target == "sold"


@pytest.mark.parametrize("form", ["parquet", "new_file"])
def test_a_dictionary_of_huge_cells_is_refused_before_it_is_decoded(form, save):
    cells = pa.DictionaryArray.from_arrays([0] * 5000, ["a" * 500_000])
    with pytest.raises(DataError, match="repeats very long cells"):
        read(save(written(pa.table({"x": cells}), form)))


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_in_any_encoding(encoding, tmp_path):
    pq.write_table(
        pa.table({"x": ["ab", None]}), tmp_path / "d", use_dictionary=False, column_encoding=encoding
    )
    assert read(tmp_path / "d")["x"].to_list() == ["ab", None]


def test_what_polars_wrote_keeps_its_enum(tmp_path):
    frame = pl.DataFrame({"size": pl.Series(["S", None], dtype=pl.Enum(["S", "M"]))})
    frame.write_parquet(tmp_path / "d")
    assert read(tmp_path / "d").schema == frame.schema


@pytest.mark.parametrize("form", ["parquet", "ipc", "ipc_stream"])
def test_integers_of_128_bits(tmp_path, cli, form):
    frame = pl.DataFrame({"n": pl.Series([-1, 2**100, None], dtype=pl.Int128), "y": ["a", "b", "a"]})
    getattr(frame, f"write_{form}")(tmp_path / "d")
    assert read(tmp_path / "d").equals(frame)
    assert cli("train", tmp_path / "d", "-o", tmp_path / "m.nb").status == 0
