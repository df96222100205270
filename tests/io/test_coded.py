"""The compiled reader of large blocks gives what the general path gives."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from naively import DataError
from naively.io import inputs
from naively.io.source import LAST, open_data
from naively.kernels.delimited import cell_ends, read_columns
from naively.kernels.dispatch import forcing

ROWS = 9_000
COLUMNS = {
    "plain": [
        "1",
        "0",
        "90817263",
        "123456789",
        "-2.50",
        ".5",
        "7.",
        "",
        "-0",
        '"12"',
        '""',
        "123456789.012345",
    ],
    "long": ["0.1234567890123456789", "1e5", "3"],
    "marked": ["1", "?", " 2"],
    "word": ["a", " a ", '"a"', '"b,c"', '"say ""hi"""', '"two\nlines"', "", "é", "e\u0301", "?"],
    "phrase": ["p" * n + end for n in (7, 8, 23, 24, 40) for end in "ab"],
    "flag": ["TRUE", "false", ""],
    "day": ["2024-01-31", "2023-12-01", ""],
    "id": [f"u{n}" for n in range(5_000)],
    "class": ["x", "y ", ""],
}


@pytest.fixture
def lines(monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 200_000)
    rng = np.random.default_rng(0)
    return [
        ",".join(COLUMNS),
        *map(",".join, zip(*(rng.choice(v, ROWS) for v in COLUMNS.values()), strict=True)),
    ]


def read(path, coded):
    with forcing("compiled"), open_data(path, target=LAST, keep=["word"], passes=2) as source:
        batches = list(source.batches(coded=coded))
    frames = [b.features.with_columns(b.labels, kept=b.kept.to_series(), line=b.lines) for b in batches]
    assert any(pl.Enum in frame.dtypes for frame in frames) == coded
    return pl.concat(
        frame.cast({"class": pl.String, "word": pl.String, "phrase": pl.String, "id": pl.String})
        for frame in frames
    )


@pytest.mark.parametrize("extra", [None, "", ",,,,,,,,", ",".join(COLUMNS)])
def test_the_same_rows(lines, tmp_path, extra):
    if extra is not None:
        lines.insert(8_000, extra)
    (path := tmp_path / "d.csv").write_text("\n".join(lines), encoding="utf-8")
    coded = read(path, True)
    assert len(coded) == ROWS
    assert_frame_equal(coded, read(path, False), check_exact=True)


@pytest.mark.parametrize(
    "bad", ["1,2,3", "1,2,3,a,b,TRUE,2024-01-31,u,x,9", "1.2.3,2,3,a,b,TRUE,2024-01-31,u,x"]
)
def test_the_same_errors(lines, tmp_path, bad):
    lines.insert(8_000, bad)
    (path := tmp_path / "d.csv").write_text("\n".join(lines), encoding="utf-8")
    messages = []
    for coded in True, False:
        with pytest.raises(DataError, match="line") as error:
            read(path, coded)
        messages.append(str(error.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize("form", ["numpy", "compiled"])
def test_cells_end_at_separators_outside_quotes(form):
    data, row_ends = b'a,"b,\n""",\n,,c\n', np.array([11, 15])
    with forcing(form):
        assert cell_ends(data, row_ends, ",", '"', 3).tolist() == [[1, 9, 10], [11, 12, 14]]
        assert cell_ends(data, row_ends, ",", '"', 2) is None
        assert cell_ends(b"a\nb,c,d\n", np.array([2, 8]), ",", '"', 2) is None


def test_numbers_are_rounded_as_python_rounds_them():
    rng = np.random.default_rng(1)
    texts = [
        f"{x:.{n}f}" for x, n in zip(rng.normal(0, 1e3, 20_000), rng.integers(0, 12, 20_000), strict=True)
    ]
    ends = np.cumsum([len(text) + 1 for text in texts])
    (numbers,) = read_columns("\n".join([*texts, ""]).encode(), ends, ",", '"', [True])
    assert numbers.tolist() == list(map(float, texts))


def test_any_bytes_are_read_rightly_or_left_alone():
    rng, accepted = np.random.default_rng(2), 0
    for _ in range(20_000):
        text = "".join(rng.choice(list('11.-,,a"'), rng.integers(0, 7))) + "\n"
        found = read_columns(text.encode(), np.array([len(text)]), ",", '"', [True, False])
        if found is not None and found[0] is not None and '"' not in text:
            number, word = text[:-1].split(",")
            assert (repr(found[0].item()), found[1].cells) == (repr(float(number or "nan")), [word.encode()])
            accepted += 1
    assert accepted > 500
