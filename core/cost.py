"""Which route a fit takes, and roughly what it costs. Arithmetic only, so cheap to import and call.

Rates are those of one recent core; the figures are good to a factor of two or three.
"""

import math
from dataclasses import dataclass
from typing import Literal

from tensormachines.core.kernels import column_count
from tensormachines.core.machine import MachineSpec

DEFAULT_MEMORY_BUDGET = 2 << 30

# explicit: samples, or their lift if there are landmarks. gram: inner products of whole samples.
# columns: the kernel between every two columns.
Route = Literal["explicit", "gram", "columns"]

_SINGLE_FLOPS = 8e10
_DOUBLE_FLOPS = 3e10
_SECONDS_PER_VALUE = 1e-9
_SWEEPS = 6
# An exact kernel is kept while it costs less than this, or less than the lift would.
_CHEAP_SECONDS = 8.0
_BATCH_VALUES = 1 << 21


@dataclass(frozen=True)
class Cost:
    """Of one fit. `bytes` is the peak beside the samples; past the budget, nothing fits."""

    seconds: float
    bytes: int
    route: Route
    landmarks: int | None = None


def estimate(
    spec: MachineSpec,
    n_samples: int,
    shape: tuple[int, ...],
    n_classes: int,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
    itemsize: int = 4,
) -> Cost:
    """The route that `fit` takes for samples of this shape; n_classes is 1 for one class."""
    work = _Work(spec, int(n_samples), shape, int(n_classes), itemsize)
    if spec.sigma is None:
        costs = [work.explicit(shape)] + ([work.gram()] if work.rank is None else [])
        return min(costs, key=lambda cost: (cost.bytes > memory_budget, cost.seconds))
    exact = work.gram() if work.rank is None else work.columns()
    fits = exact.bytes <= memory_budget
    if fits and exact.seconds <= _CHEAP_SECONDS:
        return exact
    landmarks = work.most_landmarks()
    while (lifted := work.lifted(landmarks)).bytes > memory_budget and landmarks > 16:
        landmarks = landmarks * 3 // 4
    return exact if fits and exact.seconds <= lifted.seconds else lifted


def shares_one_system(spec: MachineSpec, rank: int | None, n_classes: int) -> bool:
    """Whether all planes come from one factorisation."""
    duels = spec.multiclass == "ovo" and n_classes > 2
    return spec.loss == "twin_squares" and rank is None and not duels


def batch_capacity(values_each: int) -> int:
    """How many planes are solved together."""
    return max(1, _BATCH_VALUES // values_each)


class _Work:
    def __init__(
        self, spec: MachineSpec, n: int, shape: tuple[int, ...], n_classes: int, itemsize: int
    ) -> None:
        scheme = spec.scheme(n_classes)
        self.spec, self.n, self.itemsize = spec, n, itemsize
        self.size, self.n_columns = math.prod(shape), column_count(shape)
        self.rank, self.planes = spec.binding_rank(shape), scheme.n_planes
        self.duels = scheme.pairwise and n_classes > 2
        self.rows = math.ceil(2 * n / n_classes) if self.duels else n
        self.shared = shares_one_system(spec, self.rank, n_classes)
        self.flops = _SINGLE_FLOPS * 4 / itemsize
        self.batch_bytes = 8 * 8 * _BATCH_VALUES

    def _step(self, size: int, from_gram: bool = False) -> float:
        """Seconds for all planes' systems of `size` unknowns, cold."""
        small = min(size, self.rows)
        product = 0 if from_gram else 2 * self.rows * size * small
        once = (product + small**3 / 3) / _DOUBLE_FLOPS + 3 * self.rows * size * _SECONDS_PER_VALUE
        if self.spec.loss != "twin_squares":
            once = 3 * once + 300 * self.rows * _SECONDS_PER_VALUE
        return self.planes * once

    def _kernel(self, pairs: float) -> float:
        return pairs * (2 * self.size / self.n_columns / self.flops + _SECONDS_PER_VALUE)

    def explicit(self, shape: tuple[int, ...]) -> Cost:
        size = math.prod(shape)
        memory = 8 * 3 * self.planes * size * (self.rank or 1) + self.batch_bytes
        if self.shared:
            passes = 1 if self.spec.c1 == self.spec.c2 == 1 else 5
            seconds = self.n * size * (passes * size + 2 * self.planes) / self.flops
            seconds += size**3 / 3 / _DOUBLE_FLOPS
            memory += 8 * 4 * size**2
        elif self.rank is None:
            seconds = self._step(size)
            memory += 8 * size * (self.n + 2 * self.rows + 2 * min(size, self.rows))
        else:
            contraction = 2 * self.planes * self.rows * size * self.rank / self.flops
            contraction += self.n * size * _SECONDS_PER_VALUE / 2
            seconds = _SWEEPS * sum(contraction + self._step(self.rank * side) for side in shape)
            memory += self.itemsize * self.n * size * (len(shape) + 1)
            memory += 8 * 4 * self.rows * self.rank * max(shape)
        return Cost(seconds, memory, "explicit")

    def gram(self) -> Cost:
        seconds = self._kernel(self.n**2 * self.n_columns)
        memory = (2 * self.itemsize + 8) * self.n**2 + 8 * 5 * self.planes * self.n
        if self.shared:
            passes = 1 if self.spec.c1 == self.spec.c2 == 1 else 2
            seconds += self.n**2 * (passes * self.n / 3 + 2 * self.planes) / _DOUBLE_FLOPS
            memory += 8 * (passes - 1) * self.n**2
        else:
            seconds += self._step(self.rows, from_gram=True)
            memory += 8 * 2 * self.rows**2 + self.batch_bytes
        return Cost(seconds, memory + 3 * self.itemsize * self.n * self.size, "gram")

    def columns(self) -> Cost:
        pairs, seen = (self.n * self.n_columns) ** 2, (self.rows * self.n_columns) ** 2
        reading = _SECONDS_PER_VALUE if self.duels else 4 / self.flops
        sweep = self.planes * seen * reading + self._step(self.rows, from_gram=True)
        sweep += self._step((self.rank or 1) * self.n_columns)
        memory = 2 * self.itemsize * pairs + 8 * 3 * (self.rows**2 + self.planes * self.n)
        return Cost(2 * self._kernel(pairs) + _SWEEPS * sweep, memory + self.batch_bytes, "columns")

    def most_landmarks(self) -> int:
        """Set by the work for each sample, so that time stays linear in their number."""
        if self.shared:
            return min(self.n, 2048, max(32, 2688 // self.n_columns))
        visits = max(10, self.planes * self.rows / self.n)
        if self.rank is None:
            return min(self.n, max(16, int(3200 / math.sqrt(visits) / self.n_columns)))
        return min(self.n, max(32, int(800 / math.sqrt(visits) / self.rank)))

    def lifted(self, landmarks: int) -> Cost:
        solving = self.explicit((self.n_columns, landmarks))
        values = self.n * self.n_columns * landmarks
        seconds = solving.seconds + self._kernel(values) + 2 * values * landmarks / self.flops
        return Cost(seconds, solving.bytes + 8 * 3 * landmarks**2, "explicit", landmarks)
