"""Fitting patch distances: once on all the good photos, and once without each fold.

Photos are read one at a time, and what is kept of them is bounded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from tensormachines.core.features.inputs import Features
from tensormachines.core.features.patches import Patches, photo_patches
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.patch_distances import (
    Mahalanobis,
    NearestPatch,
    PatchDistance,
    PlaneShortfall,
    unit_rows,
)
from tensormachines.core.machines.patches import Scale
from tensormachines.core.samples import Array
from tensormachines.core.solvers.fit import Fit, fit

# So that pictures of one flat colour can be whitened too.
_LEAST_PATCH_VARIANCE = 1e-5
# OCSTM trains on this many patches, each folded into a matrix of this many columns.
_OCSTM_PATCHES, _PATCH_COLUMNS = 1000, 2

# The distance that is fitted without the photos of one fold, or on all for None.
Fitter = Callable[[int | None], PatchDistance]


@dataclass(frozen=True)
class GoodPatches:
    """The patches of one scale. folds: (sample,), from 0."""

    features: Features
    scale: Scale
    folds: Array
    seed: int

    def __iter__(self) -> Iterator[Array]:
        """Each photo's, as int8 (patch, feature)."""
        for index in range(len(self.features)):
            self.features.compute.progress(0, "fitting")
            yield photo_patches(self.features, index).rows(self.scale)

    def quotas(self, total: int) -> Array:
        """(sample,): even shares of the total."""
        return np.diff(np.arange(len(self.features) + 1) * total // len(self.features))

    def sample(self, total: int) -> list[Array]:
        """At most this many patches, drawn evenly from the photos."""
        rng = np.random.default_rng(self.seed)
        pairs = zip(self, self.quotas(total), strict=True)
        return [rows[rng.permutation(len(rows))[:quota]] for rows, quota in pairs]

    def without(self, chosen: list[Array], fold: int | None) -> Array:
        """Patches chosen from each photo, joined."""
        pairs = zip(chosen, self.folds, strict=True)
        return np.concatenate([rows for rows, own in pairs if own != fold])

    @cached_property
    def moments(self) -> Array:
        """(fold, feature + 1, feature + 1): sums of products of the patches with a 1 appended."""
        sums: dict[int, Array] = {}
        for rows, fold in zip(self, self.folds.tolist(), strict=True):
            extended = np.pad(unit_rows(rows), ((0, 0), (0, 1)), constant_values=1)
            sums[fold] = sums.get(fold, 0) + (extended.T @ extended).astype(np.float64)
        return np.stack([sums[fold] for fold in sorted(sums)])

    def mahalanobis(self, ridge: float, fold: int | None) -> Mahalanobis:
        sums = self.moments[np.arange(len(self.moments)) != fold].sum(axis=0)
        centre = sums[-1, :-1] / sums[-1, -1]
        variances, axes = np.linalg.eigh(sums[:-1, :-1] / sums[-1, -1] - np.outer(centre, centre))
        variances = variances.clip(0) + ridge * max(variances.mean(), _LEAST_PATCH_VARIANCE)
        # Turned back to the features' own axes, so that every column of a folded patch is alike.
        whitening = axes / np.sqrt(len(centre) * variances) @ axes.T
        return Mahalanobis(centre.astype(np.float32), whitening.astype(np.float32))


def nearest_fitter(good: GoodPatches, capacity: int, hardest: int = 0) -> Fitter:
    """A full bank is drawn at random, but for the `hardest` patches that the rest explain worst."""
    if all(count <= capacity for count in accumulate(map(len, good))):
        chosen = list(good)
    else:
        chosen = good.sample(capacity - hardest)
        chosen = _with_hardest(good, chosen, hardest) if hardest else chosen
    return lambda fold: NearestPatch(good.without(chosen, fold))


def _with_hardest(good: GoodPatches, drawn: list[Array], count: int) -> list[Array]:
    first = np.concatenate(drawn)
    bank = np.pad(unit_rows(first), ((0, count), (0, 0)))
    filled, chosen = len(first), []
    for rows, own, quota in zip(good, drawn, good.quotas(count), strict=True):
        patches = unit_rows(rows)
        hardest = np.argsort((patches @ bank[:filled].T).max(axis=1), kind="stable")[:quota]
        bank[filled : filled + len(hardest)] = patches[hardest]
        filled += len(hardest)
        chosen.append(np.concatenate([own, rows[hardest]]))
    return chosen


class PlaneFitter:
    """OCSTM on a sample of the patches. `latest` is its last fit."""

    def __init__(self, good: GoodPatches, spec: MachineSpec) -> None:
        self._good, self._spec = good, spec
        self._chosen = good.sample(_OCSTM_PATCHES)
        self.latest: Fit | None = None

    def __call__(self, fold: int | None) -> PlaneShortfall:
        space = self._good.mahalanobis(Patches.priors.ridge, fold)
        middle = space.centre[None]
        if self._spec.sigma is None:  # a linear plane parts the patches from the origin
            space = Mahalanobis(0 * space.centre, np.eye(len(space.centre), dtype=np.float32))
        patches = np.concatenate([unit_rows(self._good.without(self._chosen, fold)), middle])
        shape = (patches.shape[1] // _PATCH_COLUMNS, _PATCH_COLUMNS)
        tensors = space.whiten(patches).reshape(-1, *shape)
        budget = self._good.features.compute.memory_budget
        self.latest = fit(tensors[:-1], None, self._spec, memory_budget=budget)
        highest = float(self.latest.machine.scores(tensors).max())
        return PlaneShortfall(space.centre, space.whitening, shape, self.latest.machine, highest)
