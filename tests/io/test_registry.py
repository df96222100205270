"""The choice of a format, and adding one."""

import pandas as pd
import pytest

from naively.errors import DataError
from naively.io import options, registry
from naively.io.frames import read
from naively.io.table import FileTable, record_chunk, text_cells


class Ltsv(FileTable):
    """Labelled tab-separated values: `name:value` pairs, one row a line."""

    format, title = "ltsv", "LTSV"

    @classmethod
    def recognises(cls, start, suffix):
        return suffix == ".ltsv"

    def open(self):
        self.names = list(self._pairs(self.text.start(65536).partition("\n")[0]))

    def chunks(self):
        for run in self.text.lines():
            yield record_chunk(run, sum(len(text) for _, text in run), self._parse)

    def _parse(self, records):
        return text_cells(self.names, [(n, [*map(self._pairs(text).get, self.names)]) for n, text in records])

    def _pairs(self, text):
        return dict(pair.split(":", 1) for pair in text.split("\t"))


def test_a_new_format_is_one_class(save, monkeypatch):
    monkeypatch.setattr(registry, "READERS", [Ltsv, *registry.READERS])
    frame = read(save("host:a\tbytes:10\nbytes:2.5\thost:b\n", "log.ltsv"))
    assert frame.to_dicts() == [{"host": "a", "bytes": 10}, {"host": "b", "bytes": 2.5}]


def test_every_format_can_be_named():
    assert sorted(reader.format for reader in registry.READERS) == sorted(options.FORMATS)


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
