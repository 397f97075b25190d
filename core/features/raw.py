"""Views that keep the samples' own values."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.features.pooling import Size, pool
from tensormachines.core.samples import Array

# Keeps squares within float32, however little a column varied in training.
_FARTHEST = 1e6


@dataclass(frozen=True)
class Raw:
    """The frames as they are, or with their first two modes pooled into `cells`.

    Colours or bands then come first, so that the kernel still runs over columns.
    offset is taken from every value, where float32 would otherwise lose their differences.
    """

    cells: Size | None = None
    offset: float = 0.0

    def __call__(self, frames: Array) -> Array:
        if self.cells is None:
            return self._single(frames)
        parts = chunks(len(frames), frames[0].size)
        planes = (np.moveaxis(self._single(frames[part]), (1, 2), (-2, -1)) for part in parts)
        return np.concatenate([pool(some, self.cells) for some in planes])

    def _single(self, frames: Array) -> Array:
        return np.ascontiguousarray(frames - self.offset if self.offset else frames, np.float32)

    def params(self) -> dict[str, Any]:
        return {"features": "raw"} | ({"cells": list(self.cells)} if self.cells else {})


@dataclass(frozen=True, eq=False)
class Standardised:
    """Every entry in units of its own spread, then laid out as `shape`, padded with zeros.

    centre, spread: (entry,).
    """

    centre: Array
    spread: Array
    shape: tuple[int, ...]

    @classmethod
    def fit(cls, frames: Array, shape: tuple[int, ...], centred: bool = True) -> Self:
        rows = frames.reshape(len(frames), -1)
        parts = list(chunks(*rows.shape))
        mean = rows.mean(axis=0, dtype=np.float64)
        spread = np.sqrt(
            sum(np.square(rows[part] - mean).sum(axis=0) for part in parts) / len(rows)
        )
        constant = spread <= 1e-12 * np.abs(mean)
        spread[constant] = np.abs(mean[constant]) + (mean[constant] == 0)
        return cls(mean if centred else np.zeros_like(mean), spread, shape)

    def __call__(self, frames: Array) -> Array:
        rows = frames.reshape(len(frames), -1)
        tensors = np.zeros((len(rows), math.prod(self.shape)), np.float32)
        for part in chunks(*rows.shape):
            scaled = (rows[part] - self.centre) / self.spread
            tensors[part, : rows.shape[1]] = scaled.clip(-_FARTHEST, _FARTHEST)
        return tensors.reshape(len(rows), *self.shape)

    def params(self) -> dict[str, Any]:
        return {"features": "raw", "standardised": True, "shape": list(self.shape)}
