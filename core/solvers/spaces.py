"""The training samples in a form that makes planes linear, built once for all folds and specs."""

import math
from collections.abc import Callable

import numpy as np

from tensormachines.core.chunks import chunks, probe
from tensormachines.core.machines import kernels
from tensormachines.core.machines.contraction import outer_products, unfold
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.planes import ExplicitPlanes, KernelPlanes, Planes
from tensormachines.core.samples import Array
from tensormachines.core.solvers import least_squares
from tensormachines.core.solvers.alternation import Solved
from tensormachines.core.solvers.batches import PlaneBatch, TrainingPart
from tensormachines.core.solvers.cost import SHARED_VALUES_A_ROW
from tensormachines.core.solvers.iterates import (
    Factors,
    FullRank,
    Iterate,
    KernelFactors,
    first_factor,
)
from tensormachines.core.solvers.nystroem import NystroemMap
from tensormachines.core.solvers.systems import FeatureSystem, GramSystem

Starter = Callable[[PlaneBatch], Iterate]


class ExplicitSpace:
    """The samples themselves or their Nyström map, centred where a bias allows it."""

    def __init__(self, tensors: Array, nystroem: NystroemMap | None, centred: bool) -> None:
        self._tensors, self._nystroem = tensors, nystroem
        self.shape = nystroem.shape if nystroem else tensors.shape[1:]
        self.variance = kernels.total_variance(tensors, nystroem.sigma if nystroem else None)
        some = tensors[probe(len(tensors))]
        self._centre = (nystroem(some) if nystroem else some).sum(axis=0) * (centred / len(some))
        self._all_moments: least_squares.Moments | None = None

    def _take(self, samples: Array) -> Array:
        taken = self._nystroem(self._tensors[samples]) if self._nystroem else self._tensors[samples]
        taken -= self._centre
        return taken

    def flat(self, samples: Array) -> Array:
        return self._take(samples).reshape(len(samples), self._centre.size)

    def values_a_row(self, spec: MachineSpec, rows: int, by_pairs: bool) -> int:
        """The working memory of one plane, for each of its rows."""
        if spec.rank is None:
            return int(self._centre.size) if by_pairs else SHARED_VALUES_A_ROW
        return int(spec.rank * max(self.shape))

    def starter(self, spec: MachineSpec, blocks: list[Array]) -> Starter:
        rank = spec.rank
        if rank is None:
            return self._full_rank_starter(blocks)
        order = range(len(self.shape))
        by_block = [[unfold(taken, mode) for mode in order] for taken in map(self._take, blocks)]
        unfolded = [list(by_mode) for by_mode in zip(*by_block, strict=True)]
        # As in the paper, STM starts from u = 1 and the others from v = 1.
        first, *rest = reversed(order) if self._nystroem or spec.loss.rows_first else order

        def start(batch: PlaneBatch) -> Iterate:
            factors = [first_factor(len(batch.planes), rank, n, spec.seed) for n in self.shape]
            return Factors(unfolded, batch, factors, [*rest, first])

        return start

    def _full_rank_starter(self, blocks: list[Array]) -> Starter:
        samples = np.sort(np.concatenate(blocks))
        flat = np.empty((len(samples), self._centre.size))
        for chunk in chunks(*flat.shape):
            flat[chunk] = self.flat(samples[chunk])

        def start(batch: PlaneBatch) -> Iterate:
            seen = flat[None] if len(blocks) == 1 else flat[np.searchsorted(samples, batch.rows)]
            return FullRank(FeatureSystem(seen.mT))

        return start

    def squares(self, part: TrainingPart, planes: Array, c: float, ridge: float) -> Solved:
        """The sums over a training part are those over all samples less the few held out."""
        size, count = self._centre.size, int(part.all_classes.max()) + 1

        def moments(samples: Array) -> least_squares.Moments:
            return least_squares.moments(self.flat, size, samples, part.all_classes[samples], count)

        self._all_moments = self._all_moments or moments(np.arange(len(self._tensors)))
        scatter, sums = self._all_moments
        if len(part.held_out):
            held = moments(part.held_out)
            scatter, sums = scatter - held.scatter, sums - held.class_sums
        members = [part.samples[part.members[plane]] for plane in planes]
        summed = least_squares.Moments(scatter, sums[part.present[planes]])
        return least_squares.solve_primal(summed, self.flat, members, c, ridge)

    def planes(self, solved: Solved, samples: Array) -> Planes:
        factors, dtype = _balanced(solved.arrays), self._tensors.dtype
        bias = solved.bias - (outer_products(factors) @ self._centre.ravel()).sum(axis=1)
        if self._nystroem is None:
            return ExplicitPlanes(bias.astype(dtype), [f.astype(dtype) for f in factors])
        factors = [factor.astype(dtype) for factor in self._nystroem.over_kernels(factors)]
        return ExplicitPlanes(
            bias.astype(dtype), factors, self._nystroem.sigma, self._nystroem.landmarks
        )


def _balanced(factors: list[Array]) -> list[Array]:
    """The same W with all of its scale in the first factor."""
    first, *rest = factors
    lengths = [np.sqrt(np.vecdot(factor, factor))[..., None] + 1e-300 for factor in rest]
    return [first * math.prod(lengths), *(f / n for f, n in zip(rest, lengths, strict=True))]


class GramSpace:
    """The inner products of whole samples, which is all that full rank needs."""

    def __init__(self, tensors: Array, sigma: float | None, centred: bool) -> None:
        self._tensors, self._sigma = tensors, sigma
        if sigma is None:
            self._linear = ExplicitSpace(tensors, None, centred)
            self._flat = self._linear.flat(np.arange(len(tensors)))
            self._gram, self.variance = self._flat @ self._flat.T, self._linear.variance
        else:
            self._gram = kernels.mean_kernel(tensors, tensors, sigma)
            some = probe(len(tensors))
            self.variance = kernels.kernel_variance(self._gram[some, some])

    def values_a_row(self, spec: MachineSpec, rows: int, by_pairs: bool) -> int:
        return rows if by_pairs else SHARED_VALUES_A_ROW

    def starter(self, spec: MachineSpec, blocks: list[Array]) -> Starter:
        gram = _among(self._gram, blocks[0]).astype(float) if len(blocks) == 1 else self._gram

        def start(batch: PlaneBatch) -> Iterate:
            seen = gram[None] if len(blocks) == 1 else _pairs(gram, batch.rows).astype(float)
            return FullRank(GramSystem(seen))

        return start

    def squares(self, part: TrainingPart, planes: Array, c: float, ridge: float) -> Solved:
        members = [part.members[plane] for plane in planes]
        return least_squares.solve_dual(_among(self._gram, part.samples), members, c, ridge)

    def planes(self, solved: Solved, samples: Array) -> Planes:
        if self._sigma is not None:
            return _kernel_planes(self._tensors, self._sigma, solved, samples)
        weights = solved.arrays[0] @ self._flat[samples]
        return self._linear.planes(solved._replace(arrays=[weights[:, None]]), samples)


class ColumnSpace:
    """The exact kernel between every two columns, which a rank constraint needs."""

    def __init__(self, tensors: Array, sigma: float) -> None:
        self._tensors, self._sigma = tensors, sigma
        columns = kernels.as_columns(tensors)
        self._columns, samples = len(columns), len(tensors)
        anchors = kernels.Anchors(kernels.pooled(columns), sigma)
        kernel = np.empty((samples, samples, self._columns, self._columns), tensors.dtype)
        for chunk in chunks(samples, kernel[0].size, 1 << 17):
            values = anchors.kernel(kernels.pooled(columns[:, chunk]))
            values = values.reshape(self._columns, -1, self._columns, samples)
            kernel[chunk] = values.transpose(1, 3, 0, 2)
        self._kernel = kernel.reshape(samples, samples, -1)
        some = probe(samples)
        traces = kernel[some, some].trace(axis1=2, axis2=3)
        self.variance = kernels.kernel_variance(traces / self._columns)

    def values_a_row(self, spec: MachineSpec, rows: int, by_pairs: bool) -> int:
        return rows * self._columns**2 // 2 if by_pairs else rows + self._columns**2

    def starter(self, spec: MachineSpec, blocks: list[Array]) -> Starter:
        kernel = _among(self._kernel, blocks[0]) if len(blocks) == 1 else self._kernel

        def start(batch: PlaneBatch) -> Iterate:
            seen = kernel[None] if len(blocks) == 1 else _pairs(kernel, batch.rows)
            factor = first_factor(len(batch.planes), spec.rank or 1, self._columns, spec.seed)
            return KernelFactors(seen, factor)

        return start

    def planes(self, solved: Solved, samples: Array) -> Planes:
        return _kernel_planes(self._tensors, self._sigma, solved, samples)


Space = ExplicitSpace | GramSpace | ColumnSpace


def _among(table: Array, samples: Array) -> Array:
    return table if len(samples) == len(table) else table[np.ix_(samples, samples)]


def _pairs(table: Array, rows: Array) -> Array:
    return table[rows[:, :, None], rows[:, None, :]]


def _kernel_planes(tensors: Array, sigma: float, solved: Solved, samples: Array) -> KernelPlanes:
    coefficients, *column_factor = (array.astype(tensors.dtype) for array in solved.arrays)
    used = np.asarray(coefficients.any(axis=0))
    used[0] = True  # even a machine that learnt nothing needs one sample
    support = np.ascontiguousarray(kernels.as_columns(tensors[samples[used]]))
    bias = solved.bias.astype(tensors.dtype)
    return KernelPlanes(bias, sigma, support, coefficients[:, used], *column_factor)
