"""Find the messages in a file, an mbox, a Maildir or a folder, without holding more than one of them."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from naively.mail.mime import READ_BYTES

STANDARD_INPUT = "-"
FIELD = re.compile(rb"[!-9;-~]+[ \t]*:")
_ENVELOPE = re.compile(rb"From \S* .{0,100}\b[0-9]{1,2}:[0-9]{2}")


class Mail(NamedTuple):
    source: str
    """The path, and after a colon the message's number if the file holds several."""
    raw: bytes
    """As much of its beginning as is ever read."""


def messages_in(path: str, on_error: Callable[[OSError], None]) -> Iterator[Mail]:
    if path == STANDARD_INPUT:
        yield from _in_stream(sys.stdin.buffer, path)
        return
    for name in _files(path, on_error) if os.path.isdir(path) else [path]:
        try:
            with open(name, "rb") as file:
                if _is_in_maildir(name):
                    yield from [Mail(name, raw)] if (raw := file.read(READ_BYTES)) else []
                else:
                    yield from _in_stream(file, name)
        except OSError as error:
            on_error(error)


def _is_maildir(folder: str) -> bool:
    """Any two of its three folders will do, since copies often lose those that were empty."""
    return sum(os.path.isdir(os.path.join(folder, part)) for part in ("cur", "new", "tmp")) > 1


def _is_in_maildir(path: str) -> bool:
    folder, part = os.path.split(os.path.dirname(os.path.abspath(path)))
    return part in ("cur", "new") and _is_maildir(folder)


def _files(folder: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Hidden names are passed over. So are a Maildir's unfinished deliveries, indexes and other mailboxes."""
    for parent, folders, files in os.walk(folder, onerror=on_error):
        if _is_maildir(parent):
            folders[:], files = [name for name in folders if name in ("cur", "new")], []
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (os.path.join(parent, name) for name in sorted(files) if not name.startswith("."))
        yield from filter(os.path.isfile, paths)


def _in_stream(stream: BinaryIO, name: str) -> Iterator[Mail]:
    lines = iter(partial(stream.readline, READ_BYTES), b"")
    message = bytearray(next(lines, b""))
    is_mbox, number = message.startswith(b"From "), 1
    envelope, after_blank = b"", False
    for line in lines if is_mbox else iter(partial(stream.read, READ_BYTES), b""):
        # Not every writer quotes "From " in a body, so a new message must also look like one.
        if envelope and FIELD.match(line):
            yield Mail(f"{name}:{number}", bytes(message))
            message, number = bytearray(), number + 1
        if len(message) < READ_BYTES:
            message += envelope
        envelope = line if is_mbox and after_blank and _ENVELOPE.match(line) else b""
        if not envelope and len(message) < READ_BYTES:
            message += line
        after_blank = line in (b"\n", b"\r\n")
    if message.strip():
        yield Mail(f"{name}:{number}" if number > 1 else name, bytes(message + envelope))


def has_headers(raw: bytes) -> bool:
    """Whether any line before the first blank one is a header field."""
    head = re.split(rb"\n\r?\n", raw.removeprefix(b"\xef\xbb\xbf").lstrip(), maxsplit=1)[0]
    return raw.startswith(b"From ") or re.search(rb"(?m)^[A-Za-z][\w-]*[ \t]*:", head) is not None


def is_binary(raw: bytes) -> bool:
    """Whether a file is something other than mail, such as an archive or a picture."""
    return b"\0" in raw[:1024] and not (raw.startswith(b"From ") or re.match(rb"[\w-]+:", raw))
