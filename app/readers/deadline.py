"""A limit on the CPU time of reading, in proportion to the input.

A damaged file can make a format's library loop for ever, out of Python's reach. So the kernel keeps
the time, and ends the process with SIGPROF. Unlike the clock, CPU time does not run on while a good
file waits on a busy machine. Only child processes enforce it.
"""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError

# Each is several times what the slowest reader needs. The base covers imports on first use.
_BASE_SECONDS = 5.0
_SECONDS_A_SENT_BYTE = 2e-6
_SECONDS_A_READ_VALUE = 1e-6  # A byte unpacked or kept, or a pixel.


class _Timer:
    """left: the seconds that remain while it is paused; None if nothing is being read."""

    def __init__(self) -> None:
        self.is_enforced = False
        self.left: float | None = None
        self.pauses = 0
        self.lock = threading.Lock()

    def change(self, seconds: float = 0, pauses: int = 0) -> None:
        with self.lock:
            if self.left is None:
                return
            if not self.pauses:
                self.left = signal.setitimer(signal.ITIMER_PROF, 0)[0]
            self.left += seconds
            self.pauses += pauses
            if not self.pauses:
                signal.setitimer(signal.ITIMER_PROF, self.left)


_timer = _Timer()


def enforce() -> None:
    """From now on, this process may be ended for reading too long."""
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    _timer.is_enforced = True


@contextmanager
def reading(uploads: Sequence[Upload]) -> Iterator[None]:
    if not _timer.is_enforced or _timer.left is not None:
        yield
        return
    contents = (upload.content for upload in uploads)
    size = sum(len(one) if isinstance(one, bytes) else one.stat().st_size for one in contents)
    _timer.left, _timer.pauses = 0, 0
    _timer.change(_BASE_SECONDS + size * _SECONDS_A_SENT_BYTE)
    try:
        yield
    finally:
        with _timer.lock:
            _timer.left = None
            signal.setitimer(signal.ITIMER_PROF, 0)


def extend(values: int) -> None:
    """A small file may rightly hold much: allow for these bytes or pixels."""
    _timer.change(values * _SECONDS_A_READ_VALUE)


@contextmanager
def paused() -> Iterator[None]:
    """For work on what has been read, such as a network's, which no file can make endless."""
    _timer.change(pauses=1)
    try:
        yield
    finally:
        _timer.change(pauses=-1)


def overdue(what: str) -> DataError:
    return DataError(
        f"Reading {what} took far longer than its size explains: it is probably damaged, so save "
        "it again."
    )
