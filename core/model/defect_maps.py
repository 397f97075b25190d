"""From a photo's patch scores to a map of its defects, boxes around them, and the pixel AUC."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from tensormachines.core.machines.scorer import PatchMap
from tensormachines.core.preprocessing.images import resize
from tensormachines.core.samples import Array

# In pixels of the outline, where a patch has 7, and in squared levels.
_WINDOW, _FLAT_VARIANCE = 9, 4.0
_MOST_REGIONS = 20
_AUC_BINS = 1 << 14


class Region(NamedTuple):
    """The edges are shares of the picture's width and height."""

    left: float
    top: float
    right: float
    bottom: float
    score: float


@dataclass(frozen=True)
class DefectMap:
    """centre, spread: bring the patches' signal to the scale of the anomaly score."""

    patches: PatchMap
    centre: float
    spread: float

    @property
    def peak(self) -> float:
        """The anomaly score that the patches alone would give. 0 is a typical good photo's."""
        return (self.patches.signal - self.centre) / self.spread

    def values(self) -> Array:
        """(row, column) over the whole picture, on the scale of the anomaly score."""
        outline = self.patches.outline.astype(np.float32)
        logs = sum(_enlarged(grid, outline.shape) for grid in self.patches.grids)
        distances = np.exp(logs - np.max(logs))
        sharp = np.log(np.maximum(_guided(distances, outline), distances.min()))
        return np.asarray(self.peak + (sharp - sharp.max()) / self.spread, np.float32)

    def regions(self, anomaly_score: float, threshold: float) -> list[Region]:
        """For a flagged picture, the worst first. All of it, if no spot is odder than usual."""
        if self.peak <= min(0, threshold):
            return [Region(0, 0, 1, 1, anomaly_score)]
        # The photo's score may be past the threshold by its other signals' help.
        first, *others = regions_above(self.values(), min(threshold, self.peak - 1), margin=1)
        return [first, *(region for region in others if region.score > threshold)]


def regions_above(values: Array, level: float, margin: int = 0) -> list[Region]:
    """Around each connected stretch of (row, column) values above the level, the highest first."""
    from scipy import ndimage

    spots, regions = ndimage.label(values > level, np.ones((3, 3)))[0], []
    for number, window in enumerate(ndimage.find_objects(spots), 1):
        excess = np.where(spots[window] == number, values[window] - level, 0)
        # A strong defect also raises what is around it, so the box keeps to its core.
        core = np.argwhere(excess >= excess.max() / 3) + [axis.start for axis in window]
        top, left = (core.min(axis=0) - margin).clip(0) / values.shape
        bottom, right = ((core.max(axis=0) + 1 + margin) / values.shape).clip(max=1)
        regions.append(Region(*map(float, (left, top, right, bottom, level + excess.max()))))
    return sorted(regions, key=lambda region: -region.score)[:_MOST_REGIONS]


def _enlarged(grid: Array, shape: tuple[int, ...]) -> Array:
    picture = Image.fromarray(grid.astype(np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def _guided(values: Array, guide: Array) -> Array:
    """The guided filter: in each window, the values as a line in the guide's levels.

    A crack is far thinner than a patch. This moves a patch's score onto the pixels that earned it.
    """
    from scipy.ndimage import uniform_filter

    def mean(field: Array) -> Array:
        return np.asarray(uniform_filter(field, _WINDOW))

    level, value = mean(guide), mean(values)
    variance = mean(guide * guide) - level * level
    slope = (mean(guide * values) - level * value) / (variance + _FLAT_VARIANCE)
    return np.asarray(mean(slope) * guide + mean(value - slope * level))


def pixel_auc(pictures: Iterable[tuple[DefectMap, Array | None]]) -> float | None:
    """Each map with its mask: True on a defect, or None for a good picture. All weigh the same.

    Scores are counted in fine bins, so that memory does not grow with the pictures.
    """
    counts = np.zeros(2 * _AUC_BINS)
    for one, mask in pictures:
        values = one.values() if mask is None else resize(one.values(), *mask.shape)
        bins = ((0.5 + np.arctan(values / 8) / np.pi) * (_AUC_BINS - 1)).astype(np.intp)
        bins += 0 if mask is None else _AUC_BINS * mask
        counts += np.bincount(bins.ravel(), minlength=len(counts)) / bins.size
    good, faulty = counts.reshape(2, -1)
    if not (good.any() and faulty.any()):
        return None
    return float(faulty @ (good.cumsum() - good / 2) / (good.sum() * faulty.sum()))
