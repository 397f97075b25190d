"""Starts, watches and ends one child process: a training worker or a decoder.

Each child has a socket of its own and shares no lock, so killing one at any moment harms no other.
The pools of the standard library, loky and pebble all break as a whole if an idle worker is killed.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Protocol, TypeVar

import psutil

from tensormachines.app.resources import MemoryBudget

Result = TypeVar("Result")

TICK_SECONDS = 0.1

_SLACK_BYTES = 256 * 2**20  # What the allocator and BLAS may hold beyond the work's arrays.
# numpy and scipy each have a pool of OpenBLAS threads. By default the idle one spins for 2**28
# cycles after each call, on the CPUs that the other needs.
_ENVIRONMENT = {"OPENBLAS_THREAD_TIMEOUT": "20"}
# Ctrl-C reaches the whole process group, but it is for the server to stop its children.
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
from tensormachines.app.processes.child import main
main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
"""


class ChildDiedError(Exception):
    """code: the exit status, or minus the number of the signal."""

    def __init__(self, code: int) -> None:
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        super().__init__(how)
        self.code = code


class Monitor(Protocol):
    """Follows one call. Any method may raise, which ends the child."""

    def check(self) -> None:
        """Called at least ten times a second."""

    def hear(self, *message: Any) -> None:
        """What the child sent with `tell`. It waits until this returns."""

    def threads(self) -> int:
        """The CPUs that the child may use for now."""


class Supervisor:
    """The child dies with the thread that started it, so use threads that live long.

    One thread at a time may use it; `is_ready` and `kill` may come from any.
    """

    _connection: Connection

    def __init__(self, module: str, niceness: int, budget: MemoryBudget) -> None:
        """module: what the child imports before it is ready."""
        self._module, self._niceness, self._budget = module, niceness, budget
        self._process: subprocess.Popen[bytes] | None = None
        self._idle_bytes: int | None = None
        self._kept_bytes = 0
        self._in_use = threading.RLock()
        self._is_calling = False  # The lock alone would let the calling thread end its own child.

    def is_ready(self) -> bool:
        process = self._process
        return process is not None and self._idle_bytes is not None and process.poll() is None

    def prepare(self) -> bool:
        """Whether the child is ready; if not, it has come a step nearer."""
        with self._in_use:
            if self.is_ready():
                return True
            if self._process is None or self._idle_bytes is not None:
                self.close()
                self._start()
            try:
                if self._connection.poll(TICK_SECONDS):
                    self._connection.recv()
                    self._idle_bytes = self._resident_bytes()
            except (EOFError, OSError):
                raise self._death() from None
            return self.is_ready()

    def call(self, function: Callable[[], Result], monitor: Monitor) -> Result:
        """Run a function that can be pickled in the child, and raise what it raises."""
        with self._in_use:
            self._is_calling = True
            try:
                while not self.prepare():
                    monitor.check()
                how, outcome = self._converse(function, monitor)
            except BaseException:
                self.close()
                raise
            finally:
                self._is_calling = False
            if self.has_outgrown(0):  # Freed memory is not always given back.
                self.close()
        if how == "raised":
            raise outcome
        result: Result = outcome
        return result

    def has_outgrown(self, size: int) -> bool:
        """Does the child hold clearly more than this, beside what it started with and keeps?"""
        grown = self._resident_bytes() - (self._idle_bytes or 0) - self._kept_bytes
        return grown > size + _SLACK_BYTES

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def close(self) -> None:
        with self._in_use:
            process, self._process, self._idle_bytes = self._process, None, None
            if process:
                process.kill()
                process.wait()
                self._connection.close()
            self._keep(-self._kept_bytes)

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            arguments = str(theirs.fileno()), str(os.getpid()), self._module
            self._process = subprocess.Popen(
                [sys.executable, "-Pc", _PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                env=_ENVIRONMENT | os.environ,
                pass_fds=[theirs.fileno()],
                umask=0o077,
            )
        niceness = os.getpriority(os.PRIO_PROCESS, 0) + self._niceness
        os.setpriority(os.PRIO_PROCESS, self._process.pid, niceness)

    def _converse(self, function: Callable[[], object], monitor: Monitor) -> tuple[str, Any]:
        try:
            self._connection.send((function, monitor.threads()))
            while True:
                monitor.check()
                if not self._connection.poll(TICK_SECONDS):
                    continue
                match message := self._connection.recv():
                    case ("returned" | "raised") as how, outcome:
                        return how, outcome
                    case "keep", size:
                        self._keep(size)
                    case _:
                        monitor.hear(*message)
                self._connection.send(monitor.threads())
        except (EOFError, OSError):
            raise self._death() from None

    def _keep(self, size: int) -> None:
        self._kept_bytes += size
        self._budget.keep(self._close_if_idle, self._kept_bytes)

    def _close_if_idle(self) -> None:
        if not self._is_calling and self._in_use.acquire(blocking=False):
            try:
                self.close()
            finally:
                self._in_use.release()

    def _death(self) -> ChildDiedError:
        assert self._process
        code = self._process.wait()
        self.close()
        return ChildDiedError(code)

    def _resident_bytes(self) -> int:
        with suppress(psutil.NoSuchProcess):
            if self._process:
                return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0
