"""The arrays of a MATLAB file of version 4 to 7."""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, TYPE_CHECKING, Any, NoReturn

import numpy as np

from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.named_arrays import Stored, loaded, named_samples
from tensormachines.app.readers.guards import Allowance
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

if TYPE_CHECKING:
    from tensormachines.app.readers.contents import Contents

_HEADER_BYTES = 128
_COMPRESSED = 15


def read_matlab(file: File, contents: "Contents") -> None:
    arrays = _arrays(file.path, file.random_access(contents.allowance), contents.allowance)
    contents.samples += named_samples(
        file.path, arrays, contents.options, matlab=True, archive=file.archive
    )


def _arrays(name: str, stream: IO[bytes], allowance: Allowance) -> dict[str, Stored]:
    from scipy.io import loadmat

    for size in _variable_sizes(stream):
        allowance.keep_array(name, (size,), 1)
    stream.seek(0)
    variables = loadmat(stream, spmatrix=False)
    return {
        key: stored
        for variable, value in variables.items()
        if not variable.startswith("__")
        for key, stored in _flatten(name, variable, value, allowance)
    }


def _variable_sizes(stream: IO[bytes]) -> Iterator[int]:
    """Unpacked bytes, from each variable's tag: scipy's own listing cannot see into cells."""
    end = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    order = {b"IM": "<", b"MI": ">"}.get(stream.read(_HEADER_BYTES)[-2:])
    if order is None:  # version 4, which is never compressed
        yield end
        return
    while tag := stream.read(8):
        kind, size = struct.unpack(f"{order}II", tag)
        following = stream.tell() + size
        if following > end:
            raise EOFError("a variable runs past the end of the file")
        if kind == _COMPRESSED:
            inner_tag = zlib.decompressobj().decompress(stream.read(min(size, 1024)), 8)
            size = struct.unpack(f"{order}II", inner_tag)[1]
        yield size
        stream.seek(following)


def _flatten(name: str, key: str, value: Any, allowance: Allowance) -> Iterator[tuple[str, Stored]]:
    from scipy.io.matlab import MatlabOpaque
    from scipy.sparse import issparse

    title = f"`{key}` in {name}"
    if isinstance(value, MatlabOpaque):
        yield key, Stored(None, False, partial(object_error, name))
    elif issparse(value):
        yield key, Stored(value.shape, True, partial(dense, title, value, allowance))
    elif value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _flatten(name, f"{key}/{field}", value.flat[0][field], allowance)
    elif value.dtype.kind == "O":
        shape = cells_shape(value.size, np.shape(value.flat[0]) if value.size else ())
        yield key, Stored(shape, False, partial(cell_contents, title, list(value.flat)))
    elif value.dtype.kind == "U":
        yield key, loaded(np.strings.rstrip(value))  # the rows of a char matrix are padded
    else:
        yield key, loaded(value)


def dense(title: str, matrix: Any, allowance: Allowance) -> Array:
    """A scipy sparse matrix as an array."""
    allowance.keep_array(title, matrix.shape, matrix.dtype.itemsize)
    matrix.tocsc().check_format()  # toarray trusts the indices
    return np.asarray(matrix.toarray())


def cells_shape(count: int, first: tuple[int, ...]) -> tuple[int, ...]:
    return (count, *first) if math.prod(first) > 1 else (count,)


def cell_contents(title: str, cells: list[Array]) -> Array:
    """Cells of one label each as a vector, or cells of one matrix each as (cell, *modes)."""
    if all(cell.size <= 1 for cell in cells):
        return np.array([cell.item() if cell.size else "" for cell in cells], dtype=object)
    if len({cell.shape for cell in cells}) > 1:
        raise DataError(f"{title} holds cells of different sizes: give all samples one shape.")
    return np.stack(cells)


def object_error(title: str) -> NoReturn:
    raise DataError(
        f"{title} holds a MATLAB string, categorical or table, which only MATLAB can read: save "
        "labels with cellstr(), or give `labels`."
    )
