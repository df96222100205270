"""A folder with one file a document and, if they have labels, one sub-folder a class."""

import os
from collections.abc import Iterator, Sequence

from naively.errors import DataError, printable
from naively.io import limits
from naively.io.charsets import decode_document
from naively.io.inputs import CHUNK_BYTES
from naively.io.table import Chunk, FileTable, RawCells, record_chunk, text_cells

_DESKTOP_FILES = ("thumbs.db", "desktop.ini", "__macosx")


class Folder(FileTable):
    def open(self) -> "Folder":
        self.typed, self.unit, self._root = True, "document", self.source.seekable_path()
        files = list(self._walk(""))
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
        self.row_names, self.documents = "file", self._text_name()
        label = self.hints.expected.target if self.hints.expected else None
        self.names = ["file", self.documents, label or "label"][: 3 if labelled else 2]
        self.notes.append("one document a file" + ", one class a sub-folder" * bool(labelled))
        if loose := len(files) - len(self._files):
            self.notes.append(f"{loose:,} file{'s' * (loose > 1)} outside the sub-folders passed over")
        return self

    def _text_name(self) -> str:
        """A model that was trained on a table may have another name for its only text."""
        columns = self.hints.expected.columns if self.hints.expected else ()
        texts = [column.name for column in columns if column.kind == "text" and column.name != "file"]
        return texts[0] if len(texts) == 1 else "text"

    def _walk(self, folder: str) -> Iterator[tuple[str, int]]:
        """Each file's path from the root and its size, in order of name."""
        with self.source.explained(), os.scandir(os.path.join(self._root, folder)) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _DESKTOP_FILES:
                continue
            # A class may be a link to a folder, but deeper links could lead round in a circle.
            if entry.is_dir(follow_symlinks=not folder):
                yield from self._walk(f"{folder}{entry.name}/")
            elif entry.is_file():
                yield folder + entry.name, entry.stat().st_size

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
            text = decode_document(data, self.hints.options.encoding, self._shown(path))
            name = decode_document(os.fsencode(path), None, "")
            rows.append((number, [name, text, name.partition("/")[0]][: len(self.names)]))
        return text_cells(self.names, rows)

    def _shown(self, path: str) -> str:
        return os.path.join(self.source.name, printable(path))
