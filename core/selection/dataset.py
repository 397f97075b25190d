"""A training set in a fixed order, with its classes and groups as numbers."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import affine_transform

from tensormachines.core import priors
from tensormachines.core.chunks import chunks
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.view import View
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.near_copies import near_copies


@dataclass(frozen=True)
class TrainingSet:
    """classes, groups: (sample,) codes. A group is held out whole. origin: the user's indices.

    units: the groups of samples that are not independent, even once `groups` have become folds.
    n_folds: where the user asked for folds, their number; each is then one of the `groups`.
    """

    features: Features
    classes: Array
    groups: Array
    origin: Array
    units: Array
    n_folds: int | None = None

    @classmethod
    def arrange(cls, features: Features, classes: Array, groups: Array | None) -> Self:
        """Sorted by content, so that the order of upload never changes the model.

        The user's groups replace the search for near-copies; only identical samples join them.
        """
        checksums = np.array(_checksums(features.frames))
        origin = np.lexsort((checksums, classes))
        features, classes = features.take(origin), classes[origin]
        if groups is None:
            found = near_copies(features, classes)
        else:
            alike = np.unique((classes << 32) + checksums[origin], return_inverse=True)[1]
            found = splits.merged(alike, groups[origin])
        return cls(features, classes, found, origin, found)

    def in_folds(self, count: int, seed: int) -> Self:
        """To be validated on so many folds, whatever the machine; fewer if it has fewer groups."""
        folds = splits.make_folds(self.classes, self.groups, count, seed)
        if folds.max() < 1:
            return self
        groups = np.where(folds < 0, folds.max() + 1, folds)
        return replace(self, groups=groups, n_folds=int(folds.max()) + 1)

    def folds(self, count: int, seed: int) -> Array:
        """A fold for each sample, or -1. Those that the user asked for come before `count`."""
        if self.n_folds is None:
            return splits.make_folds(self.classes, self.groups, count, seed)
        return np.where(self.testable, self.groups, -1)

    @property
    def leaving_out(self) -> str:
        """The name of the validation that leaves each group out in turn."""
        return f"{self.n_folds}-fold" if self.n_folds else "leave-one-out"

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
            self.units[indices],
            self.n_folds,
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
        picks = self._picks(rng)
        frames = self.features.frames[picks].astype(np.float64)
        frames = _warped(frames, rng) if self.features.pictorial else self._noisy(frames, rng)
        return Features(frames, compute=self.features.compute), self.classes[picks]

    def second_samples(self, view: View, tensors: Array, seed: int) -> tuple[Array, Array]:
        """The same as tensors, which the view may make up from those of the set."""
        rng = np.random.default_rng(seed)
        picks = self._picks(rng)
        if (made_up := view.second_samples(tensors[picks], rng)) is not None:
            return made_up, self.classes[picks]
        copies, classes = self.perturbed(seed)
        return view.transform(copies), classes

    def _picks(self, rng: np.random.Generator) -> Array:
        return np.resize(rng.permutation(len(self)), min(400, max(40, 4 * len(self))))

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
