"""The linear system of one step, for many planes at once, solved in the primal or the dual.

`solve(softness, targets, total)` finds coefficients a and a bias b with

    G a + b + softness·a = targets,  Σ a = total

for a plane's Gram matrix G. A row whose softness is LEFT_OUT gets no coefficient.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dposv

from tensormachines.core.samples import Array
from tensormachines.core.solvers.problems import LEFT_OUT

# From this size a Cholesky call for each plane beats numpy's batched LU.
_CHOLESKY_FROM = 32


def product(vectors: Array, matrices: Array) -> Array:
    """(plane, i) by (plane, i, j), or by one matrix (1, i, j) that all planes share."""
    if len(matrices) == 1:
        return np.asarray(vectors @ matrices[0])
    return np.asarray((vectors[:, None] @ matrices)[:, 0])


def select(stack: Array, planes: Array) -> Array:
    """Some planes of an array that has one entry a plane, or one for all."""
    return stack if len(stack) == 1 else stack[planes]


@dataclass(frozen=True)
class GramSystem:
    """gram: (plane or 1, row, row)"""

    gram: Array

    @property
    def is_singular(self) -> bool:
        return False

    def select(self, planes: Array) -> Self:
        return type(self)(select(self.gram, planes))

    def restrict(self, rows: Array) -> Self:
        """The system of some rows (plane, row) of each plane."""
        planes = np.arange(len(self.gram))[:, None, None]
        return type(self)(self.gram[planes, rows[:, :, None], rows[:, None, :]])

    def scale(self) -> Array:
        """The mean diagonal of G, (plane or 1, 1)."""
        return np.asarray(self.gram.trace(axis1=1, axis2=2)[:, None] / self.gram.shape[1])

    def apply(self, coefficients: Array) -> Array:
        return product(coefficients, self.gram)

    def solve(self, softness: Array, targets: Array, total: Array | float) -> tuple[Array, Array]:
        planes, rows = targets.shape
        matrices = np.empty((planes, rows, rows))
        matrices[:] = self.gram
        matrices.reshape(planes, -1)[:, :: rows + 1] += softness
        sides = np.ones((planes, rows, 2))
        sides[:, :, 0] = targets
        solved = _solve_positive(matrices, sides)
        sums = solved.sum(axis=1)
        bias = (sums[:, 0] - total) / sums[:, 1]
        return solved[:, :, 0] - bias[:, None] * solved[:, :, 1], bias


@dataclass(frozen=True)
class FeatureSystem:
    """features: (plane or 1, feature, row), whose inner products are G."""

    features: Array

    @property
    def is_singular(self) -> bool:
        return bool(self.features.shape[2] > self.features.shape[1] + 1)

    def select(self, planes: Array) -> Self:
        return type(self)(select(self.features, planes))

    def restrict(self, rows: Array) -> Self:
        return type(self)(self.features[np.arange(len(self.features))[:, None], :, rows].mT)

    def scale(self) -> Array:
        squares = np.einsum("pfr,pfr->p", self.features, self.features)
        return np.asarray(squares[:, None] / self.features.shape[2])

    def weights(self, coefficients: Array) -> Array:
        return product(coefficients, self.features.mT)

    def apply(self, coefficients: Array) -> Array:
        return product(self.weights(coefficients), self.features)

    def solve(self, softness: Array, targets: Array, total: Array | float) -> tuple[Array, Array]:
        _, size, rows = self.features.shape
        if rows <= size + 1:
            return GramSystem(self.features.mT @ self.features).solve(softness, targets, total)
        firmness = 1 / softness
        weighted = self.features * firmness[:, None]
        mass = firmness.sum(axis=1)
        sums = self.weights(firmness)
        level = (np.vecdot(firmness, targets) - total) / mass
        matrices = weighted @ self.features.mT
        matrices -= sums[:, :, None] * (sums / mass[:, None])[:, None]
        matrices.reshape(len(mass), -1)[:, :: size + 1] += 1
        sides = weighted @ (targets - level[:, None])[:, :, None]
        weights = _solve_positive(matrices, sides)[:, :, 0]
        bias = level - np.vecdot(weights, sums) / mass
        return firmness * (targets - product(weights, self.features) - bias[:, None]), bias


System = GramSystem | FeatureSystem


def solve_rows(
    system: System, chosen: Array, softness: Array, targets: Array, total: Array
) -> tuple[Array, Array]:
    """`solve` over the chosen rows (a mask), at the cost of their number."""
    softness = np.where(chosen, softness, LEFT_OUT)
    rows = chosen.shape[1]
    if rows < _CHOLESKY_FROM or (most := chosen.sum(axis=1).max()) > 0.7 * rows:
        coefficients, bias = system.solve(softness, targets, total)
        return coefficients * chosen, bias
    kept = np.argsort(~chosen, axis=1, kind="stable")[:, :most]
    places = np.arange(len(kept))[:, None], kept
    found, bias = system.restrict(kept).solve(softness[places], targets[places], total)
    coefficients = np.zeros(chosen.shape)
    coefficients[places] = found * chosen[places]
    return coefficients, bias


def _solve_positive(matrices: Array, sides: Array) -> Array:
    if matrices.shape[1] < _CHOLESKY_FROM:
        return np.linalg.solve(matrices, sides)
    solved = np.empty(sides.shape)
    for plane, (matrix, side) in enumerate(zip(matrices, sides, strict=True)):
        _, found, failed = dposv(matrix.T, side, lower=True)
        # Rounding in single precision can leave a matrix just short of positive.
        solved[plane] = np.linalg.solve(matrix, side) if failed else found
    return solved
