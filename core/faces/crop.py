"""Cutting faces out of photos, so that a model never learns the wall behind.

Pictures are arrays (row, column) or (row, column, rgb) of levels from 0 to 255.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from PIL import Image

from tensormachines.core.faces import cascade
from tensormachines.core.faces.cascade import glance, region, search
from tensormachines.core.faces.finder import Box, Face, FaceFinder
from tensormachines.core.originals import Extracted, Networks, Original
from tensormachines.core.preprocessing.images import WORKING_SIDE, shrink
from tensormachines.core.samples import Array

SEARCH_SIDE = 1000  # the longest side at which to decode a photo
PROBE_COUNT = 7  # pictures that decide whether a set is cropped
SMALL_SHARE = 0.45  # of the frame's area: a larger face is a tight crop already

PORTRAIT_SHARE = 0.6  # the same, for the box from hair to chin
LARGEST_PORTRAIT = 256  # an upright picture this small is a tight crop, face seen or not

# Stored models depend on these: the size of a cut face, and its box in sides of the face's square.
FACE_SIZE = (92, 112)
BOX_WIDTH = 1.04
BOX_LIFT = 0.06


@dataclass(frozen=True)
class CascadeSearch:
    """An extractor: the boxes (face, 4) as Face has them, then each face's cut."""

    largest_only: bool
    side: ClassVar[int] = SEARCH_SIDE

    @property
    def key(self) -> str:
        return "cascade-largest" if self.largest_only else "cascade"

    def __call__(self, picture: Array, networks: Networks) -> Extracted:
        searched = shrink(picture, SEARCH_SIDE)
        boxes = find_faces(searched, largest_only=self.largest_only)
        shares = np.reshape(boxes, (-1, 4)) / max(searched.shape[:2])
        return shares, *(cut_face(searched, box) for box in boxes)


class CascadeFinder(FaceFinder):
    kind = "cascade"
    side = SEARCH_SIDE

    def faces(self, photo: Original, networks: Networks, *, largest_only: bool) -> list[Face]:
        boxes, *cuts = photo.extract(CascadeSearch(largest_only), networks)
        return [Face(box, Original.of(cut)) for box, cut in zip(boxes, cuts, strict=True)]


class PortraitFinder(CascadeFinder):
    """For a model of tight crops. It takes another such crop whole, and searches a scene."""

    kind = "portrait"

    def faces(self, photo: Original, networks: Networks, *, largest_only: bool) -> list[Face]:
        height, width = photo.size
        whole = [Face(np.array([0, 0, width, height]) / max(photo.size), photo)]
        if not could_hide_face(height, width):
            return whole
        faces = super().faces(photo, networks, largest_only=largest_only)
        if not faces:
            return whole if width <= height <= min(1.5 * width, LARGEST_PORTRAIT) else []
        box = faces[0].box_in(height, width)
        return whole if box.width * box.height > PORTRAIT_SHARE * height * width else faces


def already_cut(cut: Array) -> Original:
    """A face that the cascade cut out of a photo that is gone, as in a store of format 1."""
    whole = np.array([[0, 0, *cut.shape[1::-1]]]) / max(cut.shape[:2])
    return replace(Original.of(cut), extracted={CascadeSearch(True).key: (whole, cut)})


def could_hide_face(height: int, width: int) -> bool:
    """False for thumbnails, in which a small face would be too few pixels to recognise."""
    return max(height, width) > WORKING_SIDE


def wants_crop(pictures: Sequence[Array]) -> bool:
    """Whether most pictures show a face that is a small part of the frame."""

    def has_small_face(levels: Array) -> bool:
        face = glance(_grey(levels))
        return face is not None and face.side**2 < SMALL_SHARE * math.prod(levels.shape[:2])

    return _most(pictures, has_small_face)


def are_portraits(pictures: Sequence[Array]) -> bool:
    """Whether most pictures are filled by a face."""

    def is_portrait(levels: Array) -> bool:
        small = shrink(levels, WORKING_SIDE // 2)
        return any(
            2 * box.width > min(small.shape[:2]) for box in find_faces(small, largest_only=True)
        )

    return _most(pictures, is_portrait)


def _most(pictures: Sequence[Array], holds: Callable[[Array], bool]) -> bool:
    """Whether it holds for more than half, looking at no more of them than it takes."""
    tally = {True: 0, False: 0}
    for levels in pictures:
        tally[answer := bool(holds(levels))] += 1
        if 2 * tally[answer] > len(pictures):
            return answer
    return False


def find_faces(levels: Array, *, largest_only: bool = False) -> list[Box]:
    """A box from hair to chin around each face, the largest first. That alone is found sooner."""
    return [_box(face) for face in search(_grey(levels), largest_only=largest_only)]


def cut_face(levels: Array, box: Box) -> Array:
    """The box's content at one size for all, in the picture's own type and colour."""
    if levels.dtype != np.uint8 and levels.ndim == 3:
        return np.stack([cut_face(band, box) for band in np.moveaxis(levels, -1, 0)], axis=-1)
    area = (box.left, box.top, box.left + box.width, box.top + box.height)
    return np.asarray(region(Image.fromarray(levels), area, FACE_SIZE))


def _box(face: cascade.Face) -> Box:
    width = face.side * BOX_WIDTH
    height = width * FACE_SIZE[1] / FACE_SIZE[0]
    left, top = face.x - width / 2, face.y - face.side * BOX_LIFT - height / 2
    return Box(round(left), round(top), round(width), round(height))


def as_bytes(levels: Array) -> Array:
    """A 16-bit picture may use only a sliver of its range, so finer levels are stretched."""
    if levels.dtype == np.uint8:
        return levels
    return np.asarray(((levels - levels.min()) * (255 / (np.ptp(levels) or 1))).round(), np.uint8)


def _grey(levels: Array) -> Image.Image:
    return Image.fromarray(as_bytes(levels)).convert("L")
