"""The four losses as one problem.

For each plane, minimise over W and b

    ½|W|² + total·b + Σ max over low ≤ a ≤ high of [a·(target - f) - ½·softness·a²]

where the sum runs over samples and the maximising a is a sample's dual coefficient: W = Σ a·φ(X),
Σ a = total. With no bounds a term is a squared error; with no softness it is a hinge.
"""

from typing import NamedTuple

import numpy as np

from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.samples import Array

# The softness of a sample that a linear system leaves out.
LEFT_OUT = 1e60


class Problem(NamedTuple):
    """Arrays (plane, row)."""

    targets: Array
    softness: Array
    low: Array
    high: Array
    total: float = 0.0

    def select(self, places: Array | slice | tuple[Array, Array]) -> "Problem":
        targets, softness, low, high, total = self
        return Problem(targets[places], softness[places], low[places], high[places], total)

    def clip(self, coefficients: Array) -> Array:
        bounded: Array = np.minimum(np.maximum(coefficients, self.low), self.high)
        return bounded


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


def pose(spec: MachineSpec, signs: Array, rival_weight: Array, variance: float) -> Problem:
    """signs (plane, row): 1 for a plane's own class, -1 for its rivals, 0 for a row it ignores.

    rival_weight (plane, 1) is c1 or c2. Twin objectives are the paper's, divided by the ridge.
    """
    own, rival, zeros = signs > 0, signs < 0, np.zeros(signs.shape)
    if spec.loss == "one_class_hinge":
        return Problem(zeros, zeros, zeros, own / (spec.nu * own.sum(1, keepdims=True)), total=1.0)
    if spec.loss == "hinge":
        bound = spec.hinge_c(variance)
        return Problem(signs + zeros, zeros, -bound * rival, bound * own)
    ridge = spec.ridge * variance
    if spec.loss == "twin_hinge":
        low = np.where(own, -np.inf, -rival_weight / ridge * rival)
        return Problem(zeros - rival, ridge * own, low, np.where(own, np.inf, 0.0))
    softness = np.where(own, ridge, np.where(rival, ridge / rival_weight, LEFT_OUT))
    return Problem(zeros - rival, softness, zeros - np.inf, zeros + np.inf)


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
