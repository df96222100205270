"""The bytes of one file, pipe or standard input, with any compression undone."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, cast

from naively.errors import DataError, printable
from naively.files import PathLike
from naively.io.limits import MEGABYTE

CHUNK_BYTES = 12 * MEGABYTE

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "zip": rb"PK\x03\x04",
}
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip)$")


class _Rejoined:
    """A stream that cannot seek, with the bytes already taken from it put back in front."""

    def __init__(self, taken: bytes, stream: IO[bytes]) -> None:
        self._taken, self._stream = taken, stream

    def read(self, size: int) -> bytes:
        taken, self._taken = self._taken[:size], self._taken[size:]
        return taken + self._stream.read(size - len(taken))


class Input:
    """One source of bytes. A pipe can be read once, unless `spool` has it copied to a temporary file."""

    def __init__(self, path: PathLike, cleanup: ExitStack, spool: bool) -> None:
        self._path, self.cleanup = os.fspath(path), cleanup
        self.name = "standard input" if self._path == "-" else printable(self._path)
        self.suffix = os.path.splitext(_COMPRESSED_SUFFIX.sub("", self._path.lower()))[1]
        self.position = 0
        self._pipe: IO[bytes] | None = None
        self._peeked, self._spent = b"", False
        with self.explained():
            self._prepare(spool)

    def _prepare(self, spool: bool) -> None:
        self.compression: str | None = None
        self.is_folder = self._path != "-" and os.path.isdir(self._path)
        if self._path != "-" and os.path.isfile(self._path):
            with open(self._path, "rb") as file:
                self.compression = _compression(file.read(10))
        elif not self.is_folder:
            with ExitStack() as opened:
                stream = (
                    sys.stdin.buffer if self._path == "-" else opened.enter_context(open(self._path, "rb"))
                )
                self.cleanup.push(opened.pop_all())
            magic = stream.read(10)
            self.compression = _compression(magic)
            stream = cast(IO[bytes], _Rejoined(magic, stream))
            if spool or self.compression == "zip":
                self._path = self._spooled(stream)
            else:
                self._pipe = self._inflated(stream, self.cleanup)
        self._member = self._only_member() if self.compression == "zip" else ""
        self.size = None if self._pipe else os.path.getsize(self._path)

    @property
    def repeatable(self) -> bool:
        return self._pipe is None

    def peek(self, size: int) -> bytes:
        """The first `size` bytes, or all if there are fewer. They are not used up."""
        with self.explained():
            if self._pipe is None:
                with self._opened() as (stream, _):
                    return stream.read(size)
            if len(self._peeked) < size:
                self._peeked += self._pipe.read(size - len(self._peeked))
            return self._peeked[:size]

    def chunks(self) -> Iterator[bytes]:
        """All the bytes from the start, while `position` follows how much of the file lies behind."""
        if self._spent:
            raise DataError(f"{self.name} can be read only once.\nOpen it with passes=2.")
        with self.explained():
            if self._pipe is None:
                with self._opened() as (stream, file):
                    while chunk := stream.read(_to_line_end(file) if stream is file else CHUNK_BYTES):
                        self.position = file.tell()
                        yield chunk
                return
            self._spent = True
            chunk = self._peeked or self._pipe.read(CHUNK_BYTES)
            while chunk:
                self.position += len(chunk)
                yield chunk
                chunk = self._pipe.read(CHUNK_BYTES)

    def seekable_path(self) -> str:
        """The path of the plain bytes, for formats that are read from their end."""
        if self.compression or self._pipe:
            with self.explained(), ExitStack() as opened:
                if self._pipe:
                    stream = cast(IO[bytes], _Rejoined(self._peeked, self._pipe))
                else:
                    stream = opened.enter_context(self._opened())[0]
                self._path = self._spooled(stream)
            self._pipe, self.compression = None, None
        return os.path.abspath(self._path)

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with open(self._path, "rb") as file, ExitStack() as opened:
            yield self._inflated(file, opened), file

    def _spooled(self, stream: IO[bytes]) -> str:
        import tempfile

        path = os.path.join(
            self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="naively-")), "data"
        )
        with open(path, "wb") as file:
            shutil.copyfileobj(stream, file, CHUNK_BYTES)
        return path

    def _inflated(self, stream: IO[bytes], opened: ExitStack) -> IO[bytes]:
        import importlib

        if self.compression is None:
            return stream
        if self.compression == "zip":
            import zipfile

            return opened.enter_context(opened.enter_context(zipfile.ZipFile(stream)).open(self._member))
        zstd = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        module = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma", "zstd": zstd}[self.compression]
        return cast(IO[bytes], opened.enter_context(importlib.import_module(module).open(stream, "rb")))

    def _only_member(self) -> str:
        """The one file in a zip archive. A workbook is a zip too, but is left whole."""
        import zipfile

        with zipfile.ZipFile(self._path) as archive:
            names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            self.compression = None
            return ""
        if names[:2] == ["model.json", "0.npy"]:
            raise DataError(
                f"{self.name} is a naively model, where data is expected.\nUse it as in `naively predict "
                f"{self.name} DATA`, or score it with `naively evaluate DATA --model {self.name}`."
            )
        if len(names) != 1:
            raise DataError(
                f"{self.name} is an archive of {len(names)} files.\nUnpack it and name the one to read."
            )
        self.suffix = os.path.splitext(names[0].lower())[1]
        return names[0]

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (DataError, MemoryError, ImportError):
            raise
        except Exception as error:  # Each decompressor has its own classes, with no common base.
            if isinstance(error, OSError) and error.strerror:
                name = printable(str(error.filename or self.name))
                raise DataError(f"Cannot read {name}: {error.strerror}.\nCheck the path.") from error
            raise damaged(self.name, error) from error


def damaged(name: str, error: BaseException) -> DataError:
    reason = printable(str(error).partition("\n")[0][:200])
    return DataError(f"{name} is damaged or cut short ({reason}).\nDownload or export it again.")


def _to_line_end(file: IO[bytes]) -> int:
    """The size of the next chunk. One that ends with a line need not be copied to be cut there."""
    start = file.tell()
    file.seek(start + CHUNK_BYTES)
    beyond = file.read(CHUNK_BYTES // 1024).find(b"\n") + 1
    file.seek(start)
    return CHUNK_BYTES + beyond


def _compression(magic: bytes) -> str | None:
    return next((name for name, pattern in _COMPRESSIONS.items() if re.match(pattern, magic)), None)
