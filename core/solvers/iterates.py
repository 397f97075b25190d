"""A batch of planes on their way: each form offers the system of a mode and takes its solution."""

from functools import cache
from typing import Protocol

import numpy as np

from tensormachines.core.machines.contraction import outer_products, whitener
from tensormachines.core.samples import Array
from tensormachines.core.solvers.batches import PlaneBatch
from tensormachines.core.solvers.systems import FeatureSystem, GramSystem, System, product, select


class Iterate(Protocol):
    """modes: the order of a sweep. Its last mode is also solved once before the first sweep."""

    modes: list[int]

    def system(self, mode: int) -> System: ...

    def update(self, mode: int, coefficients: Array) -> None:
        """Take the solution of the system that was last asked for."""

    def arrays(self) -> list[Array]:
        """What defines W, each with planes on its first axis."""

    def keep(self, planes: Array) -> None: ...


def first_factor(planes: int, rank: int, size: int, seed: int) -> Array:
    """The papers' start, all ones, and seeded noise for further terms."""
    factor = np.ones((planes, rank, size))
    if rank > 1:
        factor[:, 1:] = np.random.default_rng([seed, size]).standard_normal((rank - 1, size))
    return factor


@cache
def _trace_of_noise(size: int) -> Array:
    """The start may see nothing, as in rows that sum to zero; a zero factor would stay zero."""
    return 1e-60 * np.random.default_rng(0).standard_normal(size)


def _orthonormal(terms: Array) -> tuple[Array, Array]:
    transform = whitener(terms @ terms.mT)
    return transform @ terms, transform


class FullRank:
    """No constraint, so one step: it gives W over features, or coefficients over a kernel."""

    def __init__(self, system: System) -> None:
        self.modes = [0]
        self._system = system

    def system(self, mode: int) -> System:
        return self._system

    def update(self, mode: int, coefficients: Array) -> None:
        self._found = coefficients
        if isinstance(self._system, FeatureSystem):
            self._found = self._system.weights(coefficients)[:, None]

    def arrays(self) -> list[Array]:
        return [self._found]

    def keep(self, planes: Array) -> None:
        self._system = self._system.select(planes)


class Factors:
    """W as a sum of outer products over explicit samples.

    unfolded: for each mode, each block of samples as contraction.unfold leaves it.
    """

    def __init__(
        self, unfolded: list[list[Array]], batch: PlaneBatch, factors: list[Array], modes: list[int]
    ) -> None:
        self.modes = modes
        self._unfolded, self._factors = unfolded, factors
        self._width = batch.signs.shape[1] // batch.blocks.shape[1]
        self._place(batch.blocks)

    def _place(self, blocks: Array) -> None:
        self._blocks = blocks
        if blocks.shape[1] > 1:
            self._users = [(block, *np.nonzero(blocks == block)) for block in np.unique(blocks)]

    def system(self, mode: int) -> System:
        terms = outer_products(self._factors[:mode] + self._factors[mode + 1 :])
        terms, self._transform = _orthonormal(terms)
        self._system = FeatureSystem(self._contract(terms, mode))
        return self._system

    def _contract(self, terms: Array, mode: int) -> Array:
        """(plane, rank x mode size, row). A block meets all of its planes in one product."""
        unfolded = self._unfolded[mode]
        planes, rank, others = terms.shape
        size = rank * self._factors[mode].shape[2]
        terms = terms.astype(unfolded[0].dtype, copy=False)
        if len(unfolded) == 1:
            features = terms.reshape(-1, others) @ unfolded[0]
            return np.asarray(features.reshape(planes, size, -1), np.float64)
        features = np.zeros((planes, size, 2, self._width))
        for block, users, sides in self._users:
            part = terms[users].reshape(-1, others) @ unfolded[block]
            rows = part.shape[1] * rank // size
            features[users, :, sides, :rows] = part.reshape(-1, size, rows)
        return features.reshape(planes, size, -1)

    def update(self, mode: int, coefficients: Array) -> None:
        planes, rank, size = self._factors[mode].shape
        weights = self._system.weights(coefficients).reshape(planes, rank, size)
        self._factors[mode] = self._transform.mT @ weights + _trace_of_noise(size)

    def arrays(self) -> list[Array]:
        return self._factors

    def keep(self, planes: Array) -> None:
        self._factors = [factor[planes] for factor in self._factors]
        self._place(self._blocks[planes])


class KernelFactors:
    """W = UᵀV with U = Σ coefficient · V φ(sample)ᵀ. Mode 0 is U, and mode 1 is V.

    kernel: (plane or 1, row, row, column x column)
    """

    def __init__(self, kernel: Array, column_factor: Array) -> None:
        self.modes = [1, 0]
        self._kernel, self._columns = kernel, column_factor
        self._epsilon = float(np.finfo(kernel.dtype).eps) / column_factor.shape[2]

    def system(self, mode: int) -> System:
        stack, rows, _, pairs = self._kernel.shape
        planes, _, columns = self._columns.shape
        if mode == 0:
            self._columns, _ = _orthonormal(self._columns)
            mixing = (self._columns.mT @ self._columns / columns).astype(self._kernel.dtype)
            gram = product(mixing.reshape(planes, pairs), self._kernel.reshape(stack, -1, pairs).mT)
            return GramSystem(np.asarray(gram.reshape(planes, rows, rows), np.float64))
        coefficients = (self._coefficients / columns).astype(self._kernel.dtype)
        summed = product(coefficients, self._kernel.reshape(stack, rows, -1))
        # (plane, row, rank, column): each column of each sample against U.
        projected = self._columns[:, None] @ summed.reshape(planes, rows, columns, columns)
        pooled = product(self._coefficients, projected.reshape(planes, rows, -1))
        noise = self._epsilon * np.vecdot(self._coefficients, self._coefficients)[:, None, None]
        transform = whitener(pooled.reshape(self._columns.shape) @ self._columns.mT, noise)
        features = transform @ projected.transpose(0, 2, 3, 1).reshape(planes, -1, columns * rows)
        self._system = FeatureSystem(features.reshape(planes, -1, rows))
        return self._system

    def update(self, mode: int, coefficients: Array) -> None:
        if mode == 0:
            self._coefficients = coefficients
        else:  # only the span of V matters, since U is solved next
            weights = self._system.weights(coefficients).reshape(self._columns.shape)
            self._columns = weights + _trace_of_noise(self._columns.shape[2])

    def arrays(self) -> list[Array]:
        return [self._coefficients, self._columns]

    def keep(self, planes: Array) -> None:
        self._kernel = select(self._kernel, planes)
        self._coefficients, self._columns = self._coefficients[planes], self._columns[planes]
