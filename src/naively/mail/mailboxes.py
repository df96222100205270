"""Find the messages in a file, an mbox, a Maildir or a folder, compressed or not, one at a time."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import NamedTuple

from naively.errors import DataError, printable, warn
from naively.io.inputs import Input
from naively.mail.mime import READ_BYTES

STANDARD_INPUT = "-"
_MBOX_START = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]*(?=From (?![ \t]*:))")
# Not every writer quotes "From " in a body, so an envelope line must look like one and lead a header.
# After a blank line any time of day will do. Thunderbird writes a bare "From " or "From - DATE", and
# may leave the blank line out.
_ENVELOPE = re.compile(
    rb"""\nFrom[ ] (?:
        (?: (?<=\n\nFrom[ ]) | (?<=\n\r\nFrom[ ]) ) \S{0,500} [ ] .{0,100} \b \d{1,2}:\d\d .{0,200}
        | \S{1,500} [ ]{1,9} \w{3},? [ ] \w{1,3} [ ]{1,2} \w{1,3} [ ] (?:\d{4}[ ])? \d\d:\d\d .{0,200}
        | -? [ \r]{0,9}
    ) \n (?= [!-9;-~]{1,200} [ \t]{0,9} : )""",
    re.VERBOSE,
)
_LONGEST_ENVELOPE = 2048
_MOZILLA_STATUS = re.compile(rb"\nX-Mozilla-Status: ([0-9A-Fa-f]{4})\r?\n")
_EXPUNGED = 0x0008
_THUNDERBIRD_FILES = (".msf", "msgFilterRules.dat", "popstate.dat", "filterlog.html")


class Mail(NamedTuple):
    source: str
    """The path, and after a colon the message's number if the file holds several."""
    raw: bytes
    """As much of its beginning as is ever read."""


def messages_in(path: str, on_error: Callable[[Exception], None]) -> Iterator[Mail]:
    """A file that is not mail is an error if `path` names it, and is passed over in a folder."""
    is_folder = path != STANDARD_INPUT and os.path.isdir(path)
    for name in _files(path, on_error) if is_folder else [path]:
        try:
            yield from _in_file(name)
        except _NotMailError as error:
            if is_folder:
                warn(f"{printable(name)} is not mail, and is passed over.")
            else:
                on_error(error)
        except DataError as error:
            on_error(error)


def has_headers(raw: bytes) -> bool:
    """Whether any line before the first blank one is a header field."""
    head = re.split(rb"\n\r?\n", raw.removeprefix(codecs.BOM_UTF8).lstrip(), maxsplit=1)[0]
    return raw.startswith(b"From ") or re.search(rb"(?m)^[A-Za-z][\w-]*[ \t]*:", head) is not None


class _NotMailError(DataError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{printable(name)} is not mail. If it is an archive, unpack it first.")


def _is_maildir(folder: str) -> bool:
    """Any two of its three folders will do, since copies often lose those that were empty."""
    return sum(os.path.isdir(os.path.join(folder, part)) for part in ("cur", "new", "tmp")) > 1


def _is_in_maildir(path: str) -> bool:
    folder, part = os.path.split(os.path.dirname(os.path.abspath(path)))
    return path != STANDARD_INPUT and part in ("cur", "new") and _is_maildir(folder)


def _files(folder: str, on_error: Callable[[OSError], None]) -> Iterator[str]:
    """Hidden names and indexes are passed over. So are a Maildir's unfinished deliveries and subfolders."""
    for parent, folders, files in os.walk(folder, onerror=on_error):
        if _is_maildir(parent):
            folders[:], files = [name for name in folders if name in ("cur", "new")], []
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        names = (name for name in files if not name.startswith(".") and not name.endswith(_THUNDERBIRD_FILES))
        yield from filter(os.path.isfile, (os.path.join(parent, name) for name in sorted(names)))


def _in_file(name: str) -> Iterator[Mail]:
    with ExitStack() as cleanup:
        try:
            source = Input(name, cleanup, spool=False)
        except DataError as error:
            # Opening fails either for the system's reasons, or for a zip archive of several files.
            raise error if isinstance(error.__cause__, OSError) else _NotMailError(name) from None
        chunks = source.chunks()
        first = next(chunks, b"")
        if b"\0" in first[:1024] and not re.match(rb"From |[\w-]+ ?:", first):
            raise _NotMailError(name)
        if (start := _MBOX_START.match(first)) and not _is_in_maildir(name):
            yield from _numbered(name, _split_mbox(chain([first[start.end() :]], chunks)))
            return
        if first.strip():
            yield Mail(name, first[:READ_BYTES])
        # A delivery agent takes a pipe that is closed early for a failure.
        for _ in chunks if name == STANDARD_INPUT else ():
            pass


def _split_mbox(chunks: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Each message, and whether it is the last."""
    message, unsearched = b"", b""
    for chunk in chain(chunks, [b""]):
        data, start = unsearched + chunk, 0
        for envelope in _ENVELOPE.finditer(data):
            yield (message + data[start : envelope.start() + 1])[:READ_BYTES], False
            message, start = b"", envelope.start() + 1
        # An envelope line may lie across two chunks.
        stop = max(start, len(data) - _LONGEST_ENVELOPE) if chunk else len(data)
        message, unsearched = (message + data[start:stop])[:READ_BYTES], data[stop:]
    yield message, True


def _numbered(name: str, messages: Iterator[tuple[bytes, bool]]) -> Iterator[Mail]:
    for number, (raw, last) in enumerate(messages, 1):
        # Thunderbird only marks a message that was deleted or moved, until the folder is compacted.
        # On standard input the mark may be the sender's.
        status = _MOZILLA_STATUS.search(raw, 0, 1024) if name != STANDARD_INPUT else None
        if last and number == 1:
            yield Mail(name, raw)
        elif status is None or not int(status[1], 16) & _EXPUNGED:
            yield Mail(f"{name}:{number}", raw)
