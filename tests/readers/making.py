"""Files made in memory, and short ways to read them."""

import io
import struct
import tarfile
import zipfile
import zlib

import h5py
import inflate64
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from PIL import Image

from tensormachines.app.readers import (
    Limits,
    ReadFields,
    ReadOptions,
    Upload,
    read_queries,
    read_training,
)
from tensormachines.core.errors import DataError, InputError


def _uploads(files):
    return [Upload(*one) for one in files.items()] if isinstance(files, dict) else files


def read(files, target=None, limits=None, threads=1, memory=2**32, **fields):
    options = ReadOptions(ReadFields(**fields), target, threads=threads, memory=memory)
    return read_training(_uploads(files), options, limits or Limits())


def ask(files, target, labelled=False, **fields):
    options = ReadOptions(ReadFields(**fields), target)
    return read_queries(_uploads(files), options, Limits(), labelled=labelled)


def refusal(files, kind=DataError, **arguments):
    with pytest.raises(kind) as caught:
        read(files, **arguments)
    return str(caught.value)


def question(files, **arguments):
    """The field that a refusal asks for, and its choices."""
    with pytest.raises(InputError) as caught:
        read(files, **arguments)
    assert f"`{caught.value.field}" in str(caught.value)
    return caught.value.field, caught.value.choices


def deflate64_zip(files):
    """zipfile stores the packed bytes; the method, checksum and size are then put right."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, plain in files.items():
            deflater = inflate64.Deflater()
            archive.writestr(name, deflater.deflate(plain) + deflater.flush())
            info = archive.getinfo(name)
            info.compress_type, info.CRC, info.file_size = 9, zlib.crc32(plain), len(plain)
    return content.getvalue()


def noise(*shape, seed=0, top=256, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, top, shape).astype(dtype)


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def picture(levels, kind="PNG", **settings):
    image = levels if isinstance(levels, Image.Image) else Image.fromarray(levels)
    return saved(lambda buffer: image.save(buffer, kind, **settings))


def pictures(*names):
    """Each is filled with its position, so a test can tell which became which sample."""
    return {name: picture(np.full((4, 3), at, np.uint8)) for at, name in enumerate(names)}


def raw_png(width, height, depth, colour_type, scanlines):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    body = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(scanlines)) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + body


def zipped(files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return saved(write)


def tarred(files, mode="w", **settings):
    def write(buffer):
        with tarfile.open(fileobj=buffer, mode=mode, **settings) as archive:
            for name, content in files.items():
                info = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
                info.size = len(content)
                archive.addfile(info, io.BytesIO(content))

    return saved(write)


def npy_header(shape, descr="<f8"):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    return saved(lambda buffer: np.lib.format.write_array_header_1_0(buffer, header))


def idx(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


def mat(settings=None, **arrays):
    return saved(lambda buffer: scipy.io.savemat(buffer, arrays, **(settings or {})))


def hdf5(fill, **settings):
    def write(buffer):
        with h5py.File(buffer, "w", **settings) as file:
            fill(file) if callable(fill) else file.update(fill)

    return saved(write)


def mat73(**arrays):
    """As MATLAB writes it: axes reversed, text as UTF-16 codes, a list as a cell array."""

    def put(file, key, value):
        if scipy.sparse.issparse(value):
            group = file.create_group(key)
            group.update({"data": value.data, "ir": value.indices, "jc": value.indptr})
            group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=value.shape[0])
            return group
        if isinstance(value, list):
            cells = [put(file, f"#refs#/{key}{at}", cell).ref for at, cell in enumerate(value)]
            kind, value = "cell", np.array([cells], dtype=h5py.ref_dtype)
        elif isinstance(value, str):
            kind, value = "char", np.frombuffer(value.encode("utf-16-le"), "<u2")[:, None]
        else:
            kind, value = "double", np.atleast_2d(value).T.astype(float)
        dataset = file.create_dataset(key, data=value)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    content = hdf5(lambda file: [put(file, *one) for one in arrays.items()], userblock_size=512)
    return (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM").ljust(512, b"\0") + content[512:]
