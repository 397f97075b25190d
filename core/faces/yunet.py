"""One look of the detector YuNet at pictures: its outputs as boxes, landmarks and scores.

Wu, Peng and Yu, "YuNet: A Tiny Millisecond-level Face Detector", 2023. Coordinates are (x, y),
with the centre of the top left pixel at (0, 0), as in OpenCV.
"""

from typing import NamedTuple

import numpy as np

from tensormachines.core.originals import Array, Networks

NETWORK = "yunet"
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
    outputs = [each[0] for each in networks(NETWORK, np.ascontiguousarray(picture[None]))]

    # The score is the geometric mean of two probabilities, so each is at least its square.
    least_logit = np.log(least_score**2 / (1 - least_score**2))
    parts = []
    for stride, output in zip(STRIDES, outputs, strict=True):
        rows, columns = np.nonzero(np.minimum(output[0], output[1]) > least_logit)
        part = np.empty((len(rows), 19))
        part[:, :16], part[:, 16], part[:, 17], part[:, 18] = (
            output[:, rows, columns].T,
            columns,
            rows,
            stride,
        )
        parts.append(part)
    cells = np.concatenate(parts)
    scores = (1 + np.exp(-cells[:, :2])).prod(axis=1) ** -0.5
    kept = scores >= least_score
    cells = cells[kept]
    corners, strides = cells[:, 16:18], cells[:, 18:]
    return Detections(
        (corners + cells[:, 2:4]) * strides,
        np.exp(cells[:, 4:6]) * strides,
        (corners[:, None] + cells[:, 6:16].reshape(-1, 5, 2)) * strides[:, None],
        scores[kept],
    )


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
