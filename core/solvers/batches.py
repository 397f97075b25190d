"""Planes that are solved together, and the training samples that each of them sees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensormachines.core.machines.multiclass import Scheme
from tensormachines.core.samples import Array, members_of


@dataclass(frozen=True)
class PlaneBatch:
    """Samples come in blocks: one for each class where planes are for pairs, else one for all.

    planes: (plane,) places in the scheme.
    blocks: (plane, side) the blocks that a plane sees, each padded to the same number of rows.
    rows: (plane or 1, row) the sample in each row.
    signs: (plane, row) 1 for the plane's own class, -1 for a rival, 0 for padding.
    """

    planes: Array
    blocks: Array
    rows: Array
    signs: Array


class TrainingPart:
    """The samples that one fit learns from. Classes that it lacks get no planes.

    all_classes: (n,) the class of every sample, held out or not.
    samples: (row,) the training samples, in order.
    present: the classes that they have; `classes` (row,) are places in it.
    """

    def __init__(self, all_classes: Array, training: Array) -> None:
        self.all_classes = all_classes
        self.samples, self.held_out = training.nonzero()[0], (~training).nonzero()[0]
        classes = all_classes[self.samples]
        self.present = np.bincount(classes).nonzero()[0]
        self.classes = self.present.searchsorted(classes)

    @cached_property
    def members(self) -> list[Array]:
        """The rows of each class."""
        return members_of(self.classes)

    def signs(self, planes: Array) -> Array:
        """(plane, row) for planes that see every row."""
        return np.where(self.classes == planes[:, None], 1, -1)

    def blocks(self, scheme: Scheme) -> list[Array]:
        by_pairs = scheme.pairwise and scheme.n_classes > 2
        return [self.samples[rows] for rows in self.members] if by_pairs else [self.samples]


class FoldedPart(TrainingPart):
    """One class, with a plane for each fold that sees all the rest: folds share one batch."""

    def __init__(self, folds: Array, left_out: Array) -> None:
        super().__init__(np.zeros(len(folds), int), np.ones(len(folds), bool))
        self._folds, self._left_out = folds, left_out

    def signs(self, planes: Array) -> Array:
        return np.asarray(self._folds != self._left_out[planes, None], int)


def make_batches(
    scheme: Scheme, part: TrainingPart, blocks: list[Array], capacity: Callable[[int], int]
) -> Iterator[PlaneBatch]:
    if len(blocks) == 1:
        step = capacity(len(part.samples))
        for start in range(0, scheme.n_planes, step):
            planes = np.arange(start, min(start + step, scheme.n_planes))
            yield PlaneBatch(
                planes, np.zeros((len(planes), 1), int), blocks[0][None], part.signs(planes)
            )
        return
    sizes = np.array([len(block) for block in blocks])
    starts, samples = np.cumsum(sizes) - sizes, np.concatenate(blocks)
    widths = sizes[scheme.sides].max(axis=1)
    waiting = np.argsort(-widths, kind="stable")
    while len(waiting):
        width = widths[waiting[0]]
        planes = waiting[: capacity(2 * width)]
        planes = np.sort(planes[2 * widths[planes] > width])  # padding at most doubles the rows
        waiting, sides = waiting[len(planes) :], scheme.sides[planes]
        real = np.arange(width) < sizes[sides][..., None]
        rows = samples[starts[sides][..., None] + np.arange(width) * real]
        signs = real * np.array([[1], [-1]])
        yield PlaneBatch(
            planes, sides, rows.reshape(len(planes), -1), signs.reshape(len(planes), -1)
        )
