"""Bringing a face into the standard pose by a similarity transform of its landmarks.

Points are complex numbers x + iy here, so that such a transform is z -> a·z + b.
"""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from tensormachines.core.originals import Array

SIDE = 112
# Where the face network expects the five landmarks in its square (ArcFace's template).
TEMPLATE = np.array([38.2946, 73.5318, 56.0252, 41.5493, 70.7299]) + 1j * np.array(
    [51.6963, 51.5014, 71.7366, 92.3655, 92.2041]
)
_MIDDLE = TEMPLATE.mean()
_SPREAD = TEMPLATE - _MIDDLE


class Pose(NamedTuple):
    """The point z of a cut lies at factor·z + origin in the picture."""

    factor: complex
    origin: complex

    def __call__(self, points: Array) -> Array:
        return self.factor * points + self.origin

    def numbers(self) -> tuple[float, ...]:
        return self.factor.real, self.factor.imag, self.origin.real, self.origin.imag

    @classmethod
    def of(cls, numbers: Array) -> "Pose":
        return cls(complex(*numbers[:2]), complex(*numbers[2:]))


def as_points(xy: Array) -> Array:
    return np.asarray(xy[..., 0] + 1j * xy[..., 1])


def pose_of(landmarks: Array) -> Pose:
    """The transform that brings five points nearest to the template, in least squares."""
    middle = landmarks.mean()
    spread = landmarks - middle
    factor = np.vdot(spread, spread).real / (np.vdot(spread, _SPREAD) or 1) or 1
    return Pose(complex(factor), complex(middle - factor * _MIDDLE))


def cut(picture: Image.Image, pose: Pose, side: int = SIDE) -> Array:
    """(row, column, rgb). What lies outside the picture is black."""
    return levels_of(_transformed(picture, pose, side))


def levels_of(picture: Image.Image) -> Array:
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _transformed(picture: Image.Image, pose: Pose, side: int) -> Image.Image:
    factor, origin = pose
    # Pillow puts a pixel's corner, not its centre, at whole numbers.
    origin += (0.5 + 0.5j) * (1 - factor)
    if (step := int(abs(factor) + 0.25)) > 1:
        # Interpolation alone would alias a large face, so its surroundings are averaged first.
        corners = origin + factor * side * np.array([0, 1, 1j, 1 + 1j])
        left, right = _span(corners.real, picture.width)
        top, bottom = _span(corners.imag, picture.height)
        picture = picture.reduce(step, (left, top, right, bottom))
        factor, origin = factor / step, (origin - complex(left, top)) / step
    matrix = (factor.real, -factor.imag, origin.real, factor.imag, factor.real, origin.imag)
    return picture.transform(
        (side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )


def _span(places: Array, length: int) -> tuple[int, int]:
    start = min(max(0, math.floor(places.min())), length - 1)
    return start, max(min(length, math.ceil(places.max())), start + 1)
