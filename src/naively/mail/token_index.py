"""A sorted copy of a filter's counts in its file, from which delivery scores without loading the model.

Each column has one line a token, `TOKEN<TAB>HAM SPAM`. No token holds a tab or a line break.
"""

import json
import os
import zipfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from naively.mail.mime import RULES_VERSION
from naively.mail.score import CountsOf, Pair, SpamScorer
from naively.version import __version__

_MOST_INFLATION = 100


def index_of(tokens: Iterable[bytes], counts: Iterable[Sequence[int]]) -> bytes:
    lines = (b"%b\t%d %d" % (token, ham, spam) for token, (ham, spam) in zip(tokens, counts, strict=True))
    return b"\n".join(sorted(lines))


def indexed_scorer(path: str) -> SpamScorer | None:
    """None unless this release wrote the file and its index is sound. Loading the model then says why."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MOST_INFLATION * os.path.getsize(path):
            return None
        document = json.loads(archive.read("model.json"))
        record = document["model"]["attachments"]["mail"]
        if document["written_by"] == __version__ and record["rules"] <= RULES_VERSION:
            index = record["index"]
            counts = [_searching(archive.read(column["$array"])) for column in index["columns"]]
            return SpamScorer(record["rules"], index["messages"], counts, index["centres"])
    return None


def _searching(npy: bytes) -> CountsOf:
    lines = npy[10 + int.from_bytes(npy[8:10], "little") :].split(b"\n")

    def counts_of(tokens: list[str]) -> Iterator[Pair]:
        for token in tokens:
            start = token.encode() + b"\t"
            line = lines[bisect_left(lines, start, hi=len(lines) - 1)]
            if line.startswith(start):
                yield tuple(map(int, line[len(start) :].split()))

    return counts_of
