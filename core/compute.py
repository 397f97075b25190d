"""What a run may use, and whom it tells how far it is."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from tensormachines.core.originals import Networks, no_networks

DEFAULT_MEMORY_BUDGET = 2 << 30

# Finding the libraries takes milliseconds, so a process does it once.
thread_pools = cache(ThreadpoolController)

Item = TypeVar("Item")
Result = TypeVar("Result")

# Told the share that is done, and the stage. It may raise to stop the run.
Progress = Callable[[float, str], None]


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = thread_pools().limit(limits=1, user_api="blas")
    return limit


def _untold(share: float, stage: str) -> None:
    pass


@dataclass(frozen=True)
class Compute:
    """memory_budget: in bytes. threads: for work that falls into independent pieces."""

    memory_budget: int = DEFAULT_MEMORY_BUDGET
    threads: int = 1
    networks: Networks = no_networks
    progress: Progress = _untold

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], stage: str
    ) -> list[Result]:
        """In order, on all the threads. Progress is the share of these items."""
        if len(items) < 2:
            return list(map(function, items))
        pool, results = ThreadPoolExecutor(self.threads), []
        try:
            for result in (pool.map if self.threads > 1 else map)(function, items):
                results.append(result)
                self.progress(len(results) / len(items), stage)
        finally:
            pool.shutdown(cancel_futures=True)
        return results

    def quietly(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The same, for work too brief to report. BLAS's own threads would be in its way."""
        if self.threads == 1 or len(items) < 2:
            return list(map(function, items))
        with one_blas_thread():
            return replace(self, progress=_untold).map(function, items, "")

    def never_backwards(self) -> "Compute":
        """For a run whose steps each count their own progress from 0."""
        highest = 0.0

        def progress(share: float, stage: str) -> None:
            nonlocal highest
            self.progress(highest := max(highest, share), stage)

        return replace(self, progress=progress)

    def during(self, start: float, end: float) -> "Compute":
        """For a step that covers this stretch of the progress."""

        def progress(share: float, stage: str) -> None:
            self.progress(start + share * (end - start), stage)

        return Compute(self.memory_budget, self.threads, self.networks, progress)
