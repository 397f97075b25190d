"""A warm worker process on this machine.

Each has a socket of its own and shares no lock, so killing one at any moment harms no other. The
pools of the standard library, loky and pebble all break as a whole if an idle worker is killed.
"""

import contextlib
import os
import signal
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe

import psutil

from tensormachines.app.jobs.job import READ_END, InterruptedJobError, JobError, Task, Watcher
from tensormachines.app.resources import size_text
from tensormachines.app.store.models import NewVersion
from tensormachines.core.errors import DataError

TICK_SECONDS = 0.1

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE)
_NICENESS = 10  # requests come first
_SLACK_BYTES = 256 * 2**20  # what the allocator and BLAS may hold beyond the job's arrays
# Ctrl-C reaches the whole process group, but it is for the server to stop its workers.
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
from tensormachines.app.processes.lifeline import die_with
die_with(int(sys.argv[2]))
from tensormachines.app.jobs.worker import main
main(int(sys.argv[1]))
"""


class LocalWorker:
    """The process dies with the thread that started it, so use one long-lived thread for it."""

    _connection: Connection

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._idle_bytes: int | None = None

    def is_ready(self) -> bool:
        process = self._process
        return process is not None and self._idle_bytes is not None and process.poll() is None

    def prepare(self) -> bool:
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
            self.close()
            raise JobError("A worker process could not start: see the service's log.") from None
        return self.is_ready()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-Pc", _PROGRAM, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                umask=0o077,
            )
        niceness = os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS
        os.setpriority(os.PRIO_PROCESS, self._process.pid, niceness)

    def close(self) -> None:
        process, self._process, self._idle_bytes = self._process, None, None
        if process:
            process.kill()
            process.wait()
            self._connection.close()

    def run(self, task: Task, watcher: Watcher) -> NewVersion:
        try:
            outcome = self._converse(task, watcher)
        except BaseException:
            self.close()
            raise
        if self._grown_bytes() > _SLACK_BYTES:  # freed memory is not always given back
            self.close()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _converse(self, task: Task, watcher: Watcher) -> NewVersion | Exception:
        share: float | None = None
        try:
            self._connection.send(task)
            while True:
                watcher.check()
                if not self._connection.poll(TICK_SECONDS):
                    self._check_memory(task.memory)
                    continue
                match message := self._connection.recv():
                    case "progress", float(share), stage:
                        watcher.progress(share, stage)
                    case "hold", size:
                        watcher.hold(size)
                    case NewVersion() | Exception():
                        return message
                self._check_memory(task.memory)
                self._connection.send(watcher.threads())
        except (EOFError, OSError):
            raise self._death(task, share) from None

    def _death(self, task: Task, share: float | None) -> Exception:
        """`share` is the progress made; None if the worker died before it began."""
        assert self._process
        code = self._process.wait()
        # A service manager sends SIGTERM to the server and its workers at once.
        if share is None or code == -signal.SIGTERM:
            return InterruptedJobError()
        if -code in _CRASHES and share < READ_END and task.order.uploads:
            (name, _, _), *others = task.order.uploads
            return DataError(
                f"{name}{' or another of the files' * bool(others)} crashed its decoder: it is "
                "probably damaged, so save it again."
            )
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        cause = ", as happens when the machine runs out of memory" * (code == -signal.SIGKILL)
        return JobError(f"The job's worker process {how}{cause}.")

    def _check_memory(self, limit: int) -> None:
        if self._grown_bytes() > limit + _SLACK_BYTES:
            raise JobError(
                f"The job ran out of memory, having taken over {size_text(limit)}: send fewer or "
                "smaller samples, or raise the setting `memory_budget`."
            )

    def _grown_bytes(self) -> int:
        return self._resident_bytes() - (self._idle_bytes or 0)

    def _resident_bytes(self) -> int:
        assert self._process
        with contextlib.suppress(psutil.NoSuchProcess):
            return int(psutil.Process(self._process.pid).memory_info().rss)
        return 0
