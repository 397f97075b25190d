"""Which route a fit takes, and roughly what it costs. Arithmetic only, so cheap to import and call.

Rates are those of one recent core; the figures are good to a factor of two or three.
"""

import math
from dataclasses import dataclass
from typing import Literal

from tensormachines.core.compute import DEFAULT_MEMORY_BUDGET
from tensormachines.core.machines.kernels import column_count
from tensormachines.core.machines.machine import MachineSpec

# explicit: samples, or their Nyström map if there are landmarks. gram: inner products of whole
# samples. columns: the kernel between every two columns.
Route = Literal["explicit", "gram", "columns"]

_SINGLE_FLOPS = 8e10
_DOUBLE_FLOPS = 3e10
_SECONDS_PER_VALUE = 1e-9
_SECONDS_PER_SYSTEM = 4e-6
_SWEEPS = 8
# An exact kernel is kept while it costs less than this, or less than a Nyström map would.
_CHEAP_SECONDS = {"gram": 8.0, "columns": 2.5}
_BATCH_VALUES = 1 << 21
# The working memory of a plane that shares its system, and the size of a streamed chunk.
SHARED_VALUES_A_ROW = 8
STREAM_VALUES = 1 << 23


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
    if fits and exact.seconds <= _CHEAP_SECONDS[exact.route]:
        return exact
    landmarks = work.most_landmarks()
    while (mapped := work.mapped(landmarks)).bytes > memory_budget and landmarks > 16:
        landmarks = landmarks * 3 // 4
    return exact if fits and exact.seconds <= mapped.seconds else mapped


def shares_one_system(spec: MachineSpec, rank: int | None, n_classes: int) -> bool:
    """Whether all planes come from one factorisation."""
    by_pairs = spec.multiclass == "ovo" and n_classes > 2
    return spec.loss.quadratic and rank is None and not by_pairs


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
        self.by_pairs = scheme.pairwise and n_classes > 2
        self.rows = math.ceil(2 * n / n_classes) if self.by_pairs else n
        self.shared = shares_one_system(spec, self.rank, n_classes)
        self.flops = _SINGLE_FLOPS * 4 / itemsize
        self.sweeps = min(_SWEEPS, spec.max_iter + 1)
        # A hinge is decided by the rows near the margin: few, if the plane's class is small.
        self.support = self.rows
        if not (spec.loss.quadratic or spec.loss.one_class or self.by_pairs):
            self.support = min(n, 100 + 4 * n // n_classes)

    def _step(self, size: int, from_gram: bool = False) -> float:
        """Seconds for all planes' systems of `size` unknowns."""
        small = min(size, self.support)
        flops = small**3 / 3 + (0 if from_gram else self.support * size * small)
        each = flops / _DOUBLE_FLOPS + 3 * self.support * size * _SECONDS_PER_VALUE
        each += _SECONDS_PER_SYSTEM
        # The slowest planes go on when the rest have ended, at the price of the calls alone.
        calls = 4e-5 * math.log2(2 * self.planes)
        if not self.spec.loss.quadratic:
            each, calls = 3 * each + 200 * self.support * _SECONDS_PER_VALUE, 6 * calls
        return self.planes * (each + self.rows * size * _SECONDS_PER_VALUE) + calls

    def _batch_bytes(self, values_a_row: int) -> int:
        """A batch has a few arrays of its full size, and some thirty with a number for each row."""
        each = self.rows * (4 * values_a_row + 30)
        return 8 * each * min(self.planes, batch_capacity(self.rows * values_a_row))

    def _chunk_bytes(self, size: int, values: int = _BATCH_VALUES) -> int:
        return 3 * self.itemsize * min(self.n * size, values)

    def _kernel(self, pairs: float) -> float:
        return pairs * (2 * self.size / self.n_columns / self.flops + _SECONDS_PER_VALUE)

    def explicit(self, shape: tuple[int, ...]) -> Cost:
        size = math.prod(shape)
        memory = 8 * 3 * self.planes * size * (self.rank or 1) + self._chunk_bytes(size)
        if self.shared:
            passes = 1 if self.spec.c1 == self.spec.c2 == 1 else 3
            seconds = self.n * size * (passes * size + 2 * self.planes) / self.flops
            seconds += size**3 / 3 / _DOUBLE_FLOPS
            memory += 8 * (3 + passes) * size**2 + self._chunk_bytes(size, STREAM_VALUES)
        elif self.rank is None:
            seconds = self._step(size)
            memory += 8 * size * (self.n + 2 * self.rows + 2 * min(size, self.rows))
            memory += self._batch_bytes(size if self.by_pairs else SHARED_VALUES_A_ROW)
        else:
            contraction = 2 * self.planes * self.rows * size * self.rank / self.flops
            contraction += self.n * size * _SECONDS_PER_VALUE / 2
            sweep = sum(contraction + self._step(self.rank * side) for side in shape)
            seconds = self.sweeps * sweep
            memory += self.itemsize * self.n * size * (len(shape) + 1)
            memory += self._batch_bytes(self.rank * max(shape))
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
            memory += 8 * 2 * self.rows**2 + 8 * min(self.planes * self.rows**2, 2 * _BATCH_VALUES)
            memory += self._batch_bytes(self.rows if self.by_pairs else SHARED_VALUES_A_ROW)
        return Cost(seconds, memory + 4 * self.itemsize * self.n * self.size, "gram")

    def columns(self) -> Cost:
        pairs, seen = (self.n * self.n_columns) ** 2, (self.rows * self.n_columns) ** 2
        reading = self.planes * seen * (_SECONDS_PER_VALUE / 2 if self.by_pairs else 4 / self.flops)
        sweep = reading + (0 if self.by_pairs else pairs * self.itemsize * _SECONDS_PER_VALUE / 3)
        sweep += self._step(self.rows, from_gram=True) / 2
        sweep += self._step((self.rank or 1) * self.n_columns)
        memory = 2 * self.itemsize * pairs + 8 * 3 * self.planes * self.n
        blocks = self.rows if self.by_pairs else 1
        memory += self._batch_bytes(self.rows + blocks * self.n_columns**2)
        return Cost(2 * self._kernel(pairs) + self.sweeps * sweep, memory, "columns")

    def most_landmarks(self) -> int:
        """Set by the work for each sample, so that time stays linear in their number."""
        if self.shared:
            return min(self.n, 2048, max(32, 2688 // self.n_columns))
        visits = max(10, self.planes * self.rows / self.n)
        if self.rank is None:
            return min(self.n, max(16, int(3200 / math.sqrt(visits) / self.n_columns)))
        return min(self.n, max(32, int(800 / math.sqrt(visits) / self.rank)))

    def mapped(self, landmarks: int) -> Cost:
        solving = self.explicit((self.n_columns, landmarks))
        values = self.n * self.n_columns * landmarks
        seconds = solving.seconds + self._kernel(values) + 2 * values * landmarks / self.flops
        return Cost(seconds, solving.bytes + 8 * 3 * landmarks**2, "explicit", landmarks)
