"""How many threads BLAS gets inside a worker.

Its threads spin while they wait for each other. If one of them has to share a CPU, as it does with
a server under load, a job takes many times longer than on a single thread.
"""

import time

import psutil
from threadpoolctl import ThreadpoolController

# Jobs that are this brief and this small gain nothing from threads.
_BRIEF_SECONDS = 0.5
_SMALL_BYTES = 256 * 2**20
_WINDOW_SECONDS = 0.05  # the kernel counts CPU time in hundredths of a second


def _others_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system - time.process_time())


class BlasThreads:
    """For one job: its share of the CPUs, less those that other processes keep busy."""

    def __init__(self, controller: ThreadpoolController) -> None:
        self._controller = controller
        self._began = self._measured = time.monotonic()
        self._others = _others_cpu_seconds()
        self._free = self._threads = 0

    def adjust(self, share: int, job_bytes: int) -> None:
        is_slight = job_bytes < _SMALL_BYTES and time.monotonic() - self._began < _BRIEF_SECONDS
        threads = 1 if is_slight or share == 1 else min(share, self._free_cpus())
        if threads != self._threads:
            self._controller.limit(limits=threads)
            self._threads = threads

    def _free_cpus(self) -> int:
        early = self._measured + _WINDOW_SECONDS - time.monotonic()
        if early > 0 and self._free:
            return self._free
        time.sleep(max(0, early))
        now, others = time.monotonic(), _others_cpu_seconds()
        busy = (others - self._others) / (now - self._measured)
        self._free = max(1, round(psutil.cpu_count() - busy))
        self._others, self._measured = others, now
        return self._free
