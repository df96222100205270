"""A record as a zip of one JSON document and `.npy` arrays. It holds data only, and never a pickle."""

import json
import math
import os
import zipfile
from typing import IO, Any

import numpy as np

from naively.arrays import Array
from naively.stats.records import DamagedError, Record, require

DOCUMENT = "model.json"
ARRAY, PLAIN = "$array", "$dict"
# Deflate cannot pack more than about 1,000 to 1, and tables of zeros come near that. So large
# arrays are stored as they are, and a file that claims to hold far more than its size is refused.
COMPRESSED_BYTES = 32 << 20
FREE_INFLATION = 64 << 20
MOST_INFLATION = 20
LARGEST_COMPRESSED_ARRAY = 1 << 16


def write_archive(record: Record, file: IO[bytes]) -> None:
    arrays: list[Array] = []
    document = json.dumps(_without_arrays(record, arrays), allow_nan=False, separators=(",", ":")).encode()
    contents: dict[str, bytes | Array] = {DOCUMENT: document}
    contents.update({f"{number}.npy": array for number, array in enumerate(arrays)})
    budget = COMPRESSED_BYTES
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in contents.items():
            # A fixed date, so that equal models are equal files.
            entry = zipfile.ZipInfo(name, (2000, 1, 1, 0, 0, 0))
            size = len(content) if isinstance(content, bytes) else content.nbytes
            if size <= min(budget, LARGEST_COMPRESSED_ARRAY):
                entry.compress_type, budget = zipfile.ZIP_DEFLATED, budget - size
            with archive.open(entry, "w", force_zip64=size > 1 << 30) as member:
                if isinstance(content, bytes):
                    member.write(content)
                else:
                    little = np.asarray(content, content.dtype.newbyteorder("<"), order="C")
                    np.lib.format.write_array(member, little, (1, 0), allow_pickle=False)


def _without_arrays(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {ARRAY: f"{len(arrays) - 1}.npy"}
    if isinstance(value, dict):
        plain = {key: _without_arrays(part, arrays) for key, part in value.items()}
        # Users' labels are keys of some dicts, and may be anything.
        return {PLAIN: plain} if len(plain) == 1 and plain.keys() & {ARRAY, PLAIN} else plain
    if isinstance(value, list | tuple):
        return [part if isinstance(part, str) else _without_arrays(part, arrays) for part in value]
    return value.item() if isinstance(value, np.generic) else value


class Archive:
    """An open model file whose `document` is read, and whose arrays are not yet."""

    def __init__(self, file: IO[bytes]) -> None:
        size = file.seek(0, os.SEEK_END)
        self._zip = zipfile.ZipFile(file)
        entries = self._zip.infolist()
        if sum(entry.file_size for entry in entries) > FREE_INFLATION + MOST_INFLATION * size:
            raise DamagedError("it would inflate to far more than its size")
        plain = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        require(all(entry.compress_type in plain for entry in entries), "it is compressed in an unknown way")
        self._unread = set(self._zip.namelist())
        self.document: Any = None
        if DOCUMENT in self._unread:
            with self._zip.open(DOCUMENT) as member:
                self.document = json.loads(member.read(self._zip.getinfo(DOCUMENT).file_size))

    def with_arrays(self, value: Any) -> Any:
        if isinstance(value, list):
            return [part if isinstance(part, str) else self.with_arrays(part) for part in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {ARRAY}:
            return self._array(value[ARRAY])
        plain = value[PLAIN] if value.keys() == {PLAIN} else value
        return {key: self.with_arrays(part) for key, part in plain.items()}

    def _array(self, name: str) -> Array:
        require(name in self._unread, "an array is absent, or named twice")
        self._unread.remove(name)
        with self._zip.open(name) as member:
            require(np.lib.format.read_magic(member) == (1, 0), "an array is in an unknown form")
            shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
            require(dtype.kind in "biuf" and not fortran, "an array holds other things than numbers")
            size = self._zip.getinfo(name).file_size - member.tell()
            require(
                min(shape, default=0) >= 0 and math.prod(shape) * dtype.itemsize == size,
                "an array is cut off",
            )
            buffer = np.empty(size, np.uint8)
            for start in range(0, size, 1 << 20):
                block = buffer[start : start + (1 << 20)]
                block[:] = np.frombuffer(member.read(len(block)), np.uint8)
        array: Array = buffer.view(dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
        return array
