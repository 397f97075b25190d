"""Which worker takes the next job, and which may rest without a process."""

import math
import threading
from time import monotonic

from tensormachines.app.jobs.job import Worker


class Pool:
    """Each worker has a thread of its own, which alone changes that worker's entries."""

    def __init__(self, workers: list[Worker], idle_seconds: float) -> None:
        self.workers = workers
        self.busy: set[Worker] = set()
        self._idle_seconds = idle_seconds
        self._last_needed = dict.fromkeys(workers, -math.inf)
        self._wakers = {worker: threading.Event() for worker in workers}

    def next_worker(self) -> Worker | None:
        """The first that is free and up, so that a second loads networks only under load."""
        free = (worker for worker in self.workers if worker not in self.busy)
        return min(free, key=lambda worker: not worker.is_ready(), default=None)

    def need(self, worker: Worker) -> None:
        self._last_needed[worker] = monotonic()

    def rests(self, worker: Worker) -> bool:
        idle = monotonic() - self._last_needed[worker]
        return idle > self._idle_seconds and worker not in self.busy

    def count_ready(self) -> int:
        return sum(self.rests(worker) or worker.is_ready() for worker in self.workers)

    def sleep(self, worker: Worker, seconds: float) -> None:
        if self._wakers[worker].wait(seconds):
            self._wakers[worker].clear()

    def wake_next(self) -> None:
        if worker := self.next_worker():
            self._wakers[worker].set()

    def wake_all(self) -> None:
        for waker in self._wakers.values():
            waker.set()
