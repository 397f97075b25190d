"""Decoding pictures into upright levels from 0 to 255."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from tensormachines.app.readers import deadline
from tensormachines.app.readers.guards import out_of_memory, past_limit
from tensormachines.app.readers.images.levels import (
    SIXTEEN_BIT_STEP,
    ground_level,
    opaque,
    scaled,
    upright,
)
from tensormachines.app.readers.images.png import deep_png_values, is_deep_png, without_metadata
from tensormachines.app.readers.options import Limits
from tensormachines.core.errors import DataError
from tensormachines.core.originals import Size
from tensormachines.core.preprocessing.images import shrunk_size
from tensormachines.core.samples import Array

_DRAFT_PIXELS = 2_000_000
_PLUGINS = {"PNG": "Png", "JPEG": "Jpeg", "PPM": "Ppm", "BMP": "Bmp", "GIF": "Gif"}
_PLUGINS |= {"TIFF": "Tiff", "WEBP": "WebP", "AVIF": "Avif", "JPEG2000": "Jpeg2K"}
# Bytes a pixel while decoding: the decoder's copy, the array and what lies between them.
_MODE_BYTES, _OTHER_MODE_BYTES, _DEEP_BAND_BYTES = {"L": 3, "RGB": 10}, 18, 16
_JPEG_2000_BAND_BYTES = 6
_ONE_LARGE_PICTURE = threading.Lock()

# A picture yet to be decoded: its size as stored, the memory that it takes, and how to do it.
_Page = tuple[Size, int, Callable[[], Array]]


@dataclass(frozen=True)
class Decoder:
    """side: the longest side that is needed. memory: what all the threads together may take."""

    limits: Limits
    side: int
    memory: int
    threads: int

    def pages(self, name: str, kind: str, content: bytes) -> Iterator[tuple[Array, Size]]:
        """Each picture of a file, and the (height, width) of its upright original."""
        try:
            yield from self._decoded(name, kind, content)
        except ValueError as error:
            if kind != "PNG" or "MAX_TEXT" not in str(error):  # Pillow's bounds on metadata
                raise
            yield from self._decoded(name, kind, without_metadata(content))

    def _decoded(self, name: str, kind: str, content: bytes) -> Iterator[tuple[Array, Size]]:
        pages = (
            self._tiff_pages(name, content)
            if kind == "TIFF"
            else [self._page(open_picture(name, kind, content, self.limits), content)]
        )
        for (height, width), needed, decode in pages:
            if width * height > self.limits.max_pixels:
                raise past_limit(name, f"has {width * height:,} pixels", self.limits, "max_pixels")
            deadline.extend(width * height)
            if needed > self.memory:
                raise out_of_memory(name, self.memory)
            with _ONE_LARGE_PICTURE if needed * self.threads > self.memory else nullcontext():
                levels = decode()
                if levels.dtype != np.uint8 and not np.isfinite(levels).all():
                    raise DataError(f"{name} holds NaN or infinity: replace those pixels.")
                turned = (levels.shape[0] > levels.shape[1]) != (height > width)
                yield levels, (width, height) if turned else (height, width)

    def _page(self, image: ImageFile.ImageFile, content: bytes) -> _Page:
        width, height = image.size
        if _is_deep_colour(image, content):
            needed = width * height * 4 * _DEEP_BAND_BYTES
            return (height, width), needed, partial(_deep_colour_levels, image, content)
        if width * height > _DRAFT_PIXELS:
            image.draft(None, shrunk_size(height, width, self.side)[::-1])
        pixel_bytes = _MODE_BYTES.get(image.mode, _OTHER_MODE_BYTES)
        if image.format == "JPEG2000":
            pixel_bytes += _JPEG_2000_BAND_BYTES * len(image.getbands())
        return (height, width), image.width * image.height * pixel_bytes, partial(_levels, image)

    def _tiff_pages(self, name: str, content: bytes) -> Iterator[_Page]:
        from tensormachines.app.readers.images import tiff

        image = None
        for page in tiff.tiff_pages(content):
            if tiff.is_deep(page):
                # A tile may claim to be larger than its picture.
                needed = max(page.size, int(np.prod(page.chunks, dtype=float))) * _DEEP_BAND_BYTES
                size = page.imagelength, page.imagewidth
                yield size, needed, partial(tiff.deep_levels, name, page)
            else:
                image = image or open_picture(name, "TIFF", content, self.limits)
                image.seek(page.index)
                yield self._page(image, content)


def open_picture(name: str, kind: str, content: bytes, limits: Limits) -> ImageFile.ImageFile:
    """Reads the header only."""
    _load_plugin(kind)
    # Pillow's own check also guards what it allocates while opening, so it follows the setting.
    Image.MAX_IMAGE_PIXELS = max(limits.max_pixels, Image.MAX_IMAGE_PIXELS or 0)
    try:
        return Image.open(io.BytesIO(content), formats=[kind])
    except Image.DecompressionBombError:
        raise past_limit(name, "has too many pixels", limits, "max_pixels") from None
    except UnidentifiedImageError:
        raise OSError(f"its {kind} header cannot be read") from None


@cache
def _load_plugin(kind: str) -> None:
    """Left to itself, Pillow imports all of its plug-ins to find one."""
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    else:
        import_module(f"PIL.{_PLUGINS[kind]}ImagePlugin")


def _levels(image: Image.Image) -> Array:
    image.load()
    if image.info and image.getexif():
        image.info.pop("exif", None)  # or Pillow writes it anew, and fails on odd camera tags
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "F":
        return scaled(np.asarray(image))
    if image.mode.startswith("I"):  # 16 bits, which Pillow may hold in 32
        return np.asarray(image).astype(np.float32) / SIXTEEN_BIT_STEP
    if image.has_transparency_data:  # what lies under transparent pixels is arbitrary
        layer = image.convert("RGBA")
        bands = np.asarray(layer)
        image = Image.new("RGB", layer.size, (ground_level(bands[..., :3], bands[..., 3]),) * 3)
        image.paste(layer, mask=layer)
    elif image.mode not in ("L", "RGB"):
        palette = image.getpalette() or [0, 1, 2]
        grey = image.mode == "1" or palette[0::3] == palette[1::3] == palette[2::3]
        image = image.convert("L" if grey else "RGB")
    return np.asarray(image)


def _is_deep_colour(image: ImageFile.ImageFile, content: bytes) -> bool:
    """Pillow would keep only the high byte."""
    if image.format == "PPM" and content.startswith(b"P6"):
        return _ppm_white(image) > 255
    return image.format == "PNG" and is_deep_png(content)


def _ppm_white(image: ImageFile.ImageFile) -> int:
    arguments = image.tile[0].args
    return int(arguments[-1]) if isinstance(arguments, tuple) else 255


def _deep_colour_levels(image: ImageFile.ImageFile, content: bytes) -> Array:
    if image.format == "PNG":
        levels = opaque(scaled(deep_png_values(content)))
        return upright(levels, image.getexif().get(ExifTags.Base.Orientation))
    shape = (image.height, image.width, 3)
    values: Array = np.ndarray(shape, ">u2", content, image.tile[0].offset)
    return values.astype(np.float32) / (_ppm_white(image) / 255)
