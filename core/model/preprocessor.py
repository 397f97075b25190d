"""From one decoded picture to what a model needs of it, so that the picture can be let go."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tensormachines.core.faces.finder import Box, FaceFinder
from tensormachines.core.originals import (
    ORIGINAL_SIDE,
    Extractor,
    Networks,
    Original,
    Size,
    no_networks,
)
from tensormachines.core.preprocessing.images import WORKING_SIDE, shrink
from tensormachines.core.samples import Array, Samples


class Prepared(NamedTuple):
    """The samples that one picture gives: itself, or one for each of its faces.

    size: (height, width) of the upright picture as it was sent, in which the boxes lie.
    reduced, originals, boxes: one for each sample. nbytes: the memory that they hold.
    """

    size: Size
    reduced: list[Array]
    originals: list[Original]
    boxes: list[Box] | None
    nbytes: int


class Preparer(Protocol):
    """Called for each picture as it is decoded, on any thread."""

    @property
    def side(self) -> int:
        """A picture need not be decoded longer than this."""

    @property
    def needs_pictures(self) -> bool:
        """Whether matrices must go through it too, as pictures."""

    def __call__(self, levels: Array, size: Size) -> Prepared: ...


@dataclass(frozen=True)
class Preprocessor(Preparer):
    """For predictions. It is small, so it can be sent to the process that decodes."""

    working_side: int = WORKING_SIDE
    finder: FaceFinder | None = None
    extractors: tuple[Extractor, ...] = ()
    largest_only: bool = False
    networks: Networks = no_networks

    @property
    def side(self) -> int:
        steps = (self.finder,) if self.finder else self.extractors
        # Twice the working side, so that the last reduction is always the same filter's.
        return max([2 * self.working_side, *(step.side for step in steps)])

    @property
    def needs_pictures(self) -> bool:
        return bool(self.finder or self.extractors)

    def __call__(self, levels: Array, size: Size) -> Prepared:
        if self.finder is None:
            boxes, reduced = None, [shrink(levels, self.working_side)]
            # As in training, extractors see no more of a picture than is kept.
            detailed = [Original.of(shrink(levels, ORIGINAL_SIDE) if self.extractors else levels)]
        else:
            photo = Original.of(levels)
            faces = self.finder.faces(photo, self.networks, largest_only=self.largest_only)
            boxes, detailed = [face.box_in(*size) for face in faces], [face.cut for face in faces]
            reduced = [face.reduced(self.working_side) for face in faces]
        originals = [self._extracted(one) for one in detailed]
        kept = [array for one in originals for found in one.extracted.values() for array in found]
        return Prepared(size, reduced, originals, boxes, sum(a.nbytes for a in reduced + kept))

    def _extracted(self, original: Original) -> Original:
        found = {one.key: original.extract(one, self.networks) for one in self.extractors}
        return Original(original.size, None, found)


def samples_of(pictures: Sequence[Prepared]) -> Samples:
    reduced = [one for picture in pictures for one in picture.reduced]
    originals = [one for picture in pictures for one in picture.originals]
    return Samples(reduced, pictures=True, originals=originals)
