"""PNG beyond Pillow: 16-bit colour, very long metadata, and the size without opening."""

import math
import struct
import zlib

from tensormachines.core.samples import Array

_GREY_ALPHA_16, _RGB_16, _RGBA_16, _RGBA_8 = b"\x10\4", b"\x10\2", b"\x10\6", b"\x08\6"
_PIXEL_TYPE = slice(24, 26)  # bit depth and colour type, in the header
_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")


def png_pixels(content: bytes) -> float:
    """Infinity unless the one header comes first. Pillow would obey a later one."""
    if content.rfind(b"IHDR") != 12 or len(content) < 24:
        return math.inf
    return math.prod(struct.unpack_from(">II", content, 16))


def is_deep_png(content: bytes) -> bool:
    return content[_PIXEL_TYPE] in (_GREY_ALPHA_16, _RGB_16, _RGBA_16)


def deep_png_values(content: bytes) -> Array:
    """uint16 (row, column, band), with alpha as the last band."""
    import pyspng

    content = without_metadata(content)
    if content[_PIXEL_TYPE] != _GREY_ALPHA_16:
        return pyspng.load(content)  # type: ignore[no-any-return]
    # pyspng lacks this type, whose pixels are stored exactly like 8-bit RGBA ones.
    header = content[12:24] + _RGBA_8 + content[26:29]
    content = content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    return pyspng.load(content).view(">u2")  # type: ignore[no-any-return]


def without_metadata(content: bytes) -> bytes:
    kept, start = [content[:8]], 8
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind not in _METADATA:
            kept.append(content[start : start + length + 12])
        start += length + 12
    return b"".join(kept)
