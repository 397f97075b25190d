"""Resizing of pictures: arrays (row, column) or (row, column, rgb) of levels."""

import numpy as np
from PIL import Image

from tensormachines.core.samples import Array

# Pictures are kept no larger than this: no feature looks at finer detail.
WORKING_SIDE = 128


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
