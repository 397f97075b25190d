"""One try at one job, seen from outside its worker: its time, memory, progress and cancelling."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tensormachines.app.jobs.job import InterruptedJobError, JobError
from tensormachines.app.resources import MemoryBudget

_REPORT_SECONDS = 0.1
_MEMORY_POLL_SECONDS = 0.05


class Host:
    """The CPUs and memory that the attempts on one machine share."""

    def __init__(self, cpus: int, budget: MemoryBudget) -> None:
        self.cpus, self.budget = cpus, budget
        self.attempts: set[Attempt] = set()

    @contextmanager
    def attempt(
        self, timeout: float, is_wanted: Callable[[], bool], report: Callable[[float, str], None]
    ) -> Iterator["Attempt"]:
        attempt = Attempt(self, timeout, is_wanted, report)
        self.attempts.add(attempt)
        try:
            yield attempt
        finally:
            attempt.hold(0)
            self.attempts.remove(attempt)


class Attempt:
    def __init__(
        self,
        machine: Host,
        timeout: float,
        is_wanted: Callable[[], bool],
        report: Callable[[float, str], None],
    ) -> None:
        self._machine, self._timeout = machine, timeout
        self._is_wanted, self._report = is_wanted, report
        self._reported_at = time.monotonic()
        self._deadline = self._reported_at + timeout
        self._state = self._reported = (0.0, "")
        self._held = 0
        self.is_waiting = False

    def check(self) -> None:
        if not self._is_wanted():
            raise InterruptedJobError
        now = time.monotonic()
        if now > self._deadline and not self.is_waiting:
            raise JobError(
                f"The job ran out of time after {self._timeout:g} seconds: send fewer samples, or "
                "raise the setting `job_timeout`."
            )
        if self._state != self._reported and now - self._reported_at > _REPORT_SECONDS:
            self._report(*self._state)
            self._reported, self._reported_at = self._state, now

    def progress(self, share: float, stage: str) -> None:
        self._state = (round(max(share, self._state[0]), 3), stage)

    def hold(self, size: int) -> None:
        budget, began = self._machine.budget, time.monotonic()
        budget.give_back(self._held)  # waiting empty-handed, two jobs never wait for each other
        self._held = 0
        while size and not budget.take(size, budget.job_limit):
            self.is_waiting = True
            self.progress(0, "waiting for memory")
            self.check()
            time.sleep(_MEMORY_POLL_SECONDS)
        self._held, self.is_waiting = size, False
        self._deadline += time.monotonic() - began

    def threads(self) -> int:
        working = sum(not attempt.is_waiting for attempt in self._machine.attempts.copy())
        return max(1, self._machine.cpus // working)
