"""Three ways to tell how far a patch lies from the patches of good photos.

Each takes unit vectors (patch, feature) and gives positive squared distances (patch,).
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tensormachines.core.machines.machine import Machine
from tensormachines.core.samples import Array

_NEAREST_POSSIBLE = 1e-3


def unit_rows(rows: Array) -> Array:
    rows = rows.astype(np.float32)
    rows /= np.sqrt(np.vecdot(rows, rows))[..., None] + 1e-30
    return rows


@dataclass(frozen=True)
class Mahalanobis:
    """The linear residual. whitening: (feature, feature); it gives good patches unit length."""

    centre: Array
    whitening: Array

    def whiten(self, patches: Array) -> Array:
        return np.asarray((patches - self.centre) @ self.whitening)

    def __call__(self, patches: Array) -> Array:
        white = self.whiten(patches)
        return np.asarray(np.vecdot(white, white) + _NEAREST_POSSIBLE)

    @property
    def flops(self) -> int:
        return 2 * self.whitening.size


@dataclass(frozen=True)
class NearestPatch:
    """bank: int8 (patch, feature), of any length."""

    bank: Array

    @cached_property
    def _directions(self) -> Array:
        return unit_rows(self.bank)

    def __call__(self, patches: Array) -> Array:
        cosines = (patches @ self._directions.T).max(axis=1)
        return np.asarray(np.maximum(2 - 2 * cosines, 0) + _NEAREST_POSSIBLE)

    @property
    def flops(self) -> int:
        return 2 * self.bank.size


@dataclass(frozen=True)
class PlaneShortfall(Mahalanobis):
    """How far OCSTM's value of a whitened patch, folded to `shape`, falls short of `highest`."""

    shape: tuple[int, int]
    machine: Machine
    highest: float

    def __call__(self, patches: Array) -> Array:
        values = self.machine.scores(self.whiten(patches).reshape(-1, *self.shape))[:, 0]
        return np.asarray(np.maximum(1 - values / self.highest, 0) + _NEAREST_POSSIBLE)

    @property
    def flops(self) -> int:
        return super().flops + self.machine.flops_per_sample


PatchDistance = Mahalanobis | NearestPatch


def distance_to_dict(distance: PatchDistance) -> dict[str, Any]:
    stored = {field.name: getattr(distance, field.name) for field in fields(distance)}
    if isinstance(distance, PlaneShortfall):
        stored["machine"] = distance.machine.to_dict()
    return stored


def distance_from_dict(stored: dict[str, Any]) -> PatchDistance:
    if "machine" in stored:
        stored = stored | {"machine": Machine.from_dict(stored["machine"])}
        return PlaneShortfall(**stored)
    return NearestPatch(**stored) if "bank" in stored else Mahalanobis(**stored)
