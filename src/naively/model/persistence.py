"""Save and open model files. docs/model-file.md describes the format."""

import io
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TypeAlias

from naively.errors import ModelError, NaivelyError, SettingError, printable, quoted
from naively.files import PathLike, replacing
from naively.model.archive import Archive, write_archive
from naively.model.model import Model
from naively.model.record import from_record, to_record
from naively.stats.records import value_in
from naively.version import __version__

PathOrFile: TypeAlias = PathLike | BinaryIO

_NAMES = (str, bytes, os.PathLike)
FORMAT_NAME = "naively"
FORMAT = 2
_FAULTS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, tokenize.TokenError, SyntaxError),
    *(LookupError, TypeError, ValueError, AttributeError, OverflowError),
)


def save_model(model: Model, path: PathOrFile) -> None:
    """Write a named file whole, or leave what was there. An open file is written from where it stands."""
    with model.lock, replacing(path) if isinstance(path, _NAMES) else _buffered(path) as file:
        header = {"format": FORMAT_NAME, "version": FORMAT, "written_by": __version__}
        write_archive(header | {"model": to_record(model)}, file)


def load_model(path: PathOrFile, tags: bool = False) -> Model:
    """A model of tags is refused, unless the caller can work with `tags`."""
    name = printable(os.fsdecode(path)) if isinstance(path, _NAMES) else "The file"
    model = _read_model(path, name)
    if model.settings.multi_label and not tags:
        raise ModelError(
            f"{name} gives a row several tags, and this needs a model of one class a row.\n"
            "Use predict, explain, evaluate, show or report, or train one tag as a model of its own."
        )
    return model


def _read_model(path: PathOrFile, name: str) -> Model:
    foreign = ModelError(
        f"{name} is not a naively model. Give the file that `naively train -o` or save() wrote."
    )
    # A zip is read from its end, which a stream cannot do.
    with open(path, "rb") if isinstance(path, _NAMES) else io.BytesIO(_binary(path, "read").read()) as file:
        if file.read(4) != b"PK\x03\x04":
            raise foreign
        with _as_damage(name):
            archive = Archive(file)
        header = archive.document
        if not isinstance(header, dict) or header.get("format") != FORMAT_NAME:
            raise foreign
        with _as_damage(name):
            version = value_in(header, "version", int)
        if version > FORMAT:
            raise ModelError(
                f"{name} is in format {version}, written by naively {quoted(header.get('written_by'))}; this is "
                f"naively {__version__}, which reads formats up to {FORMAT}.\nUpgrade naively."
            )
        with _as_damage(name):
            return from_record(archive.with_arrays(header["model"]))


@contextmanager
def _buffered(file: BinaryIO) -> Iterator[BinaryIO]:
    """A zip's writer seeks backward, which a stream such as gzip's claims it can do and then refuses."""
    target, buffer = _binary(file, "write"), io.BytesIO()
    yield buffer
    rest = buffer.getbuffer()
    # An unbuffered file may take only a part.
    while rest:
        rest = rest[target.write(rest) or len(rest) :]


def _binary(file: BinaryIO, method: str) -> BinaryIO:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise SettingError(
            f'A model\'s file cannot be a {type(file).__name__}. Pass a path, or a file opened with "{method[0]}b".'
        )
    return file


@contextmanager
def _as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        if isinstance(error, NaivelyError):
            fault = str(error).partition("\n")[0].rstrip(".")
        else:
            fault = f"{type(error).__name__}: {printable(str(error))[:100]}"
        raise ModelError(
            f"{name} is damaged ({fault}).\nRestore it from a copy, or train it again."
        ) from error


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait for, and hold, the right to change a model file. Readers need no lock.

    The lock is the operating system's, on a file beside the model, so it ends with its process.
    """
    from filelock import FileLock

    target = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(target)):
        raise ModelError(f"The folder of {printable(os.fspath(path))} does not exist. Create it first.")
    if os.path.exists(target) and not os.path.isfile(target):
        yield
        return
    folder, name = os.path.split(target)
    with FileLock(os.path.join(folder, f".{name}.lock")):
        yield


@contextmanager
def changing(path: PathLike, tags: bool = False) -> Iterator[Model]:
    """Load a model, and save it if the block ends well. Other writers wait until then."""
    # A mistyped name should fail before it gets a lock file.
    os.stat(path)
    with locked(path):
        model = load_model(path, tags)
        model.check_unsealed()
        yield model
        save_model(model, path)
