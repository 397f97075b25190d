"""What views work on: the samples' frames and, for pictures, their originals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from tensormachines.core.compute import Compute
from tensormachines.core.originals import Extracted, Extractor, Original
from tensormachines.core.preprocessing.images import is_picture_shape, is_smooth
from tensormachines.core.samples import Array

# Fewer frames are transformed in less time than a user would notice.
_FEWEST_TO_KEEP = 500


@dataclass(frozen=True)
class Features:
    """frames: (sample, *modes), of one shape and range. flat: the samples came as flat rows.

    originals: one for each sample, where they are pictures that may be looked at in detail.
    """

    frames: Array
    originals: Sequence[Original] | None = None
    compute: Compute = field(default_factory=Compute)
    flat: bool = False

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frames.shape[1:]

    @cached_property
    def pictorial(self) -> bool:
        """Whether the frames look like pictures, whatever they were sent as."""
        return is_picture_shape(self.shape) and is_smooth(self.frames)

    def take(self, which: Array | slice) -> Self:
        originals = self.originals and [self.originals[at] for at in np.arange(len(self))[which]]
        return replace(self, frames=self.frames[which], originals=originals)

    def extract(self, extractor: Extractor, stage: str) -> list[Extracted]:
        """For each sample. What is not in its original's cache is worked out, and kept there."""
        assert self.originals is not None
        work = partial(Original.extract, extractor=extractor, networks=self.compute.networks)
        if all(extractor.key in one.extracted for one in self.originals):
            return list(map(work, self.originals))  # too quick for threads or a stage
        return self.compute.map(work, self.originals, stage)

    def kept(self, key: str, transform: Callable[[Self], Array]) -> Array:
        """transform(self), where that treats each frame alone. Originals keep their results."""
        if self.originals is None:
            return transform(self)
        found = [one.extracted.get(key) for one in self.originals]
        if missing := [at for at, one in enumerate(found) if one is None]:
            if len(missing) == len(self) < _FEWEST_TO_KEEP:
                return transform(self)
            some = self if len(missing) == len(self) else self.take(np.array(missing))
            for at, tensor in zip(missing, transform(some), strict=True):
                found[at] = self.originals[at].extracted[key] = (tensor,)
        return np.stack([one[0] for one in found if one])
