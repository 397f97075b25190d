"""Stored samples as PNG files."""

import io
import struct
import zlib

import numpy as np
from PIL import Image

from tensormachines.core.preprocessing.images import is_picture_shape
from tensormachines.core.samples import Array

_SIXTEEN_BIT_STEP = 257
_PNG_GREY, _PNG_COLOUR = 0, 2


def as_picture(values: Array) -> Array:
    """Any sample as levels. Other numbers are stretched from black to white."""
    if not is_picture_shape(values.shape):
        matrix = np.atleast_2d(values)
        values = matrix.reshape(*matrix.shape[:2], -1).mean(axis=2)
    if values.dtype == np.uint8 and values.max() > 127:
        return values
    numbers = values.astype(np.float64)
    levels: Array = (numbers - numbers.min()) * (255 / (np.ptp(numbers) or 1))
    return levels.round().astype(np.uint8)


def png_of(levels: Array) -> bytes:
    """8 bits deep, or 16 if the levels are finer."""
    if levels.dtype == np.uint8:
        Image.fromarray(levels).save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()
    # Pillow cannot write 16-bit colour.
    deep = (levels.clip(0, 255) * _SIXTEEN_BIT_STEP).round().astype(">u2")
    rows = np.pad(deep.reshape(len(deep), -1).view(np.uint8), ((0, 0), (1, 0)))  # 0: not filtered
    kind = _PNG_COLOUR if levels.ndim == 3 else _PNG_GREY
    header = struct.pack(">IIBB3x", levels.shape[1], levels.shape[0], 16, kind)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes(), 1), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
