"""Which planes a set of classes needs, and how their values become one score a class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensormachines.core.samples import Array

# How closely the soft minimum over a class's duels follows its worst one.
_SHARPNESS = 4.0


@dataclass(frozen=True)
class Scheme:
    """One plane a class against the rest, or a duel for each pair of classes.

    A duel is one plane, or with `twin` one for each side: all first sides, then all second sides.
    With `mirrored` the second side is -1 minus the first, so it is neither fitted nor stored.
    """

    n_classes: int
    pairwise: bool
    twin: bool
    mirrored: bool = False

    @property
    def n_planes(self) -> int:
        pairs = self.n_classes * (self.n_classes - 1) // 2
        return pairs * (1 + self.twin - self.mirrored) if self.pairwise else self.n_classes

    @cached_property
    def pairs(self) -> Array:
        """(duel, 2): the first class and the second."""
        classes = np.arange(self.n_classes)
        return np.array(np.nonzero(classes[:, None] < classes)).T

    @cached_property
    def sides(self) -> Array:
        """(plane, 2): its own class and its rival; or (plane, 1) against the rest."""
        if not self.pairwise:
            return np.arange(self.n_classes)[:, None]
        return np.concatenate([self.pairs, self.pairs[:, ::-1]])[: self.n_planes]

    def scores(self, values: Array, norms: Array) -> Array:
        """(sample, class) from the planes' values (sample, plane) and their |W|."""
        if not self.pairwise:
            return values
        if self.mirrored:
            margins = (2 * values + 1).clip(-1, 1)
        else:
            margins = _twin_margins(values, norms) if self.twin else values
        if self.n_classes == 2:
            return np.concatenate([margins, -margins], axis=1)
        first, second = self.pairs.T
        duels = np.full((self.n_classes, self.n_classes, len(values)), np.inf, values.dtype)
        duels[first, second], duels[second, first] = margins.T, -margins.T
        worst = duels.min(axis=1)
        others = np.exp(np.maximum(_SHARPNESS * (worst[:, None] - duels), -40)).sum(axis=1)
        return np.asarray(worst - np.log(others) / _SHARPNESS).T


def _twin_margins(values: Array, norms: Array) -> Array:
    """Positive where the first plane is nearer by |f| / |W|; on the scale of f."""
    half = len(norms) // 2
    balance = np.sqrt(norms[:half] / norms[half:])
    return np.asarray(np.abs(values[:, half:]) * balance - np.abs(values[:, :half]) / balance)
