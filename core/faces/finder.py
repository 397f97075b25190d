"""What a face finder is."""

from typing import ClassVar, NamedTuple, Protocol

from tensormachines.core.originals import Array, Networks, Original
from tensormachines.core.preprocessing.images import shrink


class Box(NamedTuple):
    """In pixels. It may reach past the picture's edge."""

    left: int
    top: int
    width: int
    height: int

    def within(self, height: int, width: int) -> "Box":
        left, top = max(self.left, 0), max(self.top, 0)
        right, bottom = min(self.left + self.width, width), min(self.top + self.height, height)
        return Box(left, top, right - left, bottom - top)


class Face(NamedTuple):
    """box: (left, top, width, height) as shares of the photo's longer side.

    cut: the face at the finder's own size, as the original of a sample.
    frame: a reduced copy of it, where there is one that spares loading it.
    """

    box: Array
    cut: Original
    frame: Array | None = None

    def reduced(self, side: int) -> Array:
        return shrink(self.cut.picture(), side) if self.frame is None else self.frame

    def box_in(self, height: int, width: int) -> Box:
        return Box(*(round(edge * max(height, width)) for edge in self.box)).within(height, width)


class FaceFinder(Protocol):
    """kind: its name in stored models. side: the longest side of a photo that it makes use of."""

    kind: ClassVar[str]
    side: ClassVar[int]

    def faces(self, photo: Original, networks: Networks, *, largest_only: bool) -> list[Face]:
        """The largest first. What is costly goes through the photo's cache."""
