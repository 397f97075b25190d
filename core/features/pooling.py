"""Blurring and resampling as matrices, so that whole batches go through BLAS."""

import math
from functools import lru_cache

import numpy as np

from tensormachines.core.originals import Size
from tensormachines.core.samples import Array


def grid(size: tuple[int, ...], side: float) -> Size:
    """About side x side cells in the proportions of size, and no more cells than it has entries."""
    height, width = size[:2]
    scale = min(1.0, side / math.sqrt(height * width))
    return max(1, round(height * scale)), max(1, round(width * scale))


@lru_cache(maxsize=256)
def pooling(cells: int, length: int, blur: float = 0.5) -> Array:
    """(cell, entry): Gaussian means, `blur` cells wide, spread evenly along an axis."""
    centres = (np.arange(cells) + 0.5) * length / cells - 0.5
    offsets = (np.arange(length) - centres[:, None]) * cells / (blur * length)
    weights = np.exp(-0.5 * offsets**2) * (np.abs(offsets) < 4)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def sandwich(left: Array, planes: Array, right: Array) -> Array:
    """left @ plane @ right.T for each plane of (..., row, column)."""
    narrowed = planes.reshape(-1, planes.shape[-1]) @ right.T
    return np.asarray(left @ narrowed.reshape(*planes.shape[:-1], len(right)))


def pool(planes: Array, cells: Size) -> Array:
    height, width = planes.shape[-2:]
    return sandwich(pooling(cells[0], height), planes, pooling(cells[1], width))


def cover_cells(masks: Array, cells: Size) -> Array:
    """Masks (mask, row, column) pooled into cells, each still hiding its strongest cell whole."""
    pooled = pool(masks, cells)
    return np.asarray(pooled / pooled.max(axis=(1, 2), keepdims=True))
