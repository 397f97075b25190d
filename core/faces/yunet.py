"""One look of the detector YuNet at pictures: its outputs as boxes, landmarks and scores.

Wu, Peng and Yu, "YuNet: A Tiny Millisecond-level Face Detector", 2023. Coordinates are (x, y),
with the centre of the top left pixel at (0, 0), as in OpenCV.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tensormachines.core.originals import Array, Networks

STRIDES = (8, 16, 32)


class Detections(NamedTuple):
    """centres, sizes: (face, xy) of the boxes. scores: (face,), from 0 to 1.

    landmarks: (face, 5, xy): the eyes, the nose and the corners of the mouth, from the left.
    """

    centres: Array
    sizes: Array
    landmarks: Array
    scores: Array

    def take(self, which: Array | slice) -> "Detections":
        return Detections(*(part[which] for part in self))

    def moved(self, scale: Array | float, shift: Array | float) -> "Detections":
        centres, sizes, landmarks, scores = self
        return Detections(centres * scale + shift, sizes * scale, landmarks * scale + shift, scores)


def joined(parts: list[Detections]) -> Detections:
    empty = Detections(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros((0, 5, 2)), np.zeros(0))
    return Detections(*map(np.concatenate, zip(empty, *parts, strict=True)))


def detect(picture: Array, networks: Networks, least_score: float) -> Detections:
    """Every cell that sees a face, so several for each. picture: (row, column, rgb) as bytes."""
    height, width = picture.shape[:2]
    step = STRIDES[-1]
    if height % step or width % step:
        padded = np.zeros((height + -height % step, width + -width % step, 3), np.uint8)
        padded[:height, :width] = picture
        picture = padded
    (output,) = networks("yunet", np.ascontiguousarray(picture))
    return _decoded(output, _grid(*picture.shape[:2], STRIDES), least_score)


def detect_doubled(picture: Array, networks: Networks, least_score: float) -> Detections:
    """The same for large faces, in the picture at twice its size. Its sides are multiples of 16."""
    (output,) = networks("yunet-doubling", picture)
    height, width = picture.shape[:2]
    return _decoded(output, _grid(2 * height, 2 * width, STRIDES[1:]), least_score)


@lru_cache(16)
def _grid(height: int, width: int, strides: tuple[int, ...]) -> Array:
    """(cell, 3): the x and y of each cell, and its stride."""
    levels = (np.mgrid[step : step + 1, 0:height:step, 0:width:step] for step in strides)
    return np.concatenate([level.reshape(3, -1)[::-1].T for level in levels], dtype=np.float32)


def _decoded(output: Array, grid: Array, least_score: float) -> Detections:
    odds = 1 + np.exp(-np.maximum(output[:2], -30))
    (seen,) = np.nonzero(odds[0] * odds[1] <= least_score**-2)
    cells, grid = output[2:, seen].T.astype(np.float64), grid[seen]
    points = cells.reshape(-1, 7, 2) * grid[:, None, 2:] + grid[:, None, :2]
    scores = (odds[0, seen] * odds[1, seen]) ** -0.5  # the geometric mean of two probabilities
    return Detections(points[:, 0], np.exp(cells[:, 2:4]) * grid[:, 2:], points[:, 2:], scores)


def overlaps(found: Detections, centre: Array, size: Array) -> Array:
    """The share of the smaller box that each has in common with the given one."""
    reach = (found.sizes + size) / 2 - np.abs(found.centres - centre)
    common = np.minimum(reach, np.minimum(found.sizes, size)).clip(0).prod(axis=1)
    return np.asarray(common / np.minimum(found.sizes.prod(axis=1), size.prod()))


def distinct(found: Detections, most_overlap: float = 0.5) -> Detections:
    """Non-maximum suppression: the best of each group of overlapping boxes, best first."""
    if len(found.scores) < 2:
        return found
    left = found.scores.copy()
    kept = []
    while left[best := left.argmax()] > 0:
        kept.append(best)
        left[overlaps(found, found.centres[best], found.sizes[best]) > most_overlap] = 0
        left[best] = 0
    return found.take(np.array(kept, int))
