"""Bytes to text: detect the encoding, and stream a file as UTF-8 with line feeds as line ends."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from typing import Protocol

import charset_normalizer

from naively.errors import DataError
from naively.io import limits
from naively.kernels.delimited import survey

WINDOWS = "cp1252"
NOT_UNICODE = "not UTF-8, so taken as Windows-1252 (--encoding)"

# Python's cp1252 refuses five bytes that Windows passes through, as Latin-1 does.
_WESTERN = [WINDOWS, "latin_1"]
_WINDOWS_1252 = "".join(bytes([byte]).decode(WINDOWS, "ignore") or chr(byte) for byte in range(256))
# Twice the rows of a spreadsheet, all of which an export may write as blank cells.
_MOST_BLANK_LINES = 2_000_000
_BLANKS = b' \t\n,;|"'


def detect_encoding(data: bytes) -> str:
    """The codec for these bytes: a form of Unicode if they are valid in it, or else `WINDOWS`.

    The candidates are few because, given every code page, detectors misread short Western text.

    >>> [detect_encoding("Zürich".encode(codec)) for codec in ("utf-8", "utf-16", "cp1252")]
    ['utf_8', 'utf_16', 'cp1252']
    """
    # Almost any bytes are valid as UTF-16 without a byte-order mark, but real text in it has zero bytes.
    unmarked = ["utf_16_le", "utf_16_be"] if b"\0" in data else []
    matches = charset_normalizer.from_bytes(
        data,
        cp_isolation=["utf_8", "utf_16", "utf_32", *unmarked, *_WESTERN],
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    ranked = [match.encoding for match in matches]
    # The ranking prefers Windows-1252 for short text that is rich in symbols, even if it is valid UTF-8.
    encoding = min(ranked, key=lambda name: name in _WESTERN and "utf_8" in ranked)
    return WINDOWS if encoding in _WESTERN else encoding


def decode_document(data: bytes, encoding: str | None, name: str, notes: list[str] | None = None) -> str:
    """One whole file as text. `notes` gets `NOT_UNICODE`, once, if the encoding had to be assumed."""
    codec = encoding or detect_encoding(data)
    if encoding is None and codec == WINDOWS:
        if notes is not None and NOT_UNICODE not in notes:
            notes.append(NOT_UNICODE)
        return _from_windows(data)
    try:
        return data.decode(codec).removeprefix("\ufeff")
    except UnicodeError:
        raise DataError(f"{name} is not {codec.upper()}.\nCheck --encoding, or leave it out.") from None


def _from_windows(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", _WINDOWS_1252)[0]


def _is_nearly_blank(piece: bytes, lines: int) -> bool:
    """Whether most lines hold only spaces and separators. A sparse sample clears other text cheaply."""
    return all(step * len(piece[::step].translate(None, _BLANKS)) < lines / 4 for step in (997, 1))


class ByteSource(Protocol):
    """What `DecodedText` needs of an `Input`."""

    @property
    def name(self) -> str: ...

    def peek(self, size: int) -> bytes: ...

    def chunks(self) -> Iterator[bytes]: ...


class DecodedText:
    """An input read as text.

    UTF-16 and UTF-32 show in the first lines. UTF-8 and Windows-1252 differ only beyond ASCII, so the
    first line that goes beyond it decides between them, however late it comes.
    """

    def __init__(self, source: ByteSource, encoding: str | None, notes: list[str]) -> None:
        self.source, self._notes, self._windows = source, notes, False
        self._encoding = codecs.lookup(encoding).name if encoding else None
        if encoding is None:
            start = source.peek(4096)
            # The multiple of four that is nearest to a line feed cuts no wide character in two.
            found = codecs.lookup(detect_encoding(start[: (start.rfind(b"\n") + 2) // 4 * 4] or start)).name
            if found not in ("utf-8", WINDOWS):
                self._encoding = found
                notes.append(f"{found.upper()} (--encoding)")

    def head(self, size: int) -> tuple[str, bool]:
        """The whole lines within the first `size` bytes, at least one, and whether that is all of them."""
        while True:
            data = self.source.peek(size)
            whole = len(data) < size
            text = b"".join(self._pieces([data], whole)).decode()
            if whole or text:
                return text, whole
            size = min(4 * size, size + limits.RECORD_BYTES)

    def start(self, size: int) -> str:
        """Roughly the first `size` bytes, good enough to tell the format by."""
        text = self.source.peek(size).decode(self._encoding or "utf-8", "replace")
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def pieces(self, skip: int = 0) -> Iterator[bytes]:
        """All the text after the first `skip` lines, as runs of whole lines in UTF-8."""
        for piece in self._pieces(self.source.chunks(), whole=True):
            if skip:
                parts = piece.split(b"\n", skip)
                piece, skip = parts[-1], skip - len(parts) + 1
            if piece:
                yield piece

    def lines(self, skip: int = 0) -> Iterator[list[tuple[int, str]]]:
        """Runs of the lines that are not blank, stripped, each with its number."""
        first = skip + 1
        for piece in self.pieces(skip):
            lines = piece.decode().split("\n")
            yield [(number, line) for number, line in enumerate(map(str.strip, lines), first) if line]
            first += len(lines) - 1

    def fragments(self) -> Iterator[str]:
        """The text in pieces that need not end with a line, for JSON, where a line can be the whole file."""
        for piece in self._pieces(self.source.chunks(), whole=True, ends=b"\n}],"):
            yield piece.decode()

    def _pieces(self, chunks: Iterable[bytes], whole: bool, ends: bytes = b"\n") -> Iterator[bytes]:
        rest, line, blank_lines = b"", 1, 0
        for chunk in self._transcoded(chunks, whole):
            # A carriage return at the very end may be half of a pair.
            end = max(map(chunk.rfind, ends)) + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if not end:
                rest += chunk
                if len(rest) > limits.RECORD_BYTES:
                    raise limits.record_too_long(f"{self.source.name}, line {line:,}")
                continue
            piece = rest + memoryview(chunk)[:end] if rest or end < len(chunk) else chunk
            lines, plain = survey(piece)
            if not plain:
                lines, _ = survey(piece := self._tidied(piece, line))
            blank_lines += lines if _is_nearly_blank(piece, lines) else 0
            if blank_lines > _MOST_BLANK_LINES:
                raise DataError(
                    f"{self.source.name} has over {_MOST_BLANK_LINES:,} blank lines.\n"
                    "Remove them, or check the export that made the file."
                )
            rest, line = chunk[end:], line + lines
            yield piece
        # DOS programs end a file with Ctrl-Z.
        if whole and (rest := rest.removesuffix(b"\x1a")):
            yield self._tidied(rest + b"\n", line)

    def _transcoded(self, chunks: Iterable[bytes], whole: bool) -> Iterator[bytes]:
        if self._encoding in (None, "utf-8"):
            yield from chunks
            return
        decoder, line = codecs.getincrementaldecoder(str(self._encoding))(), 1
        try:
            for chunk in chunks:
                text = decoder.decode(chunk)
                line += text.count("\n")
                yield text.encode()
            yield decoder.decode(b"", whole).encode()
        except UnicodeError as error:
            raise self._undecodable(error, line) from None

    def _tidied(self, piece: bytes, line: int) -> bytes:
        """Valid UTF-8, with line feeds and without a byte-order mark."""
        if b"\r" in piece:
            # Python's csv module doubles the carriage return on Windows unless it is told not to.
            piece = piece.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if piece.isascii():
            return piece
        if self._encoding is None:
            first = re.search(rb"[\x80-\xff].*", piece)
            assert first is not None
            self._encoding, self._windows = "utf-8", detect_encoding(first[0]) == WINDOWS
            self._notes += [NOT_UNICODE] * self._windows
        piece = piece.removeprefix(codecs.BOM_UTF8) if line == 1 else piece
        if self._windows:
            return _from_windows(piece).encode()
        try:
            piece.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(error, line) from None
        return piece

    def _undecodable(self, error: UnicodeError, line: int) -> DataError:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        return DataError(
            f"{self.source.name}, line {line:,}: these bytes are not {(self._encoding or 'utf-8').upper()}.\n"
            "Save the file in one encoding throughout, or name its encoding with --encoding."
        )
