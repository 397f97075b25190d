"""From held-out scores to probabilities, and to anomaly scores with a threshold."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tensormachines.core.samples import Array

_KEPT_SCORES = 4000


def softmax(scores: Array, sharpness: float) -> Array:
    """(sample, class) probabilities, in the order of the scores."""
    logits = (scores - np.maximum.reduce(scores, 1, keepdims=True)) * sharpness
    odds = np.exp(np.maximum(logits, -60, out=logits), out=logits)
    return np.asarray(odds / np.add.reduce(odds, 1, keepdims=True))


def own_and_best_rival(scores: Array, classes: Array) -> tuple[Array, Array]:
    """From scores (sample, class): each sample's for its own class, and its highest other."""
    rivals, places = scores.copy(), (np.arange(len(scores)), classes)
    rivals[places] = -np.inf
    return scores[places], rivals.max(axis=1)


def fit_sharpness(scores: Array, classes: Array) -> float:
    """The factor on held-out scores (sample, class) under which their softmax is likeliest.

    Half a sample's worth of doubt is spread over the targets, or no errors would mean certainty.
    """
    scores = scores.astype(np.float64)
    own, rival = own_and_best_rival(scores, classes)
    doubt = 0.5 / (len(scores) + 1)
    wanted = ((1 - doubt) * own + doubt * rival).mean()
    unit = float(np.ptp(scores, axis=1).mean()) or 1.0
    low, high = -4.0, 9.0
    # At the best factor, the expected score equals the targets' score; it rises with the factor.
    for _ in range(14):
        middle = (low + high) / 2
        expected = np.vecdot(softmax(scores, math.exp(middle) / unit), scores).mean()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return math.exp((low + high) / 2) / unit


@dataclass(frozen=True)
class AnomalyScale:
    """Joins several signals of strangeness into one score, and knows its ordinary values.

    centre, spread: (signal,). ordinary: held-out scores of ordinary samples, ascending.
    tail: past the highest of them, the rise in score that makes a false alarm e times rarer.
    """

    centre: Array
    spread: Array
    ordinary: Array
    tail: float

    @classmethod
    def fit(cls, signals: Array, handicaps: Array, least_spread: Array, tail: float = 0.2) -> Self:
        """From held-out signals (sample, signal).

        A signal counts for less by its handicap, in spreads.
        least_spread keeps a few samples that happen to agree from making a signal oversensitive.
        """
        spread = np.sqrt(signals.var(axis=0) + least_spread**2 / len(signals))
        scale = cls(np.median(signals, axis=0) + handicaps * spread, spread, np.empty(0), tail)
        ordinary = np.sort(scale.score(signals))
        kept = np.linspace(0, len(ordinary) - 1, min(len(ordinary), _KEPT_SCORES))
        return cls(scale.centre, spread, ordinary[kept.round().astype(int)], tail)

    def score(self, signals: Array) -> Array:
        """A soft maximum, so that one signal is enough to make a sample strange."""
        return np.asarray(np.logaddexp.reduce((signals - self.centre) / self.spread, axis=1))

    def threshold(self, false_alarm_rate: float) -> float:
        """A new ordinary sample passes the k-th highest of n scores k times in n + 1."""
        count = len(self.ordinary)
        above = false_alarm_rate * (count + 1)
        if above < 1:
            # Past the highest score there is no evidence, only the assumed tail.
            return float(self.ordinary[-1] - self.tail * math.log(max(above, 1e-12)))
        rank = max(0.0, count - above)
        lower = self.ordinary[int(rank)]
        return float(lower + (rank % 1) * (self.ordinary[math.ceil(rank)] - lower))
