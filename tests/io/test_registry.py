"""The choice of a format, and adding one."""

from functools import partial

import pandas as pd
import pytest

from naively.errors import DataError, SettingError
from naively.io import table
from naively.io.frames import read
from naively.io.table import FileTable, record_chunk, text_cells


def test_a_new_binary_format_is_one_class_even_if_its_files_were_refused(save, monkeypatch, cli):
    monkeypatch.setattr(table, "_FORMATS", table.known_formats())
    path = save(b"%PDF-1.7 red")
    with pytest.raises(DataError, match="a PDF document"):
        read(path)

    class Pdf(FileTable):
        format, magic = "pdf", (b"%PDF-",)

        def open(self):
            self.names = ["colour"]

        def chunks(self):
            yield record_chunk([(1, [self.source.peek(99)[9:].decode()])], 3, partial(text_cells, self.names))

    assert read(path).to_dicts() == read(path, format="pdf").to_dicts() == [{"colour": "red"}]
    assert "parquet, pdf, xlsx" in " ".join(cli("train", "--help").out.split())


@pytest.mark.parametrize(
    ("alias", "name"), [("tsv", "csv"), ("jsonl", "json"), ("feather", "arrow"), ("libsvm", "svmlight")]
)
def test_a_format_answers_to_its_aliases(alias, name):
    assert table.format_named(alias).format == name


def test_an_unknown_format_is_refused_with_the_known_ones(golf, cli):
    with pytest.raises(
        SettingError, match="one of arff, arrow, csv, json, parquet, xlsx, fasttext, svmlight"
    ):
        read(golf, format="folder")
    assert cli("evaluate", golf, "--format", "pdf").status == 2


def test_json_that_mentions_a_label_is_not_fasttext(save):
    assert read(save('{"note": "see __label__a here", "n": 1}\n')).columns == ["note", "n"]


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_a_stata_file_is_refused_by_name(version, tmp_path):
    pd.DataFrame({"kg": [1.5, 2.5]}).to_stata(tmp_path / "data", version=version)
    with pytest.raises(DataError, match="a Stata file"):
        read(tmp_path / "data")


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"$FL2@(#) IBM SPSS STATISTICS", "SPSS"),
        (b"$FL3@(#) SPSS DATA FILE", "SPSS"),
        (b"\xc1" * 40 + b"ASCII SPSS PORT FILE", "SPSS"),
        (bytes(12) + b"\xc2\xea\x81\x60\xb3\x14\x11\xcf", "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS"),
        (b"HEADER RECORD*******LIBV8   HEADER RECORD!!!!!!!", "SAS"),
        (b"RDX3\nX\n", "R data"),
    ],
)
def test_the_files_of_statistics_programs_are_refused_by_name(start, name, save):
    with pytest.raises(DataError, match=f"is an? {name} file"):
        read(save(start + b" " * 500))
