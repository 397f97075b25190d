"""What a step finds for a dual problem."""

from typing import NamedTuple

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.samples import Array


class Solution(NamedTuple):
    """coefficients and values f are (plane, row); the rest are (plane,)."""

    coefficients: Array
    values: Array
    bias: Array
    objective: Array
    solved: Array

    def select(self, planes: Array | slice) -> "Solution":
        return Solution(*(part[planes] for part in self))

    def write(self, planes: Array, found: "Solution") -> None:
        for whole, part in zip(self, found, strict=True):
            whole[planes] = part


def middle_bias(problem: Problem, products: Array) -> Array:
    """The best b for plain hinges of equal weight, given <W, φ(X)> as (plane, row).

    With no sample on the margin a whole interval is best. Its middle favours neither class.
    """
    span = problem.high - problem.low
    real, planes = span > 0, np.arange(len(span))
    kinks = np.where(real, products - problem.targets, np.inf)
    kinks.sort(axis=1)
    short = (problem.total - problem.low.sum(axis=1)) / span.max(axis=1)  # rows short of the margin
    upper, lower = (short - 1e-6).astype(int), (short + 1e-6).astype(int)
    lower -= lower == real.sum(axis=1)
    return np.asarray((kinks[planes, upper] + kinks[planes, lower]) / -2)
