"""The one form that every loss takes for the solvers.

For each plane, minimise over W and b

    ½|W|² + total·b + Σ max over low ≤ a ≤ high of [a·(target - f) - ½·softness·a²]

where the sum runs over samples and the maximising a is a sample's dual coefficient: W = Σ a·φ(X),
Σ a = total. With no bounds a term is a squared error of weight 1 / softness; with no softness it
is a hinge.
"""

from typing import NamedTuple

import numpy as np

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
