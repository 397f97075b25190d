"""Pixels of any depth, with or without transparency, as levels from 0 to 255."""

from collections.abc import Iterator

import numpy as np

from tensormachines.core.preprocessing.images import as_levels
from tensormachines.core.samples import Array

SIXTEEN_BIT_STEP = 257
_LIGHT_INK = 224


def scaled(values: Array) -> Array:
    """As float32. Floats and 32-bit integers rarely fill their type, so their values decide."""
    if values.dtype.kind == "f":
        step = 1 / 255 if values.max() <= 1 else 1
    elif values.dtype.itemsize == 2:
        step = SIXTEEN_BIT_STEP
    else:
        top = next(top for top in (255, 65535, np.iinfo(values.dtype).max) if values.max() <= top)
        step = top / 255
    levels = values.astype(np.float32)
    return levels * np.float32(255) if step < 1 else levels / np.float32(step)


def ground_level(colour: Array, alpha: Array) -> int:
    """White, as viewers show it, unless all that is drawn would vanish on white.

    colour: (row, column, band). alpha: (row, column).
    """
    top = float(alpha.max())
    if top == 0 or alpha.min() == 255:
        return 255
    solid = alpha >= 0.9 * top  # resizing darkens the faint edges of a stroke
    darkest = colour.min(initial=255, where=solid[..., np.newaxis])
    return 0 if darkest >= _LIGHT_INK else 255


def opaque(levels: Array) -> Array:
    """Float levels (row, column, band), whose last band is alpha, laid over their ground."""
    colour, alpha = levels[..., :-1], levels[..., -1:]
    flat: Array = colour + (ground_level(colour, alpha[..., 0]) - colour) * (1 - alpha / 255)
    return flat if flat.shape[2] > 1 else flat[..., 0]


def upright(levels: Array, orientation: object) -> Array:
    """Undo an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        levels = levels.swapaxes(0, 1)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(levels[::rows, ::columns])


def simplest(levels: Array) -> Array:
    """Grey saved as colour becomes grey, and 8 bits saved as 16 become 8."""
    if levels.ndim == 3 and _is_grey(levels[::16, ::16]) and _is_grey(levels):
        levels = np.ascontiguousarray(levels[..., 0])
    return as_levels(levels)


def _is_grey(levels: Array) -> bool:
    red, green, blue = levels[..., 0], levels[..., 1], levels[..., 2]
    return bool((red == green).all() and (red == blue).all())


def could_be_picture(shape: tuple[int, ...]) -> bool:
    """A matrix, or one with bands as people save them: grey, RGB or RGBA."""
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def array_pictures(values: Array) -> Iterator[Array]:
    """The levels of arrays (sample, row, column[, band]) that run to 1, 255 or 65535."""
    top = values.max()
    scale = 255 if top <= 1 and values.dtype.kind == "f" else 1
    step = SIXTEEN_BIT_STEP if top > 255 else 1
    for one in values:
        bands = one if one.ndim == 2 else one[..., :3] if one.shape[2] > 1 else one[..., 0]
        yield simplest(bands if scale == step else bands.astype(np.float32) * scale / step)
