"""A training set in a fixed order, with its classes and groups as numbers."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import affine_transform

from tensormachines.core import priors
from tensormachines.core.chunks import chunks
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import grid
from tensormachines.core.features.raw import Raw, Standardised
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits


@dataclass(frozen=True)
class TrainingSet:
    """classes, groups: (sample,) codes. origin: the user's indices."""

    features: Features
    classes: Array
    groups: Array
    origin: Array

    @classmethod
    def arrange(cls, features: Features, classes: Array, groups: Array | None) -> Self:
        """Sorted by content, so that the order of upload never changes the model."""
        origin = np.lexsort((np.array(_checksums(features.frames)), classes))
        features, classes = features.take(origin), classes[origin]
        found = splits.near_duplicates(_sketches(features), classes, features.pictorial)
        if groups is not None:
            found = splits.merged(found, groups[origin])
        return cls(features, classes, found, origin)

    def __len__(self) -> int:
        return len(self.features)

    def take(self, indices: Array) -> Self:
        if len(indices) == len(self):
            return self
        return type(self)(
            self.features.take(indices),
            np.unique(self.classes[indices], return_inverse=True)[1],
            np.unique(self.groups[indices], return_inverse=True)[1],
            self.origin[indices],
        )

    @cached_property
    def n_classes(self) -> int:
        return int(self.classes.max()) + 1

    @cached_property
    def testable(self) -> Array:
        return splits.can_be_held_out(self.classes, self.groups)

    def perturbed(self, seed: int) -> tuple[Features, Array]:
        """Perturbed copies and their classes, for a set of which nothing can be held out."""
        rng = np.random.default_rng(seed)
        picks = np.resize(rng.permutation(len(self)), min(400, max(40, 4 * len(self))))
        frames = self.features.frames[picks].astype(np.float64)
        frames = _warped(frames, rng) if self.features.pictorial else self._noisy(frames, rng)
        return Features(frames, compute=self.features.compute), self.classes[picks]

    def _noisy(self, frames: Array, rng: np.random.Generator) -> Array:
        spread = self.features.frames.std(axis=0, dtype=np.float64)
        if self.n_classes == 1 or not spread.any():
            spread = 0.1 * np.abs(frames).mean(axis=0) + 1e-3 * (np.abs(frames).mean() or 1)
        return np.asarray(frames + spread * rng.standard_normal(frames.shape))


def _checksums(frames: Array) -> list[int]:
    parts = (
        frames[part].astype(np.float32, order="C") for part in chunks(len(frames), frames[0].size)
    )
    return [zlib.crc32(frame) for some in parts for frame in some]


def _sketches(features: Features) -> Array:
    """Short vectors on which a copy stays near its original."""
    if features.pictorial:
        # Blurred and without exposure: blind to noise, a small shift and a change of light.
        rows = Raw(grid(features.shape, priors.SKETCH_SIDE)).transform(features)
        rows = rows.reshape(len(rows), -1)
        rows -= rows.mean(axis=1, keepdims=True)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30
        return rows
    rows = Standardised.fit(features.frames, (features.frames[0].size,)).transform(features)
    if rows.shape[1] > priors.SKETCH_ENTRIES:
        rng = np.random.default_rng(0)
        rows = rows[:, rng.choice(rows.shape[1], priors.SKETCH_ENTRIES, replace=False)]
    return rows


def _warped(frames: Array, rng: np.random.Generator) -> Array:
    """Each picture shifted, turned and stretched about as much as a second photo would be."""
    size, bands = np.array(frames.shape[1:3]), frames.ndim - 3
    for frame in frames:
        matrix = np.eye(2 + bands)
        matrix[:2, :2] += rng.normal(0, priors.PERTURBED_WARP, (2, 2))
        shift = size * rng.normal(0, priors.PERTURBED_SHIFT, 2)
        offset = size / 2 - matrix[:2, :2] @ (size / 2) + shift
        frame[...] = affine_transform(
            frame, matrix, [*offset] + [0] * bands, order=1, mode="nearest"
        )
    return frames
