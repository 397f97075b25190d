"""Scoring a photo by its oddest patches, which also says where they are."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from tensormachines.core.machines.patch_distances import (
    NearestPatch,
    PatchDistance,
    distance_from_dict,
    distance_to_dict,
    unit_rows,
)
from tensormachines.core.machines.scorer import PatchMap, Scored, Scorer
from tensormachines.core.samples import Array

Scale = Literal["fine", "coarse", "whole", "layout"]

# For a square photo: 336 and 224 pixels a side.
FINE_PATCHES, COARSE_PATCHES = 576, 256
# A defect may be small, but a single patch may be odd by chance.
_TOP_SHARE, _FEWEST_TOP = 0.005, 2


@dataclass(frozen=True)
class PhotoPatches:
    """One photo at four scales, each int8 (row, column, feature).

    whole, layout: a single patch each. One says what it shows; the other, which colour is where.
    outline: a small grey copy, uint8 (row, column), whose edges sharpen the map.
    """

    fine: Array
    coarse: Array
    whole: Array
    layout: Array
    outline: Array

    def rows(self, scale: Scale) -> Array:
        """(patch, feature)."""
        grid: Array = getattr(self, scale)
        return grid.reshape(-1, grid.shape[-1])


class Term(NamedTuple):
    scale: Scale
    weight: float
    distance: PatchDistance


@dataclass(frozen=True)
class PatchScorer(Scorer):
    """The weighted sum, over its terms, of the log distance of a photo's farthest patches.

    Logarithms need no common unit, which a handful of photos could not estimate.
    """

    terms: list[Term]

    kind: ClassVar[str] = "patches"

    def score(self, tensors: Array) -> Scored:
        """tensors: PhotoPatches (sample,), since each photo keeps its own proportions."""
        maps = [self.map_of(photo) for photo in tensors]
        is_local = self.terms[0].scale == "fine"
        return Scored(np.array([one.signal for one in maps]), maps if is_local else None)

    def map_of(self, photo: PhotoPatches) -> PatchMap:
        scales = {term.scale for term in self.terms}
        patches = {scale: unit_rows(photo.rows(scale)) for scale in scales}
        signal, grids = 0.0, []
        for scale, weight, distance in self.terms:
            distances = distance(patches[scale])
            count = max(_FEWEST_TOP, round(_TOP_SHARE * len(distances)))
            signal += weight * float(np.log(np.sort(distances)[-count:].mean()))
            grids.append(weight * np.log(distances).reshape(getattr(photo, scale).shape[:2]))
        return PatchMap(signal, grids, photo.outline)

    @property
    def flops_per_sample(self) -> int:
        counts = {"fine": FINE_PATCHES, "coarse": COARSE_PATCHES}
        return sum(counts.get(term.scale, 1) * term.distance.flops for term in self.terms)

    @property
    def nbytes(self) -> int:
        distances = (term.distance for term in self.terms)
        return sum(4 * one.bank.size for one in distances if isinstance(one, NearestPatch))

    def to_dict(self) -> dict[str, Any]:
        return {"terms": [(*term[:2], distance_to_dict(term.distance)) for term in self.terms]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        terms = stored["terms"]
        return cls([Term(scale, weight, distance_from_dict(one)) for scale, weight, one in terms])
