"""Processes for what could crash or stall the server: risky formats, large pictures, networks.

Training never uses them.
"""

import asyncio
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tensormachines.app.processes.supervisor import ChildDiedError, Supervisor
from tensormachines.app.readers import deadline
from tensormachines.app.resources import MemoryBudget, cpu_quota
from tensormachines.core.errors import DataError, TooLargeError

Result = TypeVar("Result")

_NICENESS = 4  # Behind the event loop, and ahead of training.
# Work that nobody waits for may run this long, since a new decoder must load its networks again.
_GRACE_SECONDS = 1.0


class Decoders:
    """Used from the event loop only."""

    def __init__(
        self, count: int, timeout: float, budget: MemoryBudget, running_jobs: Callable[[], int]
    ) -> None:
        self.slots = asyncio.Semaphore(count)  # To wait for, before reserving memory to work in.
        self._threads = ThreadPoolExecutor(count, "decoder")
        self._timeout, self._running_jobs, self._cpus = timeout, running_jobs, cpu_quota()
        self._all = [
            Supervisor("tensormachines.app.readers", _NICENESS, budget) for _ in range(count)
        ]
        self._busy: set[Supervisor] = set()

    async def run(self, what: str, function: Callable[[], Result]) -> Result:
        """Call this with one of the `slots` held. If it is cancelled, the work is stopped.

        what: names the files, should reading them fail.
        """
        # The first that is free, so that a second starts and loads networks only under load.
        decoder = next(one for one in self._all if one not in self._busy)
        monitor = _ReadingMonitor(what, self._timeout, self._share)
        self._busy.add(decoder)
        loop = asyncio.get_running_loop()
        call = loop.run_in_executor(self._threads, decoder.call, function, monitor)
        call.add_done_callback(lambda _: self._busy.remove(decoder))
        try:
            return await asyncio.shield(call)
        except asyncio.CancelledError:
            monitor.deadline = time.monotonic() + _GRACE_SECONDS
            await asyncio.gather(asyncio.shield(call), return_exceptions=True)
            raise
        except ChildDiedError as death:
            if death.code == -signal.SIGPROF:
                raise deadline.overdue(what) from None
            raise DataError(
                f"The decoder crashed or ran out of memory on {what}: check that it opens "
                "elsewhere, and save it again or smaller."
            ) from None

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for decoder in self._all:
            decoder.kill()

    def _share(self) -> int:
        return max(1, self._cpus // max(1, len(self._busy) + self._running_jobs()))


class _ReadingMonitor:
    def __init__(self, what: str, timeout: float, share: Callable[[], int]) -> None:
        self._what, self._timeout, self._share = what, timeout, share
        self.deadline = time.monotonic() + timeout

    def check(self) -> None:
        if time.monotonic() > self.deadline:
            raise TooLargeError(
                f"Reading {self._what} took more than {self._timeout:g} s: send less at once, or "
                "raise the setting `decode_timeout`."
            )

    def hear(self, *message: Any) -> None:
        """Reading has nothing to tell."""

    def threads(self) -> int:
        return self._share()
