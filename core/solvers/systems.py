"""The linear system of one step, for many planes at once, solved in the primal or the dual.

`solve(softness, targets, total)` finds coefficients a and a bias b with

    G a + b + softness·a = targets,  Σ a = total

for a plane's Gram matrix G. A row whose softness is LEFT_OUT gets no coefficient.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dgesv, dposv

from tensormachines.core.machines.dual import LEFT_OUT
from tensormachines.core.samples import Array

# From this size a Cholesky call for each plane beats numpy's batched LU.
_CHOLESKY_FROM = 32
# Up to this many rows the dual takes fewer passes, however few the features.
_ALWAYS_DUAL = 12


def product(vectors: Array, matrices: Array) -> Array:
    """(plane, i) by (plane, i, j), or by one matrix (1, i, j) that all planes share."""
    shared = len(matrices) == 1
    result: Array = vectors @ matrices[0] if shared else (vectors[:, None] @ matrices)[:, 0]
    return result


def select(stack: Array, planes: Array | slice) -> Array:
    """Some planes of an array that has one entry a plane, or one for all."""
    return stack if len(stack) == 1 else stack[planes]


@dataclass(frozen=True)
class GramSystem:
    """gram: (plane or 1, row, row)"""

    gram: Array

    def working_values(self, rows: int) -> int:
        """The memory that solving takes, for one plane with so many rows."""
        return rows * rows

    def smaller(self) -> "System":
        return self

    def select(self, planes: Array | slice) -> Self:
        return type(self)(select(self.gram, planes))

    def restrict(self, rows: Array) -> Self:
        """The system of some rows (plane, row) of each plane."""
        planes = np.arange(len(self.gram))[:, None, None]
        return type(self)(self.gram[planes, rows[:, :, None], rows[:, None, :]])

    def scale(self) -> Array:
        """G's mean diagonal, (plane or 1, 1)."""
        return np.asarray(np.einsum("prr->p", self.gram)[:, None] / self.gram.shape[1])

    def apply(self, coefficients: Array) -> Array:
        return product(coefficients, self.gram)

    def solve(self, softness: Array, targets: Array, total: Array | float) -> tuple[Array, Array]:
        planes, rows = targets.shape
        if rows < _CHOLESKY_FROM:
            return self._solve_bordered(softness, targets, total)
        matrices = np.empty((planes, rows, rows))
        matrices[:] = self.gram
        matrices.reshape(planes, -1)[:, :: rows + 1] += softness
        sides = np.ones((planes, rows, 2))
        sides[:, :, 0] = targets
        solved = _solve_positive(matrices, sides)
        sums = solved.sum(axis=1)
        bias = (sums[:, 0] - total) / sums[:, 1]
        return solved[:, :, 0] - bias[:, None] * solved[:, :, 1], bias

    def _solve_bordered(
        self, softness: Array, targets: Array, total: Array | float
    ) -> tuple[Array, Array]:
        planes, rows = targets.shape
        matrices, sides = np.empty((planes, rows + 1, rows + 1)), np.empty((planes, rows + 1, 1))
        matrices.fill(1)
        matrices[:, :-1, :-1] = self.gram
        matrices[:, -1, -1] = 0
        matrices.reshape(planes, -1)[:, : -1 : rows + 2] += softness
        sides[:, :-1, 0], sides[:, -1, 0] = targets, total
        solved = _solve_small(matrices, sides)
        return solved[:, :-1, 0], solved[:, -1, 0]


@dataclass(frozen=True)
class FeatureSystem:
    """features: (plane or 1, feature, row), whose inner products are G."""

    features: Array

    def working_values(self, rows: int) -> int:
        return int(rows * self.features.shape[1])

    def smaller(self) -> "System":
        """The dual form, where it is no larger."""
        _, size, rows = self.features.shape
        small = rows <= max(size + 1, _ALWAYS_DUAL)
        return GramSystem(self.features.mT @ self.features) if small else self

    def select(self, planes: Array | slice) -> Self:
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
        if (smaller := self.smaller()) is not self:
            return smaller.solve(softness, targets, total)
        size, precision = self.features.shape[1], 1 / softness
        roots = np.sqrt(precision)
        weighted = self.features * roots[:, None]
        mass = precision.sum(axis=1)
        sums = self.weights(precision)
        level = (np.vecdot(precision, targets) - total) / mass
        matrices = weighted @ weighted.mT
        matrices -= sums[:, :, None] * (sums / mass[:, None])[:, None]
        matrices.reshape(len(mass), -1)[:, :: size + 1] += 1
        sides = weighted @ (roots * (targets - level[:, None]))[:, :, None]
        weights = _solve_positive(matrices, sides)[:, :, 0]
        bias = level - np.vecdot(weights, sums) / mass
        return precision * (targets - product(weights, self.features) - bias[:, None]), bias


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


def _solve_small(matrices: Array, sides: Array) -> Array:
    """Symmetric systems. For a plane or two, numpy's checks would take longer than LAPACK."""
    if len(matrices) > 2:
        return np.linalg.solve(matrices, sides)
    for plane in range(len(matrices)):
        sides[plane] = dgesv(matrices[plane].T, sides[plane])[2]
    return sides


def _solve_positive(matrices: Array, sides: Array) -> Array:
    if matrices.shape[1] < _CHOLESKY_FROM:
        return _solve_small(matrices, sides)
    solved = np.empty(sides.shape)
    for plane, (matrix, side) in enumerate(zip(matrices, sides, strict=True)):
        _, found, failed = dposv(matrix.T, side, lower=True)
        # Rounding in single precision can leave a matrix just short of positive.
        solved[plane] = np.linalg.solve(matrix, side) if failed else found
    return solved
