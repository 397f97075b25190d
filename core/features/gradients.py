"""Orientation tensors: how much edge runs in each direction, in each cell of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.features.pooling import Size, grid, pool, pooling, sandwich
from tensormachines.core.preprocessing.images import grey
from tensormachines.core.samples import Array

DIRECTIONS = 12

_DETAIL = 64  # gradients are taken at no more than about this many pixels a side
_BLUR = 0.45
_COLOUR_WEIGHT = 0.6
_CACHED_VALUES = 1 << 18

_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
# Applied to (gx, gy, |g|), a row is positive only within one step of its own direction.
_TUNING = np.stack(
    [np.cos(_ANGLES), np.sin(_ANGLES), np.full(DIRECTIONS, -np.cos(_ANGLES[1]))], axis=1
).astype(np.float32)
_OPPONENTS = np.array([[1, -1, 0], [0.5, 0.5, -1]], np.float32)


@dataclass(frozen=True)
class Gradients:
    """Frames (sample, row, column[, rgb]) to tensors (sample, channel, cell row, cell column).

    The channels are the directions and, with colour, each cell's red-green and yellow-blue.
    """

    cells: Size
    colour: bool = False

    def __call__(self, frames: Array) -> Array:
        return gradient_tensors(frames, [self])[0]

    def mirror(self, tensors: Array) -> Array:
        """The tensors of the same pictures, flipped left to right."""
        channels = np.arange(tensors.shape[1])
        channels[:DIRECTIONS] = (DIRECTIONS // 2 - channels[:DIRECTIONS]) % DIRECTIONS
        return tensors[:, channels, :, ::-1]

    def params(self) -> dict[str, Any]:
        return {"features": "gradients", "cells": list(self.cells), "colour": self.colour}


def gradient_tensors(frames: Array, views: Sequence[Gradients]) -> list[Array]:
    """Several views of the same frames, sharing the work done at every pixel."""
    size = grid(frames.shape[1:], _DETAIL)
    shapes = [(len(frames), DIRECTIONS + 2 * view.colour, *view.cells) for view in views]
    tensors = [np.empty(shape, np.float32) for shape in shapes]
    for part in chunks(len(frames), DIRECTIONS * size[0] * size[1], _CACHED_VALUES):
        light = _light(frames[part])
        energy = _energy(grey(light) if light.ndim == 4 else light, size)
        edges = {cells: _normalised(pool(energy, cells)) for cells in {v.cells for v in views}}
        for view, tensor in zip(views, tensors, strict=True):
            tensor[part, :DIRECTIONS] = edges[view.cells]
            if view.colour:
                tensor[part, DIRECTIONS:] = _chroma(light, view.cells)
    return tensors


def _light(frames: Array) -> Array:
    """Each frame with its brightest point at 1, so that neither exposure nor units matter."""
    axes = tuple(range(1, frames.ndim))
    light = frames.astype(np.float32, order="C")
    if frames.dtype.kind not in "ub":
        light -= light.min(axes, keepdims=True, initial=0)
    light /= light.max(axes, keepdims=True, initial=1e-30)
    return light


@lru_cache(maxsize=64)
def _blur_and_slope(cells: int, length: int) -> tuple[Array, Array]:
    blur = pooling(cells, length, _BLUR)
    return blur, np.gradient(blur, axis=0) if cells > 1 else np.zeros_like(blur)


def _energy(light: Array, size: Size) -> Array:
    """Squared edge strength: (sample, direction, row, column)."""
    # The fourth root gives an edge in shadow nearly the weight of the same edge in light.
    levels = np.sqrt(np.sqrt(light + np.float32(0.02)))
    levels -= levels[:, :1, :1].copy()  # so that a blank picture has no edges from rounding
    blur_rows, slope_rows = _blur_and_slope(size[0], light.shape[1])
    blur_columns, slope_columns = _blur_and_slope(size[1], light.shape[2])
    across = sandwich(blur_rows, levels, slope_columns)
    down = sandwich(slope_rows, levels, blur_columns)
    parts = np.stack([across, down, np.sqrt(across * across + down * down)], axis=1)
    energy = _TUNING @ parts.reshape(len(light), 3, -1)
    np.maximum(energy, np.float32(1e-8), out=energy)  # not 0: its neighbours would be denormal
    return np.asarray(np.square(energy, out=energy).reshape(len(light), DIRECTIONS, *size))


def _normalised(pooled: Array) -> Array:
    """Evens out contrast between cells, and scales each sample to unit length."""
    strength = np.sqrt(pooled)
    contrast = pool(strength.sum(axis=1, keepdims=True), (pooled.shape[2], pooled.shape[3]))
    strength /= contrast + contrast.mean(axis=(2, 3), keepdims=True)
    strength /= strength.sum(axis=(1, 2, 3), keepdims=True)
    return np.asarray(np.sqrt(strength))


def _chroma(light: Array, cells: Size) -> Array:
    """(sample, opponent colour, cell row, cell column), against each cell's own brightness."""
    bands = pool(np.moveaxis(light, -1, 1), cells)
    opponents = np.einsum("ob,sbrc->sorc", _OPPONENTS, bands)
    brightness = bands.mean(axis=1, keepdims=True) + 0.1
    return np.asarray(opponents / brightness * (_COLOUR_WEIGHT / (cells[0] * cells[1]) ** 0.5))
