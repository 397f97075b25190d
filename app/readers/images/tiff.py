"""TIFF pages of more than 8 bits, many of which Pillow misreads or refuses."""

import io
import struct
from collections import ChainMap
from collections.abc import Iterator
from functools import partial

import numpy as np
import tifffile
from PIL import TiffImagePlugin
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PREDICTOR, TiffPage

from tensormachines.app.readers.images.levels import opaque, scaled, upright
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

_PLAIN_COLOURS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
_COMPRESSIONS = ("LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD")


def _decompress(compression: int, data: bytes, out: int) -> bytes:
    """Have Pillow's libtiff unpack `out` bytes, by passing them off as one row of grey pixels."""
    tags = {256: out, 257: 1, 258: 8, 259: compression, 262: 1, 273: 8, 279: len(data)}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    start = struct.pack("<4sI", b"II*\0", 8 + len(data))
    file = b"".join([start, data, struct.pack("<H", len(tags)), directory, bytes(4)])
    return TiffImagePlugin.TiffImageFile(io.BytesIO(file)).tobytes()


def _undo_float_predictor(values: Array, axis: int, out: Array) -> Array:
    """values: (..., column, band). A row holds differences of its bytes, highest bytes first."""
    rows = values.reshape(-1, *values.shape[axis:]).view(np.uint8)
    summed = rows.reshape(len(rows), -1, values.shape[-1]).cumsum(axis=1, dtype=np.uint8)
    numbers = summed.reshape(len(rows), values.itemsize, -1).swapaxes(1, 2).copy()
    return numbers.view(f">f{values.itemsize}").reshape(values.shape).astype(values.dtype)


# tifffile takes its codecs from imagecodecs, an 80 MB package. Without it, tifffile lacks LZW and
# the float predictor, and unpacks the other methods without a bound on their size.
tifffile.TIFF.DECOMPRESSORS = ChainMap(
    {COMPRESSION[name]: partial(_decompress, COMPRESSION[name]) for name in _COMPRESSIONS},
    tifffile.TIFF.DECOMPRESSORS,  # type: ignore[arg-type]
)
tifffile.TIFF.UNPREDICTORS = ChainMap(
    {PREDICTOR.FLOATINGPOINT: _undo_float_predictor},
    tifffile.TIFF.UNPREDICTORS,  # type: ignore[arg-type]
)


def tiff_pages(content: bytes) -> Iterator[TiffPage]:
    """Their headers, without those of thumbnails."""
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        for position, page in enumerate(file.pages):
            if not (position and page.aspage().is_reduced):
                yield page.aspage()
        # tifffile only logs a broken chain of pages, which would lose samples.
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
            raise EOFError("a page is missing")


def is_deep(page: TiffPage) -> bool:
    return page.bitspersample in (16, 32, 64) and page.photometric in _PLAIN_COLOURS


def deep_levels(name: str, page: TiffPage) -> Array:
    if page.samplesperpixel > 4 or page.imagedepth > 1 or page.dtype is None:
        raise DataError(f"{name} is neither a grey nor a colour picture: save it as .npy.")
    planes, _, rows, columns, bands = page.shaped
    stored = page.asarray(maxworkers=1).reshape(planes, rows, columns, bands)
    values = np.moveaxis(stored, 0, -1).reshape(rows, columns, -1)
    colours = 3 if values.shape[2] > 2 else 1
    levels = scaled(values[..., :colours])
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        levels = 255 - levels
    extra = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED
    if values.shape[2] > colours and extra != EXTRASAMPLE.UNSPECIFIED:
        alpha = scaled(values[..., -1:])
        if extra == EXTRASAMPLE.ASSOCALPHA:
            levels *= 255 / np.maximum(alpha, 1e-3)
        levels = opaque(np.dstack([levels, alpha]))
    elif colours == 1:
        levels = levels[..., 0]
    return upright(levels, page.tags.valueof("Orientation"))
