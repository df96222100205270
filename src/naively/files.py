"""Atomic writes: save a file so that a crash, Ctrl-C or a full disk leaves the old one whole."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

SECONDS_BETWEEN_TRIES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 1.0, 2.0)


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a temporary file that takes the name `path` only once the block has ended well."""
    if os.path.exists(path) and not os.path.isfile(path):
        # A device or a pipe must be written to, not replaced.
        with open(path, "wb") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    temporary = os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            _copy_permissions(target, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            error.filename = os.fspath(path)
        raise


def _copy_permissions(target: str, descriptor: int) -> None:
    """Give the new file the old one's group, owner and mode, as far as this user may."""
    if not (hasattr(os, "fchown") and os.path.exists(target)):
        return
    old = os.stat(target)
    # Only root may give a file away, but any member may set its group.
    for owner, group in (-1, old.st_gid), (old.st_uid, -1):
        with suppress(OSError):
            os.fchown(descriptor, owner, group)
    with suppress(OSError):
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode))


def _replace(temporary: str, target: str) -> None:
    """Windows and its file shares refuse while a reader has the target open, so wait for the reader."""
    for seconds in SECONDS_BETWEEN_TRIES:
        with suppress(PermissionError):
            return os.replace(temporary, target)
        time.sleep(seconds)
    try:
        return os.replace(temporary, target)
    except PermissionError as error:
        problem = f"{error.strerror}. If another program has the file open, close it and try again"
        raise PermissionError(error.errno, problem, temporary) from None
