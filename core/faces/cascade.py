"""Where the faces are in a grey picture, by scikit-image's cascade.

The cascade rounds its features at every scale but its own, and its merged boxes wander. So it only
ever runs at its own size, on resized pictures. A sparse, lenient scan proposes places. A close look
at each counts the windows that see a face: their number decides, and their mean is a steady box.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from tensormachines.core.samples import Array

WINDOW = 24  # the cascade's own size
SCAN_STEP = 1.2
SCAN_SLACK = 0.2  # by which a window may miss each stage's threshold
LOOK_SIDE = 34
LOOK_SCALES = 1.1 ** np.arange(-3, 4)
SURE_VOTES = 25  # textures seldom reach this
LEAST_VOTES = 7  # for a lone face that fills the picture
PROVEN_VOTES = 30  # a place with fewer must also be as symmetric as faces are
BLOB_SYMMETRY = 0.9  # only a smooth highlight is more so
SIZE_RANGE = 4  # faces this many times smaller than a sure one are bystanders
MOST_LOOKS = 150  # at one scale; bounds the time that a face-like pattern can take
GLANCE_SHARE = 1 / 25  # of the longest side: the least face that a glance looks for
TILT = 18  # degrees; the cascade itself bears about ten
RIM = 4  # a face may touch the picture's edge

Detector = Callable[[Array, int, float], Array]  # levels, stride, slack -> (window, xy)


class Face(NamedTuple):
    """The square from brow to mouth: its centre and side in pixels, and the windows behind it."""

    x: float
    y: float
    side: float
    votes: int

    @property
    def sure(self) -> bool:
        return self.votes >= SURE_VOTES

    def overlaps(self, other: "Face") -> bool:
        distance = max(abs(self.x - other.x), abs(self.y - other.y))
        return distance < 0.6 * max(self.side, other.side)


def search(grey: Image.Image, *, largest_only: bool) -> list[Face]:
    """The faces, largest first. The dearer detectors are tried only until a face is sure."""
    size_range = 1 if largest_only else SIZE_RANGE
    found: list[Face] = []
    for detect, least_share in ((_in_plain_light, 0), (_in_harsh_light, 0.1), (_tilted, 0.1)):
        if not any(face.sure for face in found):
            found += _descend(grey, least_share, size_range, detect)
    return _distinct(found)[: 1 if largest_only else None]


def glance(grey: Image.Image) -> Face | None:
    """The largest face, if one is plain to see. Cheap also where there is none."""
    found = _descend(grey, GLANCE_SHARE, 1, lambda view, step, _: _in_plain_light(view, step, 0))
    return next(iter(_distinct(found)), None)


def _distinct(found: list[Face]) -> list[Face]:
    kept: list[Face] = []
    for face in sorted(found, key=lambda face: -face.votes):
        if (face.sure or not kept) and not any(face.overlaps(other) for other in kept):
            kept.append(face)
    return sorted(kept, key=lambda face: -face.side)


def _descend(
    grey: Image.Image, least_share: float, size_range: float, detect: Detector
) -> list[Face]:
    """Large sizes are cheap to scan, and a face among them spares the dear small ones."""
    found: list[Face] = []
    side, least_side = float(min(grey.size)), max(WINDOW, least_share * max(grey.size))
    while side >= max([least_side, *(face.side / size_range for face in found if face.sure)]):
        for place in _scan(grey, side, detect):
            if not any(face.sure and face.overlaps(place) for face in found):
                place = _settle(grey, place, detect)
                if _is_face(grey, place):
                    found.append(place)
        side /= SCAN_STEP
    return found


def _scan(grey: Image.Image, side: float, detect: Detector) -> Iterator[Face]:
    zoom = side / WINDOW
    size = round(grey.width / zoom), round(grey.height / zoom)
    level = np.asarray(grey.resize(size, Image.Resampling.BILINEAR, reducing_gap=2))
    centres = (detect(np.pad(level, RIM, "edge"), 2, SCAN_SLACK) - RIM) * zoom
    crowds = []
    while len(centres):
        near = np.abs(centres - centres[0]).max(axis=1) < side / 4
        crowds.append(centres[near])
        centres = centres[~near]
    for crowd in sorted(crowds, key=len, reverse=True)[:MOST_LOOKS]:
        x, y = crowd.mean(axis=0)
        yield Face(x, y, side, 0)


def _settle(grey: Image.Image, place: Face, detect: Detector) -> Face:
    """Move to the middle of the windows that see a face, wherever the scan happened to hit."""
    for promising in (0, 3, 6):
        if place.votes >= promising:
            place = _look(grey, place, detect)
    return place


def _is_face(grey: Image.Image, place: Face) -> bool:
    """A picture has few large places and many small ones to be fooled by, so small need more."""
    if place.votes >= PROVEN_VOTES:
        return True
    needed = min(SURE_VOTES, LEAST_VOTES * (min(grey.size) / place.side) ** 0.6)
    return (
        place.votes >= needed and needed / 2 / place.votes < _symmetry(grey, place) < BLOB_SYMMETRY
    )


def _symmetry(grey: Image.Image, place: Face) -> float:
    """How well brows, eyes and mouth mirror, about the best upright axis. Side light spares it."""
    x, y, side, _ = place
    reach = 0.42 * side
    patch = region(grey, (x - reach, y - reach, x + reach, y + reach), (32, 32))
    slopes = np.gradient(np.log(np.asarray(patch) + 8.0), axis=0)
    edges = np.sign(slopes) * np.sqrt(np.abs(slopes))
    parts = (edges[:, max(shift, 0) : 32 + min(shift, 0)] for shift in range(-8, 9))
    centred = (part - part.mean() for part in parts)
    return max(float(np.vdot(one, one[:, ::-1]) / (np.vdot(one, one) or 1)) for one in centred)


def _look(grey: Image.Image, place: Face, detect: Detector) -> Face:
    x, y, side, _ = place
    reach = side * LOOK_SCALES[-1] * LOOK_SIDE / WINDOW / 2
    middle = 2 * WINDOW
    around = region(grey, (x - reach, y - reach, x + reach, y + reach), (2 * middle, 2 * middle))
    seen = []
    for scale in LOOK_SCALES:
        half = middle * scale / LOOK_SCALES[-1]
        box = (middle - half, middle - half, middle + half, middle + half)
        patch = np.asarray(around.resize((LOOK_SIDE, LOOK_SIDE), Image.Resampling.BILINEAR, box))
        # The cascade is not symmetric, so the mirror image is a second opinion.
        for view, sign in ((patch, 1), (patch[:, ::-1], -1)):
            offsets = (detect(view, 1, 0) - LOOK_SIDE / 2) * (sign, 1) * scale / WINDOW
            seen += [(across, down, np.log(scale)) for across, down in offsets]
    if not seen:
        return place._replace(votes=0)
    across, down, growth = np.mean(seen, axis=0)
    return Face(x + across * side, y + down * side, side * np.exp(growth), len(seen))


def region(
    picture: Image.Image, area: tuple[float, float, float, float], size: tuple[int, int]
) -> Image.Image:
    """Resize the area (left, top, right, bottom). Past the picture's edge, the edge goes on."""
    left, top = (int(np.floor(edge)) for edge in area[:2])
    right, bottom = (int(np.ceil(edge)) for edge in area[2:])
    inside = max(left, 0), max(top, 0), min(right, picture.width), min(bottom, picture.height)
    part = np.asarray(picture.crop(inside))
    padding = [(inside[1] - top, bottom - inside[3]), (inside[0] - left, right - inside[2])]
    whole = Image.fromarray(np.pad(part, padding + [(0, 0)] * (part.ndim - 2), "edge"))
    box = area[0] - left, area[1] - top, area[2] - left, area[3] - top
    return whole.resize(size, Image.Resampling.BILINEAR, box)


def _in_harsh_light(levels: Array, stride: int, slack: float) -> Array:
    """The windows that pass with the light evened out: all round, and from side to side."""
    from scipy.ndimage import gaussian_filter

    logs = np.log(levels.astype(np.float32) + 8)
    lights = gaussian_filter(logs, 6), 0.7 * gaussian_filter(logs, (12, 2))
    views = (100 * np.exp(logs - light) for light in lights)
    return np.concatenate([_in_plain_light(view, stride, 4 * slack) for view in views])


def _tilted(levels: Array, stride: int, slack: float) -> Array:
    """The windows that pass with the picture turned either way, turned back."""
    picture, middle = Image.fromarray(levels), np.array(levels.shape[::-1]) / 2
    centres = []
    for degrees in (TILT, -TILT):
        turned = picture.rotate(degrees, Image.Resampling.BILINEAR, fillcolor=int(levels.mean()))
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        offsets = _in_plain_light(np.asarray(turned), stride, slack) - middle
        centres.append(middle + offsets @ np.array([[cos, sin], [-sin, cos]]))
    return np.concatenate(centres)


def _in_plain_light(levels: Array, stride: int, slack: float) -> Array:
    """(window, xy): the centre of every window that passes the cascade."""
    padded = np.zeros(np.add(levels.shape, 1), np.float32)  # the last row and column are not tried
    # Centred, since the cascade sums whole pictures in single precision.
    padded[:-1, :-1] = levels - np.float32(round(levels.mean()))
    found = _cascade(slack).detect_multi_scale(
        padded,
        scale_factor=2,
        step_ratio=stride,
        min_size=(WINDOW, WINDOW),
        max_size=(WINDOW + 1, WINDOW + 1),
        min_neighbor_number=1,
        intersection_score_threshold=2,  # above 1, no two windows are merged
    )
    return np.array([(one["c"] + WINDOW / 2, one["r"] + WINDOW / 2) for one in found]).reshape(
        -1, 2
    )


@cache
def _cascade(slack: float) -> Any:
    from skimage.data import lbp_frontal_face_cascade_filename
    from skimage.feature import Cascade

    return Cascade(lbp_frontal_face_cascade_filename(), eps=slack + 1e-5)
