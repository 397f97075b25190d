"""Resizing of pictures: arrays (row, column) or (row, column, rgb) of levels."""

import numpy as np
from PIL import Image

from tensormachines.core.samples import Array

# Pictures are kept no larger than this: no feature looks at finer detail.
WORKING_SIDE = 128
_DARK = 64

LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def working_side(shape: tuple[int, ...] | None) -> int:
    """The longest side to keep, given the `shape` that the user asked for."""
    return max(WORKING_SIDE, *shape) if shape else WORKING_SIDE


def shrunk_size(height: int, width: int, longest_side: int) -> tuple[int, int]:
    scale = min(1.0, longest_side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def shrink(levels: Array, longest_side: int) -> Array:
    """Fit a picture into a square, keeping its proportions. Never enlarges."""
    height, width = shrunk_size(levels.shape[0], levels.shape[1], longest_side)
    if (height, width) == levels.shape[:2]:
        return levels
    if levels.dtype != np.uint8:
        if levels.ndim == 3:
            bands = np.moveaxis(levels, -1, 0)
            return np.stack([shrink(band, longest_side) for band in bands], axis=-1)
        levels = levels.astype(np.float32)
    return np.asarray(Image.fromarray(levels).resize((width, height), Image.Resampling.HAMMING))


def resize(levels: Array, height: int, width: int) -> Array:
    """A picture at another size, as float32, smoothed where it is reduced."""
    levels = levels.astype(np.float32, copy=False)
    if levels.shape[:2] == (height, width):
        return levels
    if levels.ndim == 3:
        bands = np.moveaxis(levels, -1, 0)
        return np.stack([resize(band, height, width) for band in bands], axis=-1)
    return np.asarray(Image.fromarray(levels).resize((width, height), Image.Resampling.BILINEAR))


def as_levels(values: Array) -> Array:
    """As uint8 where that loses nothing, so that a picture and its array shrink alike."""
    if values.dtype == np.uint8:
        return values
    whole = values.clip(0, min(255, values.max())).astype(np.uint8)
    return whole if np.array_equal(whole, values) else values.astype(np.float32, copy=False)


def as_bytes(levels: Array) -> Array:
    """For a network. Levels from 0 to 1, or a few low bits of sixteen, are brought up to 255."""
    if (levels := as_levels(levels)).dtype == np.uint8:
        return levels
    top = float(levels.max())
    gain = 255 if top <= 1 else 255 / top if top < _DARK else 1
    return np.asarray(np.rint(gain * levels).clip(0, 255), np.uint8)


def grey(levels: Array) -> Array:
    """(..., rgb) as luminance."""
    return np.asarray(levels @ LUMINANCE)


def is_picture_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) >= 2 and shape[2:] in ((), (3,))


def is_smooth(frames: Array) -> bool:
    """Whether neighbours in (sample, row, column, ...) are alike both ways, as in pictures."""
    if frames.ndim < 3 or min(frames.shape[1:3]) < 4:
        return False
    some = frames[:: -(-len(frames) // 32)].astype(np.float64)
    unrelated = 2 * some.var(axis=(1, 2)).mean()
    return all(np.square(np.diff(some, axis=axis)).mean() < 0.75 * unrelated for axis in (1, 2))
