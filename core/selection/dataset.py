"""A training set in a fixed order, with its classes and groups as numbers."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import affine_transform

from tensormachines.core.chunks import chunks
from tensormachines.core.features import Raw, Standardised
from tensormachines.core.features.pooling import grid
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.images import is_picture_shape, is_smooth
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits

Progress = Callable[[float, str], None]

_SKETCH_SIDE = 12
_SKETCH_ENTRIES = 512


@dataclass(frozen=True)
class Task:
    options: Options
    memory_budget: int
    progress: Progress


@dataclass(frozen=True)
class TrainingSet:
    """frames: (sample, *modes). classes, groups: (sample,) codes. origin: the user's indices.

    flat: the samples came as flat rows.
    """

    frames: Array
    classes: Array
    groups: Array
    origin: Array
    flat: bool

    @classmethod
    def arrange(cls, frames: Array, classes: Array, groups: Array | None, flat: bool) -> Self:
        """Sorted by content, so that the order of upload never changes the model."""
        origin = np.lexsort((np.array(_checksums(frames)), classes))
        frames, classes = frames[origin], classes[origin]
        photos = _is_pictorial(frames)
        found = splits.near_duplicates(_sketches(frames, photos), classes, photos)
        if groups is not None:
            found = splits.merged(found, groups[origin])
        return cls(frames, classes, found, origin, flat)

    def __len__(self) -> int:
        return len(self.frames)

    def take(self, indices: Array) -> Self:
        if len(indices) == len(self):
            return self
        return replace(
            self,
            frames=self.frames[indices],
            classes=np.unique(self.classes[indices], return_inverse=True)[1],
            groups=np.unique(self.groups[indices], return_inverse=True)[1],
            origin=self.origin[indices],
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frames.shape[1:]

    @cached_property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    @cached_property
    def testable(self) -> Array:
        return splits.can_be_held_out(self.classes, self.groups)

    @cached_property
    def pictorial(self) -> bool:
        return _is_pictorial(self.frames)

    def stand_ins(self, seed: int) -> tuple[Array, Array]:
        """Disturbed copies and their classes, for a set of which nothing can be held out."""
        rng = np.random.default_rng(seed)
        picks = np.resize(rng.permutation(len(self)), min(400, max(40, 4 * len(self))))
        frames = self.frames[picks].astype(np.float64)
        if self.pictorial:
            return _warped(frames, rng), self.classes[picks]
        spread = self.frames.std(axis=0, dtype=np.float64)
        if self.n_classes == 1 or not spread.any():
            spread = 0.1 * np.abs(frames).mean(axis=0) + 1e-3 * (np.abs(frames).mean() or 1)
        return frames + spread * rng.standard_normal(frames.shape), self.classes[picks]


def _is_pictorial(frames: Array) -> bool:
    return is_picture_shape(frames.shape[1:]) and is_smooth(frames)


def _checksums(frames: Array) -> list[int]:
    parts = (
        frames[part].astype(np.float32, order="C") for part in chunks(len(frames), frames[0].size)
    )
    return [zlib.crc32(frame) for some in parts for frame in some]


def _sketches(frames: Array, photos: bool) -> Array:
    """Short vectors on which a copy stays near its original."""
    if photos:
        # Blurred and without exposure: blind to noise, a small shift and a change of light.
        rows = Raw(grid(frames.shape[1:], _SKETCH_SIDE))(frames).reshape(len(frames), -1)
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30
        return rows
    rows = Standardised.fit(frames, (frames[0].size,))(frames)
    if rows.shape[1] > _SKETCH_ENTRIES:
        rng = np.random.default_rng(0)
        rows = rows[:, rng.choice(rows.shape[1], _SKETCH_ENTRIES, replace=False)]
    return rows


def _warped(frames: Array, rng: np.random.Generator) -> Array:
    """Each picture shifted, turned and stretched about as much as a second photo would be."""
    size, bands = np.array(frames.shape[1:3]), frames.ndim - 3
    for frame in frames:
        matrix = np.eye(2 + bands)
        matrix[:2, :2] += rng.normal(0, 0.1, (2, 2))
        offset = size / 2 - matrix[:2, :2] @ (size / 2) + size * rng.normal(0, 0.05, 2)
        frame[...] = affine_transform(
            frame, matrix, [*offset] + [0] * bands, order=1, mode="nearest"
        )
    return frames
