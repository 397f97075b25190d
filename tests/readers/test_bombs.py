"""Small files that claim to be huge are refused without taking the memory."""

import bz2
import gzip
import lzma
import struct
import subprocess
import sys
import tarfile
import zlib

import numpy as np
import pytest
import scipy.sparse
import tifffile

from tests.readers.making import (
    deflate64_zip,
    hdf5,
    mat,
    mat73,
    npy_header,
    picture,
    raw_png,
    saved,
    zipped,
)

# Reads each file with 200 MiB of address space to spare, so an attempt to hold one would fail.
UNDER_A_CAP = """
import pathlib, resource, sys
import h5py, psutil, scipy.io, scipy.sparse
from tensormachines.app.readers import Limits, ReadOptions, Upload, read_training
from tensormachines.core.errors import TooLargeError

cap = psutil.Process().memory_info().vms + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read_training([Upload(path.name, path)], ReadOptions(memory=100 << 20), Limits())
    except TooLargeError as error:
        print(path.name, error, sep="|")
"""
MEMORY = "MiB of memory allowed"


def lying_zip(files, size, pack=zipped):
    content = pack(files)
    true_size = struct.pack("<I", len(next(iter(files.values()))))
    return content.replace(true_size, struct.pack("<I", size))


def crowded_zip():
    record = struct.pack("<4sQ2H2I4Q", b"PK\6\6", 44, 45, 45, 0, 0, 10**6, 10**6, 6 * 10**7, 0)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, 0, 1)
    content = zipped({"a": b""})
    return content[:-22] + record + locator + content[-22:]


def tar_header(size, kind=tarfile.REGTYPE):
    info = tarfile.TarInfo("a.png")
    info.size, info.type = size, kind
    return gzip.compress(info.tobuf(tarfile.GNU_FORMAT) + bytes(10_000))


def compressed_mat(size):
    packed = zlib.compress(struct.pack("<II", 14, size) + bytes(1000))
    return mat()[:128] + struct.pack("<II", 15, len(packed)) + packed


def greedy_xz():
    """Its header asks for a dictionary of 1.5 GiB."""
    content = bytearray(lzma.compress(b"1,2\n", preset=0))
    content[16] = 37
    content[20:24] = struct.pack("<I", zlib.crc32(content[12:20]))
    return bytes(content)


def lying_tiff(side):
    content = saved(lambda buffer: tifffile.imwrite(buffer, np.zeros((77, 77))))
    return content.replace(struct.pack("<II", 1, 77), struct.pack("<II", 1, side))


def lying_jpeg_2000(side):
    content = picture(np.zeros((77, 77), np.uint8), "JPEG2000", no_jp2=True)
    return content.replace(struct.pack(">I", 77), struct.pack(">I", side))


BOMBS = {
    "pixels.tif": (lying_tiff(60_000), "max_pixels"),
    "roomy.tif": (lying_tiff(10_000), MEMORY),
    "pixels.j2k": (lying_jpeg_2000(60_000), "max_pixels"),
    "roomy.j2k": (lying_jpeg_2000(10_000), MEMORY),
    "deep.png": (raw_png(3000, 3000, 16, 2, b""), MEMORY),
    "sparse73.mat": (mat73(X=scipy.sparse.csc_array((10**8, 100))), "max_array_bytes"),
    "roomy64.zip": (lying_zip({"a.png": bytes(7777)}, 2**31, deflate64_zip), MEMORY),
    "greedy.csv.xz": (greedy_xz(), MEMORY),
    "unpacked.txz": (
        lzma.compress(gzip.decompress(tar_header(2**40)), preset=0),
        "max_unpacked_bytes",
    ),
    "unpacked.tbz2": (bz2.compress(gzip.decompress(tar_header(2**40))), "max_unpacked_bytes"),
    "pixels.png": (raw_png(60_000, 60_000, 8, 0, b""), "max_pixels"),
    "roomy.png": (raw_png(10_000, 10_000, 8, 2, b""), MEMORY),
    "frame.gif": (
        b"GIF89a\1\0\1\0\0\0\0!\xf9\4\x08\0\0\0\0,\0\0\0\0\xff\xff\xff\xff\0\2\0;",
        "max_pixels",
    ),
    "huge.npy": (npy_header((10**6, 10**6)), "max_array_bytes"),
    "roomy.npy.gz": (gzip.compress(npy_header((10**4, 10**4))), MEMORY),
    "huge.npz": (zipped({"X.npy": npy_header((10**6, 10**6))}), "max_array_bytes"),
    "huge.idx.gz": (gzip.compress(b"\0\0\x08\2" + b"\x7f" * 8), "max_array_bytes"),
    "huge.h5": (
        hdf5(lambda file: file.create_dataset("X", (10**6, 10**6), "f8", chunks=True)),
        "max_array_bytes",
    ),
    "roomy.mat": (compressed_mat(2**31), MEMORY),
    "sparse.mat": (mat(X=scipy.sparse.csc_array((10**8, 100))), "max_array_bytes"),
    "unpacked.zip": (
        lying_zip({f"{at}.png": bytes(7777) for at in range(10)}, 2**32 - 2),
        "max_unpacked_bytes",
    ),
    "crowded.zip": (crowded_zip(), "max_files"),
    "unpacked.tgz": (tar_header(2**40), "max_unpacked_bytes"),
    "long_name.tgz": (tar_header(2**31, tarfile.GNUTYPE_LONGNAME), MEMORY),
    "endless.csv.gz": (gzip.compress(b"1,2,a\n" * 10**6) * 100, MEMORY),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    for name, (content, _) in BOMBS.items():
        (tmp_path / name).write_bytes(content)
    run = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, tmp_path], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    messages = dict(line.split("|") for line in run.stdout.splitlines())
    for name, (_, cause) in BOMBS.items():
        assert name in messages[name] and cause in messages[name]
