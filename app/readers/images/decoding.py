"""Decoding pictures into upright levels from 0 to 255."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from importlib import import_module

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from tensormachines.app.readers.guards import out_of_memory, past_limit
from tensormachines.app.readers.options import Limits
from tensormachines.core.errors import DataError
from tensormachines.core.preprocessing.images import as_levels, shrunk_size
from tensormachines.core.samples import Array

_DRAFT_PIXELS = 2_000_000
_SIXTEEN_BIT_STEP = 257
_TIFF_SUBFILE_TYPE, _TIFF_THUMBNAIL = 254, 1
_PLUGINS = {"PNG": "Png", "JPEG": "Jpeg", "PPM": "Ppm", "BMP": "Bmp", "GIF": "Gif"}
_PLUGINS |= {"TIFF": "Tiff", "WEBP": "WebP", "AVIF": "Avif"}
_ONE_LARGE_PICTURE = threading.Lock()

Size = tuple[int, int]


@dataclass(frozen=True)
class Decoder:
    """side: the longest side that is needed. memory: what all the threads together may take."""

    limits: Limits
    side: int
    memory: int
    threads: int

    def pages(self, name: str, kind: str, content: bytes) -> Iterator[tuple[Array, Size]]:
        """Each picture of a file, and the (height, width) of its upright original."""
        with open_picture(name, kind, content, self.limits) as image:
            for page in range(getattr(image, "n_frames", 1) if kind == "TIFF" else 1):
                if page:
                    image.seek(page)
                    if image.getexif().get(_TIFF_SUBFILE_TYPE, 0) & _TIFF_THUMBNAIL:
                        continue
                width, height = image.size
                if width * height > self.limits.max_pixels:
                    fact = f"has {width * height:,} pixels"
                    raise past_limit(name, fact, self.limits, "max_pixels")
                if width * height > _DRAFT_PIXELS:
                    image.draft(None, shrunk_size(height, width, self.side)[::-1])
                needed = _decoding_bytes(image)
                if needed > self.memory:
                    raise out_of_memory(name, self.memory)
                with _ONE_LARGE_PICTURE if needed * self.threads > self.memory else nullcontext():
                    levels = _upright_levels(image, content)
                    if levels.dtype != np.uint8 and not np.isfinite(levels).all():
                        raise DataError(f"{name} holds NaN or infinity: replace those pixels.")
                    turned = (levels.shape[0] > levels.shape[1]) != (height > width)
                    yield levels, (width, height) if turned else (height, width)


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


def _decoding_bytes(image: ImageFile.ImageFile) -> int:
    """Pillow's copy, the array and what lies between them."""
    plain = {"L": 3, "RGB": 10}.get(image.mode, 18)
    return image.width * image.height * (40 if _is_deep_colour(image) else plain)


def _upright_levels(image: ImageFile.ImageFile, content: bytes) -> Array:
    if _is_deep_colour(image):
        return _deep_colour_levels(image, content)
    upright = _upright(image)
    if upright.mode == "F":
        values = np.asarray(upright)
        return values * np.float32(255) if values.max() <= 1 else values
    if upright.mode.startswith("I"):
        return np.asarray(upright).astype(np.float32) / _SIXTEEN_BIT_STEP
    if upright.has_transparency_data:
        # What lies under transparent pixels is arbitrary; viewers show white.
        layer = upright.convert("RGBA")
        upright = Image.new("RGB", layer.size, "white")
        upright.paste(layer, mask=layer)
    elif upright.mode not in ("L", "RGB"):
        palette = upright.getpalette() or [0, 1, 2]
        grey = upright.mode == "1" or palette[0::3] == palette[1::3] == palette[2::3]
        upright = upright.convert("L" if grey else "RGB")
    return np.asarray(upright)


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    if image.info and image.getexif():
        image.info.pop("exif", None)  # or Pillow writes it anew, and fails on odd camera tags
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _raw_mode(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    if image.mode not in ("RGB", "RGBA") or not image.tile:
        return False
    tile = image.tile[0]
    if tile.codec_name == "ppm":
        return isinstance(tile.args, tuple) and tile.args[-1] > 255
    return _raw_mode(tile).endswith((";16B", ";16L", ";16N"))


def _deep_colour_levels(image: ImageFile.ImageFile, content: bytes) -> Array:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it gives the low."""
    tile = image.tile[0]
    bands, _, order = _raw_mode(tile).partition(";16")
    top = tile.args[-1] if tile.codec_name == "ppm" and isinstance(tile.args, tuple) else 65535
    if bands == "LA":
        grey, alpha = np.moveaxis(_decode_as(image, content, "RGBA").view(">u2"), -1, 0)
        values = np.stack([grey, grey, grey, alpha], axis=-1).astype(np.float32)
    else:
        little = order == "L" or (order == "N" and sys.byteorder == "little")
        values = _decode_as(image, content, f"{bands};16{'L' if little else 'B'}") * np.float32(256)
        values += _decode_as(image, content, f"{bands};16{'B' if little else 'L'}")
    values /= top / 255
    colour, alpha = values[..., :3], values[..., 3:]
    return colour + (255 - colour) * (1 - alpha / 255) if alpha.size else colour


def _decode_as(image: ImageFile.ImageFile, content: bytes, raw_mode: str) -> Array:
    with Image.open(io.BytesIO(content), formats=[str(image.format)]) as again:
        again.seek(image.tell())
        again.tile = [
            tile._replace(codec_name="raw", args=raw_mode)
            if tile.codec_name == "ppm"
            else tile._replace(
                args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode
            )
            for tile in again.tile
        ]
        return np.asarray(_upright(again))


def simplest(levels: Array) -> Array:
    """Grey saved as colour becomes grey, and 8 bits saved as 16 become 8."""
    if levels.ndim == 3 and _is_grey(levels[::16, ::16]) and _is_grey(levels):
        levels = np.ascontiguousarray(levels[..., 0])
    return as_levels(levels)


def _is_grey(levels: Array) -> bool:
    red, green, blue = levels[..., 0], levels[..., 1], levels[..., 2]
    return bool((red == green).all() and (red == blue).all())


def is_picture_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def array_pictures(values: Array) -> Iterator[Array]:
    """The levels of arrays (sample, row, column[, band]) that run to 1, 255 or 65535."""
    top = values.max()
    scale = 255 if top <= 1 and values.dtype.kind == "f" else 1
    step = _SIXTEEN_BIT_STEP if top > 255 else 1
    for one in values:
        bands = one if one.ndim == 2 else one[..., :3] if one.shape[2] > 1 else one[..., 0]
        yield simplest(bands if scale == step else bands.astype(np.float32) * scale / step)
