"""Orientation tensors: how much edge runs in each direction, in each cell of a picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from tensormachines.core import priors
from tensormachines.core.chunks import chunks
from tensormachines.core.errors import OptionError
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import cover_cells, grid, pool, pooling, sandwich
from tensormachines.core.features.view import Need, OneClassView, View
from tensormachines.core.originals import Size
from tensormachines.core.preprocessing.images import grey, is_picture_shape
from tensormachines.core.preprocessing.input_spec import show_shape
from tensormachines.core.priors import ViewPriors
from tensormachines.core.samples import Array

DIRECTIONS = 12

_DETAIL = 64  # gradients are taken at no more than about this many pixels a side
_BLUR = 0.45
_COLOUR_WEIGHT = 0.6
_CACHED_VALUES = 1 << 18
_SHORTEST_SIDE = 4
_SECONDS_A_VALUE = 2e-8

_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
# Applied to (gx, gy, |g|), a row is positive only within one step of its own direction.
_TUNING = np.stack(
    [np.cos(_ANGLES), np.sin(_ANGLES), np.full(DIRECTIONS, -np.cos(_ANGLES[1]))], axis=1
).astype(np.float32)
_OPPONENTS = np.array([[1, -1, 0], [0.5, 0.5, -1]], np.float32)


@dataclass(frozen=True)
class Gradients(View):
    """Frames (sample, row, column[, rgb]) to tensors (sample, channel, cell row, cell column).

    The channels are the directions and, with colour, each cell's red-green and yellow-blue.
    """

    cells: Size
    colour: bool = False

    kind: ClassVar[str] = "gradients"
    name: ClassVar[str] = "gradients"
    priors: ClassVar[ViewPriors] = priors.GRADIENTS
    augments: ClassVar[bool] = True

    def transform(self, features: Features) -> Array:
        return self.transform_all([self], features)[0]

    def transform_for_fit(self, features: Features) -> Array:
        key = (
            f"gradients-1-{show_shape(self.cells)}-{int(self.colour)}-{show_shape(features.shape)}"
        )
        return features.kept(key, self.transform)

    @classmethod
    def transform_all(cls, views: Sequence[Self], features: Features) -> list[Array]:
        """They share the work done at every pixel."""
        frames, size = features.frames, grid(features.shape, _DETAIL)
        shapes = [(len(frames), DIRECTIONS + 2 * view.colour, *view.cells) for view in views]
        tensors = [np.empty(shape, np.float32) for shape in shapes]

        def fill(part: slice) -> None:
            scaled = _scaled(frames[part])
            energy = _energy(grey(scaled) if scaled.ndim == 4 else scaled, size)
            edges = {cells: _normalised(pool(energy, cells)) for cells in {v.cells for v in views}}
            for view, tensor in zip(views, tensors, strict=True):
                tensor[part, :DIRECTIONS] = edges[view.cells]
                if view.colour:
                    tensor[part, DIRECTIONS:] = _chroma(scaled, view.cells)

        parts = chunks(len(frames), DIRECTIONS * size[0] * size[1], _CACHED_VALUES)
        features.compute.quietly(fill, list(parts))
        return tensors

    def seconds(self, frame_size: int) -> float:
        return frame_size * _SECONDS_A_VALUE

    def mirror(self, tensors: Array) -> Array:
        channels = np.arange(tensors.shape[1])
        channels[:DIRECTIONS] = (DIRECTIONS // 2 - channels[:DIRECTIONS]) % DIRECTIONS
        return tensors[:, channels, :, ::-1]

    def cover(self, masks: Array, frame_shape: tuple[int, ...]) -> Array:
        return cover_cells(masks, self.cells)[:, None]

    def params(self) -> dict[str, Any]:
        return {"features": "gradients", "cells": list(self.cells), "colour": self.colour}

    def further(self, features: Features) -> Sequence[View]:
        """Finer grids if the finest won, as under harsh light; else coarser, as textures want."""
        shape, usual = features.shape, priors.GRADIENT_SIDES
        finest_won = [self.cells] == _grids(shape, [max(usual)])
        return [
            replace(self, cells=cells)
            for cells in _grids(shape, priors.FINER_SIDES if finest_won else priors.COARSER_SIDES)
            if cells not in _grids(shape, usual)
        ]

    @classmethod
    def precedence(cls, features: Features) -> float:
        return 0 if features.pictorial else 2

    @classmethod
    def propose(cls, need: Need) -> Sequence[View]:
        shape, grids = need.features.shape, cls._usual_grids(need)
        if not cls._is_likely(need):
            return [cls(cells) for cells in grids[:1]]
        if not need.validated:
            # One picture a class cannot show that colour misleads, and leaving it out can be fatal.
            return [cls(grids[0], colour=len(shape) == 3)]
        colours = (False, True) if len(shape) == 3 else (False,)
        return [cls(cells, colour) for cells in grids for colour in colours]

    @classmethod
    def propose_for_residual(cls, need: Need) -> Sequence[OneClassView]:
        if not cls._is_likely(need):
            return ()
        grids = cls._usual_grids(need)
        cells = max(grids) if len(need.features) >= priors.ENOUGH_FOR_FINE_CELLS else grids[0]
        return [OneClassView(cls(cells), priors.GRADIENT_RESIDUAL)]

    @classmethod
    def _is_likely(cls, need: Need) -> bool:
        return need.features.pictorial or need.options.features == cls.name

    @classmethod
    def _usual_grids(cls, need: Need) -> list[Size]:
        shape = need.features.shape
        if is_picture_shape(shape) and min(shape[:2]) >= _SHORTEST_SIDE:
            return _grids(shape, priors.GRADIENT_SIDES)
        if need.options.features != cls.name:
            return []
        cure = "give `shape`, such as 28x23" if len(shape) == 1 else "use `features=raw`"
        raise OptionError(
            f"`features=gradients` needs pictures or matrices of at least 4x4, but the samples "
            f"have shape {show_shape(shape)}: {cure}."
        )


def _grids(shape: tuple[int, ...], sides: Sequence[int]) -> list[Size]:
    finest = math.sqrt(shape[0] * shape[1]) * priors.MOST_CELLS_A_PIXEL
    return list(dict.fromkeys(grid(shape, min(side, finest)) for side in sides))


def _scaled(frames: Array) -> Array:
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
    # Not 0, or its neighbours would be denormal. np.maximum is four times slower with a scalar.
    energy.clip(np.float32(1e-8), np.float32(np.inf), out=energy)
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
