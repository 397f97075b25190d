"""Finding faces in pictures and cutting them out, so that a model never learns the wall behind."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tensormachines.core.pictures import shrink
from tensormachines.core.samples import Array

SEARCH_SIDE = 640
PROBE_COUNT = 7
FACE_SHAPE = (112, 92)


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def could_hide_face(height: int, width: int) -> bool:
    return max(height, width) > 128


def wants_crop(pictures: Sequence[Array]) -> bool:
    return 2 * sum(bool(find_faces(one)) for one in pictures) > len(pictures)


def find_faces(levels: Array) -> list[Box]:
    small = shrink(levels, 320)
    zoom = levels.shape[0] / small.shape[0]
    found = _cascade().detect_multi_scale(small, 1.2, 1, (24, 24), small.shape[:2])
    found.sort(key=lambda one: -one["width"])
    return [Box(*(round(one[key] * zoom) for key in ("c", "r", "width", "height"))) for one in found]


def cut_face(levels: Array, box: Box) -> Array:
    part = levels[box.top : box.top + box.height, box.left : box.left + box.width]
    return np.asarray(Image.fromarray(part.astype(np.uint8)).resize(FACE_SHAPE[::-1]))


@cache
def _cascade() -> Any:
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename())
