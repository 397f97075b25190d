"""What a serving process may read by itself: small files, in formats with sturdy decoders."""

import io
import math

from tensormachines.app.readers.formats.archives import Unpacking
from tensormachines.app.readers.formats.registry import HEAD_BYTES, kind_of
from tensormachines.app.readers.formats.walk import walk
from tensormachines.app.readers.formats.zips import zip_directory
from tensormachines.app.readers.guards import Allowance, blaming
from tensormachines.app.readers.images.decoding import open_picture
from tensormachines.app.readers.images.png import png_pixels
from tensormachines.app.readers.options import Limits
from tensormachines.app.readers.results import Upload
from tensormachines.app.readers.tables.opening import table_format
from tensormachines.core.errors import InputError

_QUICK = Limits(max_unpacked_bytes=1 << 20, max_files=16, max_pixels=160_000, max_nesting=1)
_MOST_TEXT_BYTES = 20_000
_PICTURE_KINDS = ("JPEG", "PPM", "BMP")
_SPARSE_FORMATS = ("arff", "libsvm")  # A few bytes may be many cells.
_COMPILED_CODECS = ("zip", "jpeg", "raw")  # Pillow decodes plain PGM and RLE BMP in Python


def is_quick_to_read(upload: Upload) -> bool:
    """True if reading it takes a few milliseconds at most. Looks at headers only."""
    if not isinstance(upload.content, bytes) or len(upload.content) > _QUICK.max_unpacked_bytes:
        return False
    kind = kind_of(upload.name, upload.content[:HEAD_BYTES])
    try:
        with blaming(upload.name):
            if kind != "zip":
                return _pixels(kind, upload.content) <= _QUICK.max_pixels
            return _zip_is_quick(upload, upload.content)
    except InputError:
        return False


def _zip_is_quick(upload: Upload, content: bytes) -> bool:
    if zip_directory(io.BytesIO(content))[1] > _MOST_TEXT_BYTES:
        return False
    allowance = Allowance(_QUICK, _QUICK.max_unpacked_bytes)
    files = walk([upload], Unpacking(allowance))
    return sum(_pixels(file.kind, file.read(allowance)) for file in files) <= _QUICK.max_pixels


def _pixels(kind: str, content: bytes) -> float:
    """The pixels to decode, or infinity for what is never quick."""
    if kind == "PNG":  # Opening it would take a fifth as long as reading it.
        return png_pixels(content)
    if kind in _PICTURE_KINDS:
        image = open_picture("", kind, content, _QUICK)
        if image.tile[0].codec_name in _COMPILED_CODECS:
            return image.width * image.height
    if kind in ("text", "json") and len(content) <= _MOST_TEXT_BYTES:
        return math.inf if table_format(content) in _SPARSE_FORMATS else 0
    return 0 if kind in ("npy", "system", "document") else math.inf
