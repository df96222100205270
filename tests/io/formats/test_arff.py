"""ARFF files: sparse rows, bad rows and Java's date patterns."""

import datetime

import pytest

from naively.errors import DataError
from naively.io.frames import read
from naively.io.source import open_data

SPARSE_ARFF = "@relation r\n@attribute k {no,yes}\n@attribute a numeric\n@attribute b {0,1}\n@data\n"


def test_sparse_arff_stays_sparse_and_an_absent_label_is_the_first(save):
    with open_data(save(SPARSE_ARFF + "{1 2.5}\n{0 yes, 2 1}\n{}\n"), target="k") as source:
        (batch,) = source.batches()
    assert source.names == ["a", "b"]
    assert batch.features.toarray().tolist() == [[2.5, 0], [0, 1], [0, 0]]
    assert batch.labels.to_list() == ["no", "yes", "no"]


def test_sparse_arff_with_other_nominals_is_filled_in(save):
    assert read(save(SPARSE_ARFF + "{1 2.5}\n{0 yes, 1 ?}\n")).rows() == [
        ("no", 2.5, "0"),
        ("yes", None, "0"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("maybe,1,0", '"maybe" in column "k" is not among the values'),
        ("no,1", "the row has 2 values where the header declares 3"),
        ("no,1,0,{5}", "the row has the weight"),
        ("{7 1}", "an index is repeated, or is not below 3"),
    ],
)
def test_a_bad_arff_row_is_reported(row, message, save):
    with pytest.raises(DataError, match=f"line 7: {message}"):
        read(save(f"{SPARSE_ARFF}no,1,0\n{row}\n"))


def dated(pattern, cell):
    return f'@relation r\n@attribute at date "{pattern}"\n@data\n"{cell}"\n'


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ("yyyy-MM-dd'T'HH:mm:ssXXX", "2001-07-04T12:08:56-07:00", "2001-07-04 19:08:56"),
        ("yyyy-MM-dd'T'HH:mm:ss.SSSX", "2001-07-04T12:08:56.235Z", "2001-07-04 12:08:56.235"),
        ("EEE, d MMM yyyy HH:mm:ss Z", "Wed, 4 Jul 2001 12:08:56 -0700", "2001-07-04 19:08:56"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Wed Jul 04 12:08:56 UTC 2001", "2001-07-04 12:08:56"),
        ("EEEE, MMMMM d, ''yy", "Wednesday, July 4, '01", "2001-07-04"),
        ("M/d/y h:m:s a", "7/4/2001 1:8:6 PM", "2001-07-04 13:08:06"),
        ("dd.MM.yyyy hh:mm 'o''clock' '100%'", "04.07.2001 13:08 o'clock 100%", "2001-07-04 13:08"),
        ("yyMMddHHmmssSSS", "010704120856007", "2001-07-04 12:08:56.007"),
        ("yyyy-MM-dd HH", "2001-07-04 12", "2001-07-04 12:00"),
        ("yyyy.DDD", "2001.185", "2001-07-04"),
        ("yyyy-MM", "2001-07", "2001-07-01"),
    ],
)
def test_dates_follow_the_patterns_of_java(pattern, cell, moment, save):
    assert read(save(dated(pattern, cell))).item() == datetime.datetime.fromisoformat(moment)


def test_a_date_field_that_is_not_read_is_named(save):
    with pytest.raises(DataError, match='The field "ww"'):
        read(save(dated("yyyy-ww", "2001-27")))
