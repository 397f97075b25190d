"""From held-out scores to probabilities, and to anomaly scores with a threshold."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from tensormachines.core import priors
from tensormachines.core.samples import Array

_KEPT_SCORES = 4000
_MOST_OUTLIERS_OF_FEW = 5
_NORMAL = NormalDist()
# With this many scores, their quantile and a normal curve's weigh the same.
_EVEN_COUNT = 30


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

    The targets are smoothed by half a sample's worth, or no errors would mean certainty.
    """
    scores = scores.astype(np.float64)
    own, rival = own_and_best_rival(scores, classes)
    smoothing = 0.5 / (len(scores) + 1)
    wanted = ((1 - smoothing) * own + smoothing * rival).mean()
    unit = float(np.ptp(scores, axis=1).mean()) or 1.0
    # Measured from each sample's best, scores keep their digits in single precision.
    best = scores.max(axis=1, keepdims=True)
    wanted, scores = wanted - best.mean(), (scores - best).astype(np.float32)
    low, high = -4.0, 9.0
    # At the best factor, the expected score equals the targets' score; it rises with the factor.
    for _ in range(14):
        middle = (low + high) / 2
        odds = np.exp(np.maximum(scores * (math.exp(middle) / unit), -60))
        expected = (np.vecdot(odds, scores) / odds.sum(axis=1)).mean()
        low, high = (middle, high) if expected < wanted else (low, middle)
    return math.exp((low + high) / 2) / unit


def far_out(signals: Array, least_spread: Array) -> Array:
    """(sample,): whether any of its held-out signals (sample, signal) lies far above the others'.

    Quantiles set the limit, so that a few odd samples cannot widen it for themselves. With enough
    samples the upper one moves outwards, so that a long tail is not taken for outliers.
    """
    count = len(signals)
    high = float(np.clip(1 - _MOST_OUTLIERS_OF_FEW / count, 0.75, 0.9))
    lower, median, upper, tail = np.quantile(signals, [0.25, 0.5, 0.75, high], axis=0)
    spread = (upper - lower) / (2 * _NORMAL.inv_cdf(0.75))
    if high > 0.75:
        spread = np.maximum(spread, (tail - median) / _NORMAL.inv_cdf(high))
    spread = np.sqrt(spread**2 + least_spread**2 / count)
    limit = priors.FAR_OUT * (1 + priors.FAR_OUT_OF_FEW / count)
    return np.asarray((signals > median + limit * spread).any(axis=1))


@dataclass(frozen=True)
class AnomalyScale:
    """Joins several signals of anomaly into one score, and knows its ordinary values.

    centre, spread: (signal,). ordinary: held-out scores of ordinary samples, ascending.
    tail: past the highest of them, the rise in score that makes a false alarm e times rarer.
    smoothed: a threshold also heeds the scores around its quantile.
    shrunk: with few scores, a threshold is drawn towards a normal curve's.
    """

    centre: Array
    spread: Array
    ordinary: Array
    tail: float
    smoothed: bool = False
    shrunk: bool = False

    @classmethod
    def fit(
        cls,
        signals: Array,
        handicaps: Array,
        least_spread: Array,
        tail: float = priors.TAIL,
        smoothed: bool = False,
    ) -> Self:
        """From held-out signals (sample, signal). Samples that are `far_out` have no say.

        A signal counts for less by its handicap, in spreads.
        least_spread keeps a few samples that happen to agree from making a signal oversensitive.
        """
        signals = signals[~far] if not (far := far_out(signals, least_spread)).all() else signals
        spread = np.sqrt(signals.var(axis=0) + least_spread**2 / len(signals))
        scale = cls(np.median(signals, axis=0) + handicaps * spread, spread, np.empty(0), tail)
        ordinary = np.sort(scale.score(signals))
        kept = np.linspace(0, len(ordinary) - 1, min(len(ordinary), _KEPT_SCORES))
        return cls(scale.centre, spread, ordinary[kept.round().astype(int)], tail, smoothed)

    def score(self, signals: Array) -> Array:
        """A soft maximum, so that one signal is enough to make a sample strange."""
        return np.asarray(np.logaddexp.reduce((signals - self.centre) / self.spread, axis=1))

    def is_suspect(self, held_out_scores: Array) -> Array:
        """Whether each training sample scores above all those that set the threshold."""
        return np.asarray(held_out_scores > self.ordinary[-1] + 1e-6)

    def threshold(self, false_alarm_rate: float) -> float:
        quantile = self._quantile(false_alarm_rate)
        if not self.shrunk:
            return quantile
        # The highest of a few scores is right on average, but far less steady than their mean.
        # Scores are in spreads. Each came from a fit on one sample fewer, so they run high.
        count = len(self.ordinary)
        normal = float(self.ordinary.mean()) - _NORMAL.inv_cdf(false_alarm_rate) - 1 / count
        return quantile + (normal - quantile) / (1 + (count / _EVEN_COUNT) ** 2)

    def _quantile(self, false_alarm_rate: float) -> float:
        """A new ordinary sample passes the k-th highest of n scores k times in n + 1."""
        count = len(self.ordinary)
        above = false_alarm_rate * (count + 1)
        if above < 1:
            # Past the highest score there is no evidence, only the assumed tail.
            return float(self.ordinary[-1] - self.tail * math.log(max(above, 1e-12)))
        rank = max(0.0, count - above)
        lower = self.ordinary[int(rank)]
        quantile = float(lower + (rank % 1) * (self.ordinary[math.ceil(rank)] - lower))
        return max(quantile, self._harrell_davis(above)) if self.smoothed else quantile

    def _harrell_davis(self, above: float) -> float:
        """The mean of that quantile over resamples, which a chance gap moves less."""
        count = len(self.ordinary)
        places = (np.arange(count) + 0.5) / count
        logs = (count - above) * np.log(places) + (above - 1) * np.log1p(-places)
        return float(np.average(self.ordinary, weights=np.exp(logs - logs.max())))
