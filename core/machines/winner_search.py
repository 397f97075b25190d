"""Scores of a linear one-against-one machine from a few of its planes.

Mostly one class beats every rival (a Condorcet winner), and then only its own pairs count. It is
found by a guess from one plane a class, or else as the rival that beats the guess. Failing that,
all planes are asked.
"""

import numpy as np

from tensormachines.core.machines.contraction import outer_products
from tensormachines.core.machines.multiclass import Scheme, winner_scores
from tensormachines.core.machines.planes import ExplicitPlanes, Planes
from tensormachines.core.samples import Array

_FEWEST_CLASSES = 16
# The search costs about as much as asking all the planes of this many classes.
COST_IN_CLASSES = 4
# For one sample, a single product with up to so many weights is faster than the search's calls.
_FEW_WEIGHTS = 1_500_000


def search_for(planes: Planes, norms: Array, scheme: Scheme) -> "WinnerSearch | None":
    """None where it would not pay: the planes must be linear, factored and many."""
    if not isinstance(planes, ExplicitPlanes) or planes.sigma or len(planes.factors) == 1:
        return None
    many = scheme.pairwise and scheme.n_classes >= _FEWEST_CLASSES
    return WinnerSearch(planes, norms, scheme) if many else None


class WinnerSearch:
    def __init__(self, planes: ExplicitPlanes, norms: Array, scheme: Scheme) -> None:
        self._planes, self._all_norms, self._scheme = planes, norms, scheme
        count, n_pairs = scheme.n_classes, len(scheme.pairs)
        # (class, plane): the planes of each class's pairs, first sides and then any second sides.
        own = np.hstack([scheme.pairs_of + first for first in range(0, len(norms), n_pairs)])
        self._bias, self._norms = planes.bias[own], norms[own]
        # (class, size, rank x plane), so that the long axis of every product runs over planes.
        self._rest, self._last = (
            factor[own].transpose(0, 3, 2, 1).reshape(count, factor.shape[2], -1).copy()
            for factor in (outer_products(planes.factors[:-1]), planes.factors[-1])
        )
        # The guess is the class with the largest sum of signed distances from its planes.
        votes = np.zeros((count, len(norms)), norms.dtype)
        votes[scheme.sides.T, np.arange(len(norms))] = 1 / norms, -1 / norms
        self._guess_weights = np.ascontiguousarray((votes @ planes.weights).T)
        self._guess_bias = votes @ (planes.bias + 0.5 * scheme.twin)

    def pays_for(self, n_samples: int) -> bool:
        return n_samples > (1 if self._planes.weights.size <= _FEW_WEIGHTS else 0)

    def _leads(self, samples: Array, classes: Array) -> Array:
        half = samples.reshape(len(samples), self._rest.shape[1], -1) @ self._last[classes]
        shape = len(samples), -1, self._bias.shape[1]
        values = np.einsum("skp,skp->sp", half.reshape(shape), self._rest[classes].reshape(shape))
        values += self._bias[classes]
        return self._scheme.leads(self._scheme.margins(values, self._norms[classes]), classes)

    def scores(self, tensors: Array) -> Array:
        samples = tensors.reshape(len(tensors), len(self._guess_weights))
        guesses = (samples @ self._guess_weights + self._guess_bias).argmax(axis=1)
        leads = self._leads(samples, guesses)
        beaten = (leads.min(axis=1) <= 0).nonzero()[0]
        if len(beaten):
            guesses[beaten] = leads[beaten].argmin(axis=1)
            leads[beaten] = self._leads(samples[beaten], guesses[beaten])
            beaten = beaten[leads[beaten].min(axis=1) <= 0]
        scores = winner_scores(leads, guesses)
        if len(beaten):
            values = self._planes.values(samples[beaten])
            scores[beaten] = self._scheme.scores(values, self._all_norms)
        return scores
