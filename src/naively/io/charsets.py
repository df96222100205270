"""Text of any encoding and line end, as pieces of UTF-8 that each end in a line feed."""

import codecs
from collections.abc import Iterable, Iterator

from naively.errors import DataError
from naively.io import limits
from naively.io.inputs import Input
from naively.kernels.delimited import count_bytes

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Python's cp1252 refuses five bytes that Windows itself passes through.
_WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))


class DecodedText:
    """An input read as text. Without a mark or an option, the first bytes beyond ASCII decide."""

    def __init__(self, source: Input, encoding: str | None, notes: list[str]) -> None:
        self.source, self._notes = source, notes
        self._encoding = codecs.lookup(encoding).name if encoding else _evident_encoding(source.peek(4096))
        if encoding is None and self._encoding not in (None, "utf-8"):
            notes.append(f"{str(self._encoding).upper()} (--encoding)")
        self._windows = False

    def head(self, size: int) -> tuple[str, bool]:
        """The whole lines within the first `size` bytes, at least one, and whether that is all of them."""
        while True:
            data = self.source.peek(size)
            whole = len(data) < size
            text = b"".join(self._pieces([data], whole)).decode()
            if whole or text:
                return text, whole
            size = min(4 * size, size + limits.RECORD_BYTES)

    def pieces(self, skip: int = 0) -> Iterator[bytes]:
        """All the text after the first `skip` lines."""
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

    def start(self, size: int) -> str:
        """Roughly the first `size` bytes, good enough to tell the format by."""
        text = self.source.peek(size).decode(self._encoding or "utf-8", "replace")
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def fragments(self) -> Iterator[str]:
        """The text in pieces that need not end with a line, for JSON, where a line can be the whole file."""
        for piece in self._pieces(self.source.chunks(), whole=True, ends=b"\n}],"):
            yield piece.decode()

    def _pieces(self, chunks: Iterable[bytes], whole: bool, ends: bytes = b"\n") -> Iterator[bytes]:
        rest, line = b"", 1
        for chunk in self._transcoded(chunks, whole):
            # A carriage return at the very end may be half of a pair.
            end = max(map(chunk.rfind, ends)) + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if not end:
                rest += chunk
                if len(rest) > limits.RECORD_BYTES:
                    raise limits.record_too_long(f"{self.source.name}, line {line:,}")
                continue
            piece = self._tidied(rest + memoryview(chunk)[:end] if rest or end < len(chunk) else chunk, line)
            rest, line = chunk[end:], line + count_bytes(piece, b"\n")
            yield piece
        # DOS programs end a file with Ctrl-Z.
        if whole and (rest := rest.removesuffix(b"\x1a")):
            yield self._tidied(rest + b"\n", line)

    def _tidied(self, piece: bytes, line: int) -> bytes:
        if b"\r" in piece:
            piece = piece.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return self._checked(piece.removeprefix(codecs.BOM_UTF8) if line == 1 else piece, line)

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

    def _checked(self, piece: bytes, line: int) -> bytes:
        if piece.isascii():
            return piece
        if not self._windows:
            try:
                piece.decode()
            except UnicodeDecodeError as error:
                if self._encoding or _mostly_utf8(piece):
                    raise self._undecodable(error, line) from None
                self._windows = True
                self._notes.append("not UTF-8, so taken as Windows-1252 (--encoding)")
            else:
                self._encoding = self._encoding or "utf-8"
                return piece
        return _from_windows(piece).encode()

    def _undecodable(self, error: UnicodeError, line: int) -> DataError:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        return DataError(
            f"{self.source.name}, line {line:,}: these bytes are not {(self._encoding or 'utf-8').upper()}.\n"
            "Save the file in one encoding throughout, or name its encoding with --encoding."
        )


def decode_document(data: bytes, encoding: str | None, name: str) -> str:
    """One whole file as text. Unless an encoding is named, any bytes are taken for something."""
    try:
        text = data.decode(encoding or _evident_encoding(data[:4096]) or "utf-8")
    except UnicodeError:
        if encoding:
            raise DataError(
                f"{name} is not {encoding.upper()}.\nCheck --encoding, or leave it out."
            ) from None
        text = data.decode(errors="replace") if _mostly_utf8(data) else _from_windows(data)
    return text.removeprefix("\ufeff")


def _from_windows(data: bytes) -> str:
    return codecs.charmap_decode(data, "strict", _WINDOWS_1252)[0]


def _evident_encoding(start: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _mostly_utf8(piece: bytes) -> bool:
    """Reading such a piece as Windows-1252 would garble more letters than it mends."""
    text = piece.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd")
