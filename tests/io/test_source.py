import datetime
import gzip
import os
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest

from naively.errors import CellError, DataError
from naively.io import limits
from naively.io.frames import read, read_batches
from naively.io.options import Expected, ExpectedColumn, Layout, ReadOptions
from naively.io.source import LAST, open_data

MODEL = Expected(
    [
        ExpectedColumn("Body Mass", "number"),
        ExpectedColumn("région", "category", values={"NA", "EU"}),
        ExpectedColumn("seen", "date", "%d/%m/%Y"),
    ],
    target="kind",
    layout=Layout(target_position=1, decimal=","),
)


def long_file(rows=3000, cell=lambda i: i % 7):
    return "n,v,k\n" + "".join(f"{i},{cell(i)},{'ab'[2 * i // rows]}\n" for i in range(rows))


@pytest.mark.parametrize(
    "text",
    [
        "Body Mass,région,seen\n1.25,NA,01/02/2024\n",
        "SEEN;extra;body_mass;Re\u0301gion\n01/02/2024;x;1,250;NA\n",
        "1.25,NA,2024-02-01\n",
        "pear\t1.25\tNA\t1 Feb 2024\n",
        ",1.25,NA,01/02/2024,\n",
        '{"seen": "2024-02-01", "Body Mass": 1.25, "région": "NA"}',
    ],
)
def test_one_row_is_read_as_the_model_would(text, save):
    with open_data(save(text), expected=MODEL) as source:
        (batch,) = source.batches()
    assert batch.features.to_dicts() == [
        {"Body Mass": 1.25, "région": "NA", "seen": datetime.datetime(2024, 2, 1)}
    ]


def test_a_file_that_proves_another_date_order_is_believed(save):
    with open_data(save("seen\n01/02/2024\n01/31/2024\n"), expected=MODEL) as source:
        assert source.names == ["seen"]
        assert source.sample(5).features["seen"][0] == datetime.datetime(2024, 1, 2)


def test_a_model_from_a_headerless_file_reads_by_position(save):
    columns = [ExpectedColumn("x2", "number"), ExpectedColumn("x3", "category")]
    model = Expected(columns, "x1", layout=Layout(header=False, target_position=1))
    for text in ("a,1,007\n", "1,007\n", "label,size,code\na,1,007\n"):
        with open_data(save(text), expected=model) as source:
            assert source.sample(5).features.to_dicts() == [{"x2": 1.0, "x3": "007"}]
    with pytest.raises(DataError, match="has 5 columns"), open_data(save("1,2,3,5,8\n"), expected=model):
        pass


@pytest.mark.parametrize(
    "stored", [{"header": 1}, {"target_position": "2"}, {"missing": [1]}, {"decimal": []}]
)
def test_a_damaged_layout_is_refused(stored):
    with pytest.raises(TypeError):
        Layout(**stored)


def test_of_two_header_rows_the_one_with_the_target_is_taken(save):
    with open_data(save("X1,X2,Y\nlimit,age,default\n2.5,24,1\n1.5,26,0\n"), target="default") as source:
        assert source.sample(5).features.to_dicts()[0] == {"limit": 2.5, "age": 24}


def test_labels_that_look_alike_are_joined_or_pointed_out(save):
    with open_data(save("v,k\n1,é\n2,e\u0301\n3,yes\n4,Yes.\n"), target="k") as source:
        assert source.sample(5).labels.to_list() == ["é", "é", "yes", "Yes."]
        assert source.notes[-1].startswith('The labels "Yes." and "yes" are read as two classes')


def test_labels_and_kept_columns_are_as_written(save):
    path = save("id,v,version\n007,1.50,1.10\nNA,2,1.1\n")
    with open_data(path, target="3", keep=["ID", "v"]) as source:
        (batch,) = source.batches()
    assert batch.labels.to_list() == ["1.10", "1.1"]
    assert batch.kept.rows() == [("007", "1.50"), ("NA", "2")]
    assert batch.features["v"].to_list() == [1.5, 2]
    assert source.layout.target_position == 3


def test_a_wrong_target_gets_a_suggestion(save):
    with (
        pytest.raises(DataError, match='Did you mean "kind"'),
        open_data(save("v,kind\n1,a\n"), target="kinf"),
    ):
        pass
    with (
        pytest.raises(DataError, match="no column of labels"),
        open_data(save("seen\n?\n"), None, MODEL, target=LAST),
    ):
        pass


def test_a_row_knows_its_file_and_line(save):
    paths = [save('t,k\n"a\nb",x\n\nc,y\n', "one"), save("t,k\nd,z\n", "two")]
    with open_data(paths, target=LAST) as source:
        batch = source.sample(10).filter([False, True, True])
    assert [batch.where(i).rpartition("/")[2] for i in range(2)] == ["one, line 5", "two, line 2"]
    assert str(batch.restated(CellError("bad.", "Mend it.", 1))).endswith("two, line 2: bad.\nMend it.")


@pytest.mark.usefixtures("small_chunks")
class TestLongFiles:
    def test_batches_come_in_order_with_one_schema_and_can_be_repeated(self, pipe):
        text = long_file(cell=lambda i: 0.5 if i == 2999 else i)
        with open_data(pipe(gzip.compress(text.encode())), passes=2) as source:
            for _ in range(2):
                positions = []
                frames = [batch.features for batch in source.batches(positions.append)]
                assert len(frames) > 10
                assert pl.concat(frames)["v"].to_list() == [*range(2999), 0.5]
                assert positions == sorted(positions)
                assert positions[-1] == source.size

    def test_a_pipe_that_is_not_spooled_is_read_once(self, pipe):
        with open_data(pipe(long_file(30_000))) as source:
            assert sum(map(len, source.batches())) == 30_000
            with pytest.raises(DataError, match="only once"):
                list(source.batches())

    def test_types_come_from_the_whole_file(self, save):
        assert read(save(long_file(cell=lambda i: i if i < 2500 else "high")))["v"][0] == "0"
        late = read(save(long_file(cell=lambda i: "" if i < 2999 else 2.5)))["v"]
        assert (late.dtype, late[-1]) == (pl.Float64, 2.5)

    def test_a_late_slip_is_reported_with_its_line(self, save):
        path = save(long_file(cell=lambda i: "oops" if i in (2700, 2900) else i))
        with pytest.raises(DataError, match='line 2,702: "oops" in column "v"'):
            read(path)
        with open_data(path, ReadOptions(skip_bad_rows=True)) as source:
            assert sum(map(len, source.batches())) == 2998
            assert source.closing_notes()[0].startswith("Skipped 2 bad rows, the first at")

    def test_a_sample_is_seeded_uniform_and_the_same_in_any_format(self, save, tmp_path):
        path = save(long_file())
        read(path).write_parquet(tmp_path / "same")
        with open_data(path) as source, open_data(tmp_path / "same") as same:
            draws = [source.sample(300, seed).features["n"].to_list() for seed in (1, 1, *range(2, 10))]
            assert same.sample(300, 1).features["n"].to_list() == draws[0] == draws[1] != draws[2]
            assert len(source.sample(5000)) == source.rows == 3000
        assert all(len(set(draw)) == 300 and draw == sorted(draw) for draw in draws)
        tenths = np.bincount(np.concatenate(draws[1:]).astype(int) // 300)
        assert np.abs(tenths - 270).max() < 4 * np.sqrt(270)

    @pytest.mark.parametrize("long_rows", [range(1000), range(2800, 3000)], ids=["first", "last"])
    def test_a_sample_does_not_depend_on_the_length_of_the_rows(self, save, long_rows):
        def drawn(cell):
            with open_data(save(long_file(cell=cell))) as source:
                return source.sample(100, 1).features["n"].to_list()

        assert drawn(lambda i: "x" * (2000 if i in long_rows else 1)) == drawn(lambda i: "x")

    def test_blank_rows_keep_their_place_across_blocks(self, save):
        path = save("Body Mass,seen\n" + "1,\n" * 700 + ",\n" * 3000 + "2,\n" + ",\n" * 3000)
        with open_data(path, expected=MODEL) as source:
            masses = pl.concat(batch.features for batch in source.batches())["Body Mass"].to_list()
            assert masses == [1] * 700 + [None] * 3000 + [2]
            assert source.closing_notes()[0].startswith("Passed over 3,000 rows")

    def test_stopping_early_leaves_no_thread(self, save):
        batches = read_batches(save(long_file()))
        next(batches)
        batches.close()
        assert "naively-reader" not in [thread.name for thread in threading.enumerate()]

    @pytest.mark.parametrize("start", ["a,b\n1,", 'a,b\n1,"\n', '[{"a": "'])
    def test_an_endless_row_is_refused(self, start, save, monkeypatch):
        monkeypatch.setattr(limits, "RECORD_BYTES", 1 << 16)
        filler = "x,y\n" if start.endswith("\n") else "x"
        with pytest.raises(DataError, match="the most that a row or a cell may hold"):
            read(save(start + filler * (1 << 18)))


def test_too_many_columns_are_refused(save):
    with pytest.raises(DataError, match="more than 100,000 columns"):
        read(save("1," * 150_000 + "1\n"), separator=",")


FORKING = """
import os, sys, naively, polars
if sys.argv[2] == "used":
    naively.read(sys.argv[1])
if not os.fork():
    try:
        print(naively.read(sys.argv[1]).height, flush=True)
    except naively.NaivelyError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")
@pytest.mark.parametrize(("polars", "said"), [("unused", "1\n"), ("used", 'get_context("spawn")')])
def test_a_forked_child_reads_or_says_why_it_cannot(polars, said, save):
    command = [sys.executable, "-c", FORKING, save("a,b\n1,x\n"), polars]
    assert said in subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
