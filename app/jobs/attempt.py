"""One try at one job, seen from the serving process: its time, memory, progress and cancelling."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tensormachines.app.errors import NoSpaceError
from tensormachines.app.jobs.job import InterruptedJobError, Job, JobError
from tensormachines.app.jobs.queue import Queue
from tensormachines.app.resources import MemoryBudget

_WRITE_SECONDS = 0.1
_MEMORY_POLL_SECONDS = 0.05


class Attempt:
    def __init__(
        self,
        job: Job,
        queue: Queue,
        budget: MemoryBudget,
        timeout: float,
        stopping: threading.Event,
        threads: Callable[[], int],
    ) -> None:
        self._job, self._queue, self._budget = job, queue, budget
        self._timeout, self._stopping, self._threads = timeout, stopping, threads
        self._written_at = time.monotonic()
        self._deadline = self._written_at + timeout
        self._state = self._written = (job.progress, job.stage)
        self._held = 0
        self.is_waiting = False

    def check(self) -> None:
        if self._stopping.is_set() or not self._queue.owns(self._job):
            raise InterruptedJobError
        now = time.monotonic()
        if now > self._deadline and not self.is_waiting:
            raise JobError(
                f"The job ran out of time after {self._timeout:g} seconds: send fewer samples, or "
                "raise the setting `job_timeout`."
            )
        if self._state != self._written and now - self._written_at > _WRITE_SECONDS:
            with suppress(NoSpaceError):
                self._queue.set_progress(self._job, *self._state)
            self._written, self._written_at = self._state, now

    def progress(self, share: float, stage: str) -> None:
        self._state = (round(max(share, self._state[0]), 3), stage)

    def hold(self, size: int) -> None:
        # Waiting with empty hands, so that two jobs never wait for each other.
        self.release()
        began = time.monotonic()
        while not self._budget.take(size, self._budget.job_limit):
            self.is_waiting = True
            self.progress(0, "waiting for memory")
            self.check()
            time.sleep(_MEMORY_POLL_SECONDS)
        self._held, self.is_waiting = size, False
        self._deadline += time.monotonic() - began

    def release(self) -> None:
        self._budget.give_back(self._held)
        self._held = 0

    def threads(self) -> int:
        return self._threads()
