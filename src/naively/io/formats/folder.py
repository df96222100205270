"""A folder with one file a document and, if they have labels, one sub-folder a class."""

import os
from collections.abc import Iterator, Sequence

from naively.errors import DataError, printable
from naively.io import limits
from naively.io.charsets import decode_document
from naively.io.inputs import CHUNK_BYTES, Input
from naively.io.table import Chunk, FileTable, RawCells, record_chunk, text_cells

_DESKTOP_FILES = ("thumbs.db", "desktop.ini", "__macosx")


class Folder(FileTable):
    def open(self) -> None:
        self.typed, self.unit, self._root = True, "document", self.source.seekable_path()
        files = list(files_in(self.source))
        if not files:
            raise DataError(f"{self.source.name} holds no documents.\nCheck the path.")
        labelled = [(path, size) for path, size in files if "/" in path]
        if not labelled and self.hints.target is not None:
            raise DataError(
                f"{self.source.name} has no sub-folders to take the labels from.\nPut each document in a "
                "sub-folder named after its class. To read the files as tables, name each of them."
            )
        self._files = labelled or files
        self.source.size = sum(size for _, size in self._files)
        self.row_names, self.documents = "file", self.hints.text_name
        self.names = ["file", self.documents, self.hints.label_name][: 3 if labelled else 2]
        self.notes.append("one document a file" + ", one class a sub-folder" * bool(labelled))
        if loose := len(files) - len(self._files):
            self.notes.append(f"{loose:,} file{'s' * (loose > 1)} outside the sub-folders passed over")

    def chunks(self) -> Iterator[Chunk]:
        run, held = list[tuple[int, str]](), 0
        self.source.position = 0
        for number, (path, size) in enumerate(self._files, 1):
            if size > limits.RECORD_BYTES:
                raise limits.record_too_long(self._shown(path))
            run.append((number, path))
            held += size
            if held >= CHUNK_BYTES or number == len(self._files):
                self.source.position += held
                yield record_chunk(run, held, self._parse)
                run, held = [], 0

    def _parse(self, records: Sequence[tuple[int, str]]) -> RawCells:
        rows = []
        for number, path in records:
            with self.source.explained(), open(os.path.join(self._root, path), "rb") as file:
                data = file.read()
            text = decode_document(data, self.hints.options.encoding, self._shown(path), self.notes)
            name = decode_document(os.fsencode(path), None, "")
            rows.append((number, [name, text, name.partition("/")[0]][: len(self.names)]))
        return text_cells(self.names, rows)

    def _shown(self, path: str) -> str:
        return os.path.join(self.source.name, printable(path))


def files_in(source: Input, folder: str = "") -> Iterator[tuple[str, int]]:
    """The path from the root and the size of each file that is not hidden, in order of name."""
    with source.explained(), os.scandir(os.path.join(source.seekable_path(), folder)) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _DESKTOP_FILES:
            continue
        # A class may be a link to a folder, but deeper links could lead round in a circle.
        if entry.is_dir(follow_symlinks=not folder):
            yield from files_in(source, f"{folder}{entry.name}/")
        elif entry.is_file():
            yield folder + entry.name, entry.stat().st_size
