"""Making a picture ready for a model: shrunk whole, or cut down to its faces."""

import threading
import zlib
from bisect import insort
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal

from tensormachines.app.readers.batches import Picture
from tensormachines.app.readers.images.decoding import Size
from tensormachines.core.faces import crop as faces
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array

Crop = Literal["largest face", "every face"] | None


def prepare(levels: Array, size: Size, working_side: int, crop: Crop) -> Picture:
    if crop is None:
        return Picture([shrink(levels, working_side)], None, size)
    searched = shrink(levels, faces.SEARCH_SIDE)
    found = faces.find_faces(searched, largest_only=crop == "largest face")
    cuts = [shrink(faces.cut_face(searched, box), working_side) for box in found]
    zoom = max(size) / max(searched.shape[:2])
    boxes = [faces.Box(*(round(value * zoom) for value in box)).within(*size) for box in found]
    return Picture(cuts, boxes, size)


@dataclass
class Probe:
    """A few of a set's pictures, chosen by content so that the order of files does not matter."""

    seen: int = 0
    roomy: int = 0
    chosen: list[tuple[int, Array]] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def offer(self, picture: Picture, levels: Array) -> None:
        roomy = faces.could_hide_face(*picture.size)
        rank = zlib.crc32(picture.cuts[0].tobytes()) if roomy else 0
        with self._lock:
            self.seen += 1
            self.roomy += roomy
            if roomy and (len(self.chosen) < faces.PROBE_COUNT or rank < self.chosen[-1][0]):
                insort(self.chosen, (rank, shrink(levels, faces.SEARCH_SIDE)), key=itemgetter(0))
                del self.chosen[faces.PROBE_COUNT :]

    def wants_crop(self) -> bool:
        return 2 * self.roomy > self.seen and faces.wants_crop([one for _, one in self.chosen])
