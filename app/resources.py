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
MEMBERSHIP = Path("/proc/self/cgroup")
# Jobs leave the rest of the budget to requests, so that training alone never causes a 503.
JOB_SHARE = 0.9


def _limit(*files: Path) -> list[int]:
    """The numbers in these cgroup files; none if a file is absent or says "no limit"."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for file in files for word in file.read_text().split()]
        if min(numbers) > 0:
            return numbers
    return []


def _groups(controller: str, cgroup: Path, membership: Path) -> list[Path]:
    """The folders of this process's cgroup and of all above it, in either version of cgroups."""
    folders = [cgroup, cgroup / controller]
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                top, own = cgroup / controller if controllers else cgroup, Path(path.lstrip("/"))
                folders += [top / one for one in (own, *own.parents)]
    return folders


def cpu_quota(cgroup: Path = CGROUP, membership: Path = MEMBERSHIP) -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (
        _limit(group / "cpu.max") or _limit(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        for group in _groups("cpu", cgroup, membership)
    )
    return min([visible or 1, *(math.ceil(one[0] / one[1]) for one in limits if one)])


def default_memory_budget(cgroup: Path = CGROUP, membership: Path = MEMBERSHIP) -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _groups("memory", cgroup, membership):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _limit(group / name)
    return min(limits) * 3 // 4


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
