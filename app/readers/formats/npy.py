"""Formats that are a header and then plain numbers: NumPy's .npy and .npz, and IDX."""

import io
import struct
from functools import lru_cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from zipfile import ZipFile

import numpy as np

from tensormachines.app.readers.formats.format import CHUNK_BYTES, File
from tensormachines.app.readers.formats.named_arrays import Stored, named_samples
from tensormachines.app.readers.formats.zips import open_zip
from tensormachines.app.readers.guards import Allowance, array_bytes, blaming
from tensormachines.app.readers.options import Limits
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

if TYPE_CHECKING:
    from tensormachines.app.readers.contents import Contents

_LONGEST_HEADER = 10_000  # as in numpy
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


class _Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]

    def view(self, buffer: bytes | Array, offset: int = 0) -> Array:
        order: Any = "F" if self.fortran_order else "C"
        return np.ndarray(self.shape, self.dtype, buffer, offset, order=order)


def _header_end(start: bytes) -> int:
    width = 2 if start[6:7] == b"\x01" else 4
    return min(8 + width + int.from_bytes(start[8 : 8 + width], "little"), _LONGEST_HEADER)


@lru_cache(maxsize=256)
def _parse_header(header: bytes) -> _Header:
    """Cached, since a client sends the same header again and again, and numpy parses it slowly."""
    stream = io.BytesIO(header)
    if np.lib.format.read_magic(stream) == (1, 0):
        parsed = _Header(*np.lib.format.read_array_header_1_0(stream))
    else:
        parsed = _Header(*np.lib.format.read_array_header_2_0(stream))
    if min(parsed.shape, default=0) < 0:
        raise ValueError("its shape is negative")
    return parsed


def _plain_header(name: str, header: bytes) -> _Header:
    parsed = _parse_header(header)
    if parsed.dtype.hasobject:
        raise DataError(
            f"{name} is an object array, which is never unpickled: save it as numbers or text, "
            "with astype(float) or astype(str)."
        )
    return parsed


def view_npy(name: str, content: bytes, limits: Limits) -> Array:
    """The array over the bytes themselves, without a copy."""
    try:
        end = _header_end(content)
        header = _plain_header(name, content[:end])
        _check_whole(name, header, len(content) - end, limits)
        return header.view(content, end)
    except Exception:
        with blaming(name):  # entered late: it would be a third of this function's time
            raise


def _check_whole(name: str, header: _Header, present: int | None, limits: Limits) -> int:
    size = array_bytes(name, header.shape, header.dtype.itemsize, limits)
    if present is not None and present < size:
        raise DataError(
            f"{name} is cut short: it has {present:,} of {size:,} bytes; send it again."
        )
    return size


def _npy_header(name: str, stream: IO[bytes]) -> _Header:
    start = stream.read(12)
    return _plain_header(name, start + stream.read(max(0, _header_end(start) - 12)))


def read_npy(file: File, contents: "Contents") -> None:
    contents.add_array(file, _npy_values(file.path, file.stream, file.size, contents.allowance))


def _npy_values(name: str, stream: IO[bytes], size: int | None, allowance: Allowance) -> Array:
    return _read_values(name, _npy_header(name, stream), stream, size, allowance)


def read_idx(file: File, contents: "Contents") -> None:
    stream = file.stream
    _, _, code, axes = stream.read(4)
    shape = struct.unpack(f">{axes}I", stream.read(4 * axes))
    header = _Header(shape, False, np.dtype(_IDX_TYPES[code]))
    contents.add_array(file, _read_values(file.path, header, stream, file.size, contents.allowance))


def _read_values(
    name: str, header: _Header, stream: IO[bytes], file_size: int | None, allowance: Allowance
) -> Array:
    present = None if file_size is None else file_size - stream.tell()
    size = _check_whole(name, header, present, allowance.limits)
    allowance.keep(name, size)
    buffer, filled = np.empty(size, np.uint8), 0
    while chunk := stream.read(min(CHUNK_BYTES, size - filled)):
        buffer[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    _check_whole(name, header, filled, allowance.limits)
    if stream.read(1):
        raise DataError(f"{name} goes on after its array: save one array a file, or use .npz.")
    return header.view(buffer)


def read_npz(file: File, contents: "Contents") -> None:
    name, allowance = file.path, contents.allowance
    with open_zip(name, file.random_access(allowance), allowance) as archive:
        arrays = _npz_arrays(name, archive, allowance)
        contents.samples += named_samples(name, arrays, contents.options, archive=file.archive)


def _npz_arrays(name: str, archive: ZipFile, allowance: Allowance) -> dict[str, Stored]:
    def stored(member: str) -> Stored:
        title = f"`{member.removesuffix('.npy')}` in {name}"

        def load() -> Array:
            with archive.open(member) as stream:
                return _npy_values(title, stream, archive.getinfo(member).file_size, allowance)

        with archive.open(member) as stream:
            header = _npy_header(title, stream)
        return Stored(header.shape, header.dtype.kind not in "US", load)

    members = [member for member in archive.namelist() if member.endswith(".npy")]
    return {member.removesuffix(".npy"): stored(member) for member in members}
