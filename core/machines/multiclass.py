"""Which planes a set of classes needs, and how their values become one score a class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tensormachines.core.samples import Array

# How closely the soft minimum over a class's pairs follows its worst one.
_SHARPNESS = 4.0
_MOST_CLASSES_FOR_PAIRS = 100


def usual_multiclass(linear: bool, n_classes: int) -> Literal["ovr", "ovo"]:
    """A linear plane seldom parts one class from all the rest, but pairs grow as classes²."""
    return "ovo" if linear and n_classes <= _MOST_CLASSES_FOR_PAIRS else "ovr"


@dataclass(frozen=True)
class Scheme:
    """One plane a class against the rest, or one against one for each pair of classes.

    A pair has one plane, or with `twin` one for each side: all first sides, then all second sides.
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
        """(pair, 2): the first class and the second."""
        classes = np.arange(self.n_classes)
        return np.array(np.nonzero(classes[:, None] < classes)).T

    @cached_property
    def sides(self) -> Array:
        """(plane, 2): its own class and its rival; or (plane, 1) against the rest."""
        if not self.pairwise:
            return np.arange(self.n_classes)[:, None]
        return np.concatenate([self.pairs, self.pairs[:, ::-1]])[: self.n_planes]

    @cached_property
    def pairs_of(self) -> Array:
        """(class, class): the place of two classes in `pairs`; on the diagonal, any."""
        table = np.zeros((self.n_classes, self.n_classes), int)
        table[*self.pairs.T] = np.arange(len(self.pairs))
        return table + table.T

    @cached_property
    def _views(self) -> Array:
        """(2, class, class): times and plus these, a margin is seen from the first class."""
        classes = np.arange(self.n_classes)
        own = np.where(classes[:, None] == classes, np.inf, 0)
        return np.array([np.sign(classes - classes[:, None]), own], np.float32)

    def margins(self, values: Array, norms: Array) -> Array:
        """(sample, pair), positive for the first class. norms: |W| of the same planes."""
        if self.mirrored:
            return np.asarray(np.minimum(np.maximum(2 * values + 1, -1), 1))
        if not self.twin:
            return values
        # The nearer plane by |f| / |W| wins. The factor in common keeps the scale of f.
        half = values.shape[1] // 2
        balance = np.sqrt(norms[..., :half] / norms[..., half:])
        return np.asarray(np.abs(values[:, half:]) * balance - np.abs(values[:, :half]) / balance)

    def leads(self, margins: Array, classes: Array | slice) -> Array:
        """The margins of `pairs_of[classes]` as leads over each rival, infinite over itself."""
        return np.asarray(margins * self._views[0, classes] + self._views[1, classes])

    def scores(self, values: Array, norms: Array) -> Array:
        """(sample, class) from the planes' values (sample, plane) and their |W|.

        A class scores the soft minimum of its leads. But where one beats every rival, its pairs
        alone decide, so that prediction can skip the rest.
        """
        if not self.pairwise:
            return values
        margins = self.margins(values, norms)
        if self.n_classes == 2:
            return np.concatenate([margins, -margins], axis=1)
        leads = self.leads(margins.take(self.pairs_of, axis=1), slice(None))
        best = leads.min(axis=2).argmax(axis=1)
        own = leads[np.arange(len(best)), best]
        scores, undecided = winner_scores(own, best), own.min(axis=1) <= 0
        if undecided.any():
            scores[undecided] = _soft_minimum(leads[undecided])
        return scores


def winner_scores(leads: Array, winners: Array) -> Array:
    """(sample, class) from the leads of each sample's winner, which is always ranked first."""
    scores = -leads
    scores[np.arange(len(scores)), winners] = leads.min(axis=1)
    return scores


def _soft_minimum(leads: Array) -> Array:
    worst = leads.min(axis=-1, keepdims=True)
    closeness = np.exp(np.maximum(_SHARPNESS * (worst - leads), -40))
    return np.asarray(worst[..., 0] - np.log(closeness.sum(axis=-1)) / _SHARPNESS)
