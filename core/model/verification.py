"""Whether two faces are one person's, with no model."""

from statistics import NormalDist
from typing import NamedTuple

from tensormachines.core.samples import Array

PAIR_STRANGER_RATE = 0.001
# The cosine between single photos of two people.
_STRANGERS = NormalDist(0.1, 0.087)


class Verdict(NamedTuple):
    same: bool
    similarity: float
    threshold: float


def verify(first: Array, second: Array, stranger_rate: float = PAIR_STRANGER_RATE) -> Verdict:
    """Of two embeddings. stranger_rate: the share of pairs of two people that may pass."""
    similarity = min(1.0, float(first @ second))
    threshold = 2 * _STRANGERS.mean - _STRANGERS.inv_cdf(stranger_rate)
    return Verdict(similarity >= threshold, similarity, threshold)
