"""Finding faces and their landmarks, at any size and tilt.

A lenient scan of a pyramid proposes places. Each is then cut out upright at one size and looked at
again: that look decides whether it is a face, and gives landmarks that tilt and size do not bias.
"""

import cmath
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from tensormachines.core.faces import yunet
from tensormachines.core.faces.alignment import (
    SIDE,
    TEMPLATE,
    Pose,
    as_points,
    cut,
    levels_of,
    pose_of,
)
from tensormachines.core.originals import Array, Networks

WHOLE_SIDE = 200  # a larger picture is first halved, which still shows faces 30 pixels wide
SMALL_FACE = 48  # with none wider than this, smaller ones are sought too
FINE_SIDE = 2048  # but not in a picture larger than this
LARGEST_FACE = 256  # in pixels; the detector is unsure of larger ones
PYRAMID_STEP = 4
TILE, TILE_OVERLAP = 1024, 128  # bound the memory of one look
PROPOSING_SCORE, FACE_SCORE, SURE_SCORE = 0.3, 0.8, 0.91
# Only the detector's head for large faces follows a tilt, so a close look enlarges the face.
LOOK_SIDE, LOOK_ZOOM = 256, 2.2
SETTLED = 0.2  # the change of pose, in radians and in the logarithm of size, that ends the looks
MOST_LOOKS = 4
MOST_PLACES = 1000  # bounds the time that a face-like pattern can take
ROTATED_SIDE = 256
ROTATIONS = (50, 90, 180, 270, 310)


class Face(NamedTuple):
    """centre, landmarks (5,): points x + iy. size: (width, height) of the straightened face."""

    centre: complex
    size: Array
    landmarks: Array
    score: float

    def covers(self, point: complex) -> bool:
        return bool(abs(self.centre - point) < 0.5 * self.size[0])


def find_faces(picture: Image.Image, networks: Networks) -> list[Face]:
    """The faces, surest first. picture: of mode RGB or L."""
    side = max(picture.size)
    is_halved = side > WHOLE_SIDE
    faces = _confirmed(picture, _scan(picture, 1 + is_halved, networks), networks, FACE_SCORE)
    if is_halved and side <= FINE_SIDE and all(face.size[0] < SMALL_FACE for face in faces):
        places = _places(_tiles(picture, 1, networks))
        fresh = [each for each in places if not any(face.covers(each.mean()) for face in faces)]
        faces = _distinct(faces + _confirmed(picture, fresh, networks, FACE_SCORE))
    if all(face.score < SURE_SCORE for face in faces):
        others = _confirmed(picture, _rotated(picture, networks), networks, SURE_SCORE)
        faces = _distinct(faces + others)
    if not faces and side < 1.5 * min(picture.size):  # It may be cut too tightly for the scan.
        return _confirmed(picture, [filling(*picture.size)], networks, FACE_SCORE)
    return faces


def _places(parts: Iterable[yunet.Detections]) -> list[Array]:
    """The landmarks of each place that was seen."""
    return list(as_points(yunet.distinct(yunet.joined(list(parts))).landmarks[:MOST_PLACES]))


def _scan(picture: Image.Image, scale: int, networks: Networks) -> list[Array]:
    level = picture.reduce(scale) if scale > 1 else picture
    found = list(_tiles(level, scale, networks))
    while min(level.size) > LARGEST_FACE:
        level, scale = level.reduce(PYRAMID_STEP), scale * PYRAMID_STEP
        found += _tiles(level, scale, networks)
    return _places(found)


def _tiles(level: Image.Image, scale: int, networks: Networks) -> Iterator[yunet.Detections]:
    levels = levels_of(level)
    for top in range(0, max(1, level.height - TILE_OVERLAP), TILE - TILE_OVERLAP):
        for left in range(0, max(1, level.width - TILE_OVERLAP), TILE - TILE_OVERLAP):
            tile = levels[top : top + TILE, left : left + TILE]
            found = yunet.detect(tile, networks, PROPOSING_SCORE)
            yield found.moved(scale, np.array([left, top]) * scale + (scale - 1) / 2)


def _rotated(picture: Image.Image, networks: Networks) -> list[Array]:
    """Places in a picture that is far from upright."""
    scale = -(-max(picture.size) // ROTATED_SIDE)
    small = picture.reduce(scale)
    places: list[Array] = []
    for degrees in ROTATIONS:
        rotated = small.rotate(degrees, expand=degrees % 90 == 0)
        factor = cmath.rect(scale, math.radians(degrees))
        pose = Pose(factor, _middle(*picture.size) - factor * _middle(*rotated.size))
        found = yunet.detect(levels_of(rotated), networks, 2 * PROPOSING_SCORE)
        places += [pose(each) for each in _places([found])]
    return places


def filling(width: int, height: int) -> Array:
    """The landmarks of a face that fills the picture."""
    factor = max(width, height) / (0.8 * SIDE)
    return np.asarray(_middle(width, height) + factor * (TEMPLATE - TEMPLATE[2] + 8j))


def _middle(width: int, height: int) -> complex:
    return complex(width - 1, height - 1) / 2


def _confirmed(
    picture: Image.Image, places: list[Array], networks: Networks, least_score: float
) -> list[Face]:
    looked = (_look_closely(picture, landmarks, networks) for landmarks in places)
    return _distinct([face for face in looked if face and face.score >= least_score])


def _distinct(faces: list[Face]) -> list[Face]:
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if not any(other.covers(face.centre) or face.covers(other.centre) for other in kept):
            kept.append(face)
    return kept


def _look_closely(picture: Image.Image, landmarks: Array, networks: Networks) -> Face | None:
    """The detector sees a tilted face as more upright than it is, so it looks until that ends."""
    middle = _middle(LOOK_SIDE, LOOK_SIDE)
    for _ in range(MOST_LOOKS):
        guess = pose_of(landmarks)
        factor = guess.factor / LOOK_ZOOM
        pose = Pose(factor, guess.factor * (1 + 1j) * SIDE / 2 + guess.origin - factor * middle)
        halved = cut(picture, Pose(2 * factor, pose.origin + factor * (0.5 + 0.5j)), LOOK_SIDE // 2)
        found = yunet.detect_doubled(halved, networks, PROPOSING_SCORE)
        near = np.abs(as_points(found.centres) - middle) < 0.3 * SIDE * LOOK_ZOOM
        near &= found.sizes[:, 1] > 0.4 * SIDE * LOOK_ZOOM
        if not near.any():
            return None
        found = found.take(near & (found.scores > found.scores[near].max() - 0.1))
        landmarks = pose(as_points(found.landmarks.mean(axis=0)))
        if abs(cmath.log(pose_of(landmarks).factor / guess.factor)) < SETTLED:
            break
    centre = complex(pose(as_points(found.centres.mean(axis=0))))
    return Face(centre, found.sizes.mean(axis=0) * abs(factor), landmarks, found.scores.max())
