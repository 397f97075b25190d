"""Fitted planes f(X) = <W, φ(X)> + b, in the two forms that training leaves them in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensormachines.core.machines.contraction import outer_products
from tensormachines.core.machines.kernels import Anchors, as_columns, pooled
from tensormachines.core.samples import Array


@dataclass(frozen=True)
class ExplicitPlanes:
    """W itself, over the samples as they are or over their columns' kernels with landmarks.

    bias: (plane,)
    factors: (plane, rank, mode size) for each mode; at full rank one factor, (plane, 1, size).
    landmarks: (column, landmark, entry), or (1, landmark, entry) where all columns share them.
        The modes are then (column, landmark).
    """

    bias: Array
    factors: list[Array]
    sigma: float | None = None
    landmarks: Array | None = None

    @cached_property
    def weights(self) -> Array:
        """(plane, size)"""
        terms = outer_products(self.factors)
        return terms[:, 0] if terms.shape[1] == 1 else terms.sum(axis=1)

    @cached_property
    def _anchors(self) -> Anchors | None:
        if self.landmarks is None or self.sigma is None:
            return None
        return Anchors(self.landmarks, self.sigma)

    @property
    def width(self) -> int:
        """How many numbers one sample becomes on its way."""
        return sum(self.weights.shape)

    @property
    def nbytes(self) -> int:
        """Held once it has answered, the factors arranged by class included."""
        landmarks = 0 if self.landmarks is None else 2 * self.landmarks.nbytes
        factors = 0
        if len(self.factors) > 1:
            factors = 3 * (outer_products(self.factors[:-1]).nbytes + self.factors[-1].nbytes)
        return landmarks + factors + self.weights.nbytes

    @property
    def flops(self) -> int:
        kernel = 0 if self.landmarks is None else self.landmarks.shape[2] + 20
        return int(2 * self.weights.shape[1] * (len(self.bias) + kernel))

    def values(self, tensors: Array) -> Array:
        """(sample, plane)"""
        if self._anchors is not None:
            tensors = self._anchors.kernel(as_columns(tensors)).transpose(1, 0, 2)
        flat = tensors.reshape(len(tensors), self.weights.shape[1])
        return np.asarray(flat @ self.weights.T + self.bias)


@dataclass(frozen=True)
class KernelPlanes:
    """W as a sum over training samples: Σ coefficient · φ(sample) VᵀV.

    bias: (plane,)
    support: the samples' columns, (column, sample, entry).
    coefficients: (plane, sample)
    column_factor: V, orthonormal rows (plane, rank, column); None at full rank.
    """

    bias: Array
    sigma: float
    support: Array
    coefficients: Array
    column_factor: Array | None = None

    @cached_property
    def _anchors(self) -> Anchors:
        full_rank = self.column_factor is None
        return Anchors(self.support if full_rank else pooled(self.support), self.sigma)

    @cached_property
    def _row_factor(self) -> Array:
        """U over the support's columns, (plane x rank, column x sample)."""
        assert self.column_factor is not None
        terms = outer_products([self.column_factor, self.coefficients[:, None] / len(self.support)])
        return terms.reshape(-1, terms.shape[2])

    @property
    def width(self) -> int:
        """How many numbers one sample becomes on its way."""
        terms = len(self.bias) if self.column_factor is None else len(self._row_factor)
        return int(len(self.support) * (self._anchors.count + terms))

    @property
    def nbytes(self) -> int:
        """Held once it has answered."""
        factor = 0 if self.column_factor is None else self._row_factor.nbytes
        return 2 * self.support.nbytes + self.coefficients.nbytes + factor

    @property
    def flops(self) -> int:
        columns, _, entries = self.support.shape
        sums = self.coefficients.size if self.column_factor is None else self._row_factor.size
        kernel = columns * self._anchors.count * (entries + 20)
        return int(2 * (kernel + sums * (1 if self.column_factor is None else columns)))

    def values(self, tensors: Array) -> Array:
        """(sample, plane)"""
        columns = as_columns(tensors)
        if self.column_factor is None:
            return np.asarray(self._anchors.mean_kernel(columns) @ self.coefficients.T + self.bias)
        projected = self._anchors.kernel(pooled(columns))[0] @ self._row_factor.T
        projected = projected.reshape(*columns.shape[:2], *self.column_factor.shape[:2])
        weighted = projected * self.column_factor.transpose(2, 0, 1)[:, None]
        return np.asarray(weighted.sum(axis=(0, 3)) + self.bias)


Planes = ExplicitPlanes | KernelPlanes
