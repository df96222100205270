"""fastText's training format: one document a line, with each label as a word that starts `__label__`."""

import re
from collections.abc import Iterator, Sequence

from naively.io.table import Chunk, FileTable, RawCells, record_chunk, text_cells

# Labels may stand anywhere in the line. fastText's own scripts write "__label__1 , text".
_LABEL = re.compile(r"(?<!\S)__label__(\S+?)(?:\s*,)?(?:\s+|$)")


class FastText(FileTable):
    """Several labels of a line become one cell, joined by ";"."""

    format, title, heuristic = "fasttext", "fastText", True

    @classmethod
    def recognises(cls, start: str, suffix: str) -> bool:
        """The first line must have a label, since otherwise it is the header of a table."""
        lines = [line.strip() for line in start.lstrip().split("\n", 50)[:50] if line.strip()]
        labelled = [
            bool(_LABEL.search(line)) and not re.match(r"__label__\S*[,;|]\S", line) for line in lines
        ]
        return bool(lines) and labelled[0] and sum(labelled) >= len(lines) / 2

    def open(self) -> None:
        self.typed, self.documents = True, self.hints.text_name
        self.names = [self.documents, self.hints.label_name]
        if any(len(set(_LABEL.findall(line))) > 1 for line in self.text.start(1 << 16).split("\n")):
            self.notes.append('several labels of a line joined by ";"')

    def chunks(self) -> Iterator[Chunk]:
        for run in self.text.lines(self.hints.options.skip_rows or 0):
            yield record_chunk(run, sum(len(text) for _, text in run), self._parse)

    def _parse(self, records: Sequence[tuple[int, str]]) -> RawCells:
        rows = []
        for line, text in records:
            parts = _LABEL.split(text)
            rows.append((line, ["".join(parts[::2]).strip(), ";".join(dict.fromkeys(parts[1::2])) or None]))
        return text_cells(self.names, rows)
