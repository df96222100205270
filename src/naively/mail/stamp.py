"""Copy a message with the verdict header added. This works on bytes and never parses MIME."""

import errno
import os
import re
from collections.abc import Callable
from typing import BinaryIO

from naively.mail.mime import READ_BYTES

HEADER = b"X-Naively"
_VERDICT = re.compile(re.escape(HEADER) + rb"[ \t]*:", re.IGNORECASE)
_FOLDED = (b" ", b"\t")


def stamp(source: BinaryIO, sink: BinaryIO, verdict_of: Callable[[bytes], str]) -> None:
    """`verdict_of` is given the beginning of the message, and must not raise."""
    first = source.readline()
    envelope = b""
    if first.startswith(b"From ") and first.endswith(b"\n"):
        envelope, first = first, source.readline()
    ending = b"\r\n" if first.endswith(b"\r\n") else b"\n"
    lines = _header_lines(first, source, ending)
    body = source.read(READ_BYTES)
    verdict = verdict_of(b"".join([envelope, *lines, body]))
    # A stray folded line must not come after the verdict, of which it would be a part.
    place = 0
    while place < len(lines) and lines[place].startswith(_FOLDED) and lines[place].endswith(b"\n"):
        place += 1
    lines.insert(place, HEADER + b": " + verdict.encode() + ending)
    write_whole(sink, b"".join([envelope, *lines, body]))
    while rest := source.read(READ_BYTES):
        write_whole(sink, rest)
    sink.flush()


def write_whole(sink: BinaryIO, data: bytes) -> None:
    """An unbuffered stream may take only a part, and raises its error at the next write."""
    rest = memoryview(data)
    while rest:
        if not (written := sink.write(rest)):
            raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
        rest = rest[written:]


def _header_lines(line: bytes, source: BinaryIO, ending: bytes) -> list[bytes]:
    """Up to and with the empty line, but for earlier verdicts.

    Where lines end in LF alone, a line of CR LF does not end the header for procmail, so not here either.
    """
    lines, forged = [], False
    while line:
        forged = bool(_VERDICT.match(line)) or (forged and line.startswith(_FOLDED))
        if not forged:
            lines.append(line)
        if line in (b"\n", ending):
            break
        line = source.readline()
    return lines
