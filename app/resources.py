"""The CPUs and memory that this process may use, and the budget that jobs and requests share."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensormachines.app.errors import BusyError
from tensormachines.core.errors import TooLargeError

CGROUP = Path("/sys/fs/cgroup")
# Jobs leave the rest of the budget to requests, so that training alone never causes a 503.
JOB_SHARE = 0.9


def _limit(*files: Path) -> list[int]:
    """The numbers in these cgroup files; none if a file is absent or says "no limit"."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for file in files for word in file.read_text().split()]
        if min(numbers) > 0:
            return numbers
    return []


def cpu_quota(cgroup: Path = CGROUP) -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota, period = (
        _limit(cgroup / "cpu.max")
        or _limit(cgroup / "cpu/cpu.cfs_quota_us", cgroup / "cpu/cpu.cfs_period_us")
        or (visible or 1, 1)
    )
    return min(visible or 1, math.ceil(quota / period))


def default_memory_budget(cgroup: Path = CGROUP) -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = _limit(cgroup / "memory.max") + _limit(cgroup / "memory/memory.limit_in_bytes")
    return min([physical, *limits]) * 3 // 4


def size_text(size: float) -> str:
    return f"{size / 2**30:.1f} GiB" if size >= 2**30 else f"{size / 2**20:.1f} MiB"


class MemoryBudget:
    """used: bytes promised to running work. kept: bytes that stay in use between, as networks do.

    Safe to use from any thread.
    """

    def __init__(self, total: int) -> None:
        self.total = total
        self.job_limit = int(total * JOB_SHARE)
        self.used = 0
        self.kept = 0
        self._keepers: dict[Callable[[], None], int] = {}
        self._lock = threading.Lock()

    def take(self, size: int, ceiling: int) -> bool:
        """Take the bytes, unless that would bring the use above the ceiling."""
        if self.used + size <= ceiling:
            self._reclaim(ceiling - size)
        with self._lock:
            # What is still kept belongs to work that may be waiting, so lone work must go ahead.
            fits = self.used + (self.used and self.kept) + size <= ceiling
            self.used += size * fits
        return fits

    def keep(self, release: Callable[[], None], size: int) -> None:
        """Set what one process keeps. `release` asks it to let go, which it does if it is idle."""
        with self._lock:
            self.kept += size - self._keepers.pop(release, 0)
            if size:
                self._keepers[release] = size
        if size:
            self._reclaim(self.total)

    def _reclaim(self, ceiling: int) -> None:
        for release in self._keepers.copy():
            if self.used + self.kept > ceiling:
                release()

    def give_back(self, size: int) -> None:
        with self._lock:
            self.used -= size

    @contextmanager
    def reserve(self, size: int) -> Iterator[None]:
        """Hold memory for a request, which is refused rather than kept waiting."""
        if size > self.total:
            raise TooLargeError(
                f"The request needs about {size_text(size)} of memory and the budget is "
                f"{size_text(self.total)}: send fewer samples, or raise `memory_budget`."
            )
        if not self.take(size, self.total):
            raise BusyError("Other work is using the memory budget: try again shortly.")
        try:
            yield
        finally:
            self.give_back(size)
