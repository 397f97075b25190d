"""Arrays and pictures as bytes, and where those bytes lie in a file."""

import json
import os
import threading
import zlib
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tensormachines.app.errors import DamagedError
from tensormachines.core.samples import Array

# A blob up to this size is held as bytes, which spares a read for each of thousands of embeddings.
INLINE_BYTES = 4096
_ALIGNMENT = 16
_LENGTH_BYTES = 4
LONGEST_PICTURE_HEADER = 128


def damaged_samples(path: Path) -> DamagedError:
    return DamagedError(
        f"The sample file {path.parent.name}/{path.name} is damaged or missing: restore it from a "
        "backup, or train the model afresh."
    )


class Extent(NamedTuple):
    """A run of bytes in a file, with its CRC-32."""

    path: Path
    offset: int
    length: int
    checksum: int


Blob = bytes | Extent


def read_blob(blob: Blob, *, verified: bool = True) -> bytes:
    if isinstance(blob, bytes):
        return blob
    try:
        with blob.path.open("rb") as file:
            file.seek(blob.offset)
            content = file.read(blob.length)
    except FileNotFoundError:
        raise damaged_samples(blob.path) from None
    if verified and zlib.crc32(content) != blob.checksum:
        raise damaged_samples(blob.path)
    return content


def blob_size(blob: Blob | None) -> int:
    return blob.length if isinstance(blob, Extent) else len(blob or b"")


class Spool:
    """Keeps large blobs out of memory until it is known which of them are to be stored."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._file: BinaryIO | None = None

    def keep(self, content: bytes) -> Blob:
        if len(content) <= INLINE_BYTES:
            return content
        checksum = zlib.crc32(content)
        with self._lock:
            if self._file is None:
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
                self._file = os.fdopen(os.open(self._path, flags, 0o600), "wb")
            offset = self._file.tell()
            self._file.write(content)
            self._file.flush()
        return Extent(self._path, offset, len(content), checksum)

    def close(self) -> None:
        if self._file:
            self._path.unlink(missing_ok=True)
            self._file.close()


def encode_arrays(arrays: Sequence[Array]) -> bytes:
    """The length of a header, the header (JSON: each type and shape), then the values, aligned."""
    header = json.dumps([(array.dtype.str, array.shape) for array in arrays]).encode()
    header += b" " * (-(_LENGTH_BYTES + len(header)) % _ALIGNMENT)
    pieces = [len(header).to_bytes(_LENGTH_BYTES, "little"), header]
    for array in arrays:
        pieces += [array.tobytes(), bytes(-array.nbytes % _ALIGNMENT)]
    return b"".join(pieces)


def decode_arrays(content: bytes | bytearray) -> tuple[Array, ...]:
    """Views of the content."""
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    layout = _layout(bytes(content[_LENGTH_BYTES:end]))
    return tuple(np.ndarray(shape, dtype, content, end + start) for dtype, shape, start in layout)


@lru_cache(maxsize=16)
def _layout(header: bytes) -> list[tuple[np.dtype[np.generic], tuple[int, ...], int]]:
    layout, start = [], 0
    for name, shape in json.loads(header):
        layout.append((dtype := np.dtype(name), tuple(shape), start))
        start += -(-prod(shape) * dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
    return layout


def compress(content: bytes) -> bytes:
    import zstandard

    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(content)


def decompress(content: bytes) -> bytes:
    import zstandard

    try:
        return zstandard.decompress(content)
    except zstandard.ZstdError as error:
        raise DamagedError("The store's database is damaged: restore a backup.") from error


def encode_picture(levels: Array) -> bytes:
    """Without loss, and about as small as a PNG file in a tenth of the time.

    Each row of bytes is stored as its difference from the row above.
    """
    rows = np.ascontiguousarray(levels).reshape(len(levels), -1).view(np.uint8)
    differences = rows.copy()
    differences[1:] -= rows[:-1]
    return compress(encode_arrays([differences.view(levels.dtype).reshape(levels.shape)]))


def decode_picture(content: bytes) -> Array:
    encoded = bytearray(decompress(content))
    if int.from_bytes(encoded[:_LENGTH_BYTES], "little") > LONGEST_PICTURE_HEADER:
        raise ValueError("a picture has too long a header")  # it came in an export
    [levels] = decode_arrays(encoded)
    rows = levels.reshape(len(levels), -1).view(np.uint8)
    for index in range(1, len(rows)):  # three times as fast as `accumulate` down the columns
        rows[index] += rows[index - 1]
    return levels
