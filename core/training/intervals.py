"""How far a figure that was measured on few samples may be off. Intervals hold 95%."""

import numpy as np
from scipy.special import betaincinv

from tensormachines.core.samples import Array

_ENDS = np.array([0.025, 0.975])


def accuracy_interval(accuracy: float, count: float) -> list[float]:
    """Jeffreys' interval, for so many independent samples."""
    low, high = betaincinv(accuracy * count + 0.5, (1 - accuracy) * count + 0.5, _ENDS)
    return [min(float(low), accuracy), max(float(high), accuracy)]


def expected_false_alarm_rate(asked: float, count: int) -> float:
    """The highest of n scores is passed once in n + 1. A threshold beyond that rests on an assumed
    tail, which was measured to get about half the way to the rate asked for, on a log scale.
    """
    return max(asked, float(np.sqrt(asked / (count + 1))))


def false_alarm_interval(rate: float, count: float) -> list[float]:
    """The share of new samples above the k-th highest of n follows Beta(k, n + 1 - k)."""
    above = float(np.clip(rate * (count + 1), 0.5, count + 0.5))
    low, high = betaincinv(above, count + 1 - above, _ENDS)
    return [min(float(low), rate), max(float(high), rate)]


def effective_count(scores: Array, classes: Array, count: int) -> float:
    """As many independent scores as would tell as much, where those of a class go together."""
    codes, sizes = np.unique(classes, return_inverse=True, return_counts=True)[1:]
    if not 1 < len(sizes) < len(scores) or not scores.std():
        return count
    within = np.square(scores - (np.bincount(codes, scores) / sizes)[codes]).sum()
    correlation = max(0.0, 1 - within / (len(scores) - len(sizes)) / scores.var(ddof=1))
    # More samples of the same classes do tell more: only the first few of each go together.
    return float(count / (1 + correlation * (min(sizes.mean(), 10) - 1)))
