"""A row of the table, and the instruments that fill it."""

import contextlib
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import psutil


@dataclass(frozen=True)
class Figure:
    """value: in the row's unit; less is better. accuracy: from 0 to 1. memory: peak bytes."""

    value: float
    accuracy: float | None = None
    memory: float | None = None


@dataclass(frozen=True)
class Row:
    """unit: "s" or "bytes", or a name of its own.

    target: with a peer, the least ratio of theirs to ours; without, the most that ours may be.
    """

    work: str
    ours: Figure
    peer: str | None = None
    theirs: Figure | None = None
    target: float | None = None
    unit: str = "s"


def _total(pid, read):
    root, total = psutil.Process(pid), 0
    for process in (root, *root.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += read(process)
    return total


def cpu_seconds(pid):
    """Of a process and all that it started."""
    return _total(pid, lambda process: sum(process.cpu_times()[:4]))


def wait_until_idle(pid):
    """Training workers go on importing for a while after a server has begun to answer."""
    before = -1
    while (now := cpu_seconds(pid)) > before + 0.015:
        before = now
        time.sleep(0.5)


def resident_bytes(pid):
    """Of a process and all that it started. Pages that they share count once for each."""
    return _total(pid, lambda process: process.memory_info().rss)


@contextlib.contextmanager
def peak_memory(pid=None):
    """Watches resident_bytes; the result has the highest as `.bytes`."""
    peak, done = SimpleNamespace(bytes=0), threading.Event()

    def watch():
        ended = False
        while not ended:
            ended = done.wait(0.1)
            peak.bytes = max(peak.bytes, resident_bytes(pid))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def _watched(function, arguments):
    with peak_memory() as peak:
        result = function(*arguments)
    return result, peak.bytes


def in_own_process(function, *arguments):
    """The function's result, and the peak memory of a fresh process that ran it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_watched, function, arguments).result()
