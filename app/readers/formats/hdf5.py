"""The arrays of an HDF5 file, which is also what MATLAB 7.3 writes."""

from functools import partial
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.matlab import (
    cell_contents,
    cells_shape,
    dense,
    object_error,
)
from tensormachines.app.readers.formats.named_arrays import Stored, named_samples
from tensormachines.app.readers.guards import Allowance
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

if TYPE_CHECKING:
    from tensormachines.app.readers.contents import Contents

_BYTES_PER_OBJECT = 100
_FILTER_NAMES = {305: "LZO", 307: "bzip2", 32001: "Blosc", 32004: "LZ4", 32008: "bitshuffle"}
_FILTER_NAMES |= {32013: "ZFP", 32015: "Zstandard", 32026: "Blosc2"}


def read(file: File, contents: "Contents") -> None:
    with h5py.File(file.random_access(contents.allowance), "r") as opened:
        arrays = _arrays(file.path, opened, contents.allowance)
        matlab = file.kind == "matlab_hdf5"
        contents.samples += named_samples(
            file.path, arrays, contents.options, matlab=matlab, archive=file.archive
        )


def _arrays(name: str, file: h5py.File, allowance: Allowance) -> dict[str, Stored]:
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    for key, link in links.items():
        if isinstance(link, h5py.ExternalLink):
            raise _outside_error(f"`{key}` in {name}")
    arrays: dict[str, Stored] = {}
    for key, link in links.items():
        if isinstance(link, h5py.HardLink) and not key.startswith("#"):
            item, title = file[key], f"`{key}` in {name}"
            if "MATLAB_sparse" in item.attrs:
                arrays[key] = _sparse(title, item, allowance)
            elif isinstance(item, h5py.Dataset) and item.shape and not _is_sparse_part(item):
                _check_inside(title, item)
                arrays[key] = _stored(title, item, allowance)
    return arrays


def _is_sparse_part(dataset: h5py.Dataset) -> bool:
    return "MATLAB_sparse" in dataset.parent.attrs


def _sparse(title: str, group: h5py.Group, allowance: Allowance) -> Stored:
    """MATLAB's compressed columns. A matrix of zeros has neither `data` nor `ir`."""
    shape = (int(group.attrs["MATLAB_sparse"]), len(group["jc"]) - 1)

    def load() -> Array:
        from scipy.sparse import csc_array

        values, rows, starts = (
            _load(title, group[part], allowance) if part in group else np.zeros(0, int)
            for part in ("data", "ir", "jc")
        )
        matrix = csc_array((values, rows.astype(np.int64), starts.astype(np.int64)), shape)
        return dense(title, matrix, allowance)

    return Stored(shape, True, load)


def _stored(title: str, dataset: h5py.Dataset, allowance: Allowance) -> Stored:
    matlab_class = _matlab_class(dataset)
    if "MATLAB_object_decode" in dataset.attrs:
        return Stored(None, False, partial(object_error, title))
    shape = dataset.shape[::-1] if matlab_class else dataset.shape
    load = partial(_load, title, dataset, allowance)
    if matlab_class == "cell" and "MATLAB_empty" not in dataset.attrs:
        first = dataset.file[dataset[(0,) * dataset.ndim]]
        own = first.shape[::-1] if isinstance(first, h5py.Dataset) else ()
        return Stored(
            cells_shape(dataset.size, () if _matlab_class(first) == "char" else own), False, load
        )
    if matlab_class == "char":
        return Stored(shape[:1], False, load)
    return Stored(shape, h5py.check_string_dtype(dataset.dtype) is None, load)


def _load(title: str, dataset: h5py.Dataset, allowance: Allowance) -> Array:
    _check_inside(title, dataset)
    _check_filters(title, dataset)
    item_size = _BYTES_PER_OBJECT if dataset.dtype.hasobject else dataset.dtype.itemsize
    allowance.keep_array(title, dataset.shape, item_size)
    allowance.check_room(title, int(np.prod(dataset.chunks or 0, dtype=float)) * item_size)
    if h5py.check_string_dtype(dataset.dtype):
        return np.asarray(dataset.asstr("utf-8")[()], dtype=str)
    matlab_class = _matlab_class(dataset)
    values: Array = dataset[()].T if matlab_class else dataset[()]
    if dataset.attrs.get("MATLAB_empty"):
        return np.array([""])
    if matlab_class == "char":
        return np.array(
            [row.astype("<u2").tobytes().decode("utf-16-le").rstrip() for row in values]
        )
    if matlab_class == "cell":
        cells = [_load(title, dataset.file[cell], allowance) for cell in values.ravel()]
        return cell_contents(title, cells)
    return values


def _matlab_class(dataset: h5py.Dataset) -> str:
    name = dataset.attrs.get("MATLAB_class", "")
    return name.decode() if isinstance(name, bytes) else str(name)


def _check_inside(title: str, dataset: h5py.Dataset) -> None:
    if dataset.external or dataset.is_virtual:
        raise _outside_error(title)


def _check_filters(title: str, dataset: h5py.Dataset) -> None:
    settings = dataset.id.get_create_plist()
    for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            known = _FILTER_NAMES.get(code) or name.decode(errors="replace")[:40] or "unnamed"
            raise DataError(
                f"{title} is compressed with the HDF5 filter {code} ({known}), which is not built "
                "in: save it with gzip or no compression, as `h5repack -f GZIP=4` does."
            )


def _outside_error(title: str) -> DataError:
    return DataError(f"{title} links to another file, which is never followed: copy the data in.")
