"""A warm training worker on this machine."""

import signal
from functools import partial
from typing import Any

from tensormachines.app.jobs.job import READ_END, InterruptedJobError, JobError, Task, Watcher
from tensormachines.app.processes.supervisor import ChildDiedError, Supervisor
from tensormachines.app.readers import deadline
from tensormachines.app.resources import MemoryBudget, size_text
from tensormachines.app.store.changes import Change
from tensormachines.core.errors import DataError

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE)
_NICENESS = 10  # requests come first


class LocalWorker:
    """The process dies with the thread that started it, so use one long-lived thread for it."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._supervisor = Supervisor("tensormachines.app.jobs.worker", _NICENESS, budget)

    def is_ready(self) -> bool:
        return self._supervisor.is_ready()

    def prepare(self) -> bool:
        try:
            return self._supervisor.prepare()
        except ChildDiedError:
            raise JobError("A worker process could not start: see the service's log.") from None

    def close(self) -> None:
        self._supervisor.close()

    def run(self, task: Task, watcher: Watcher) -> Change:
        monitor = _JobMonitor(task, watcher, self._supervisor)
        try:
            return self._supervisor.call(partial(_work, task), monitor)
        except ChildDiedError as death:
            raise _failure(task, death, monitor.share) from None


def _work(task: Task) -> Change:
    from tensormachines.app.jobs.worker import work  # The server must not import training.

    return work(task)


class _JobMonitor:
    """share: the progress made; None until the work has begun."""

    def __init__(self, task: Task, watcher: Watcher, supervisor: Supervisor) -> None:
        self._memory, self._watcher, self._supervisor = task.memory, watcher, supervisor
        self.share: float | None = None

    def check(self) -> None:
        self._watcher.check()
        if self._supervisor.has_outgrown(self._memory):
            raise JobError(
                f"The job ran out of memory, having taken over {size_text(self._memory)}: send "
                "fewer or smaller samples, or raise the setting `memory_budget`."
            )

    def hear(self, *message: Any) -> None:
        match message:
            case "progress", share, stage:
                self.share = share
                self._watcher.progress(share, stage)
            case "hold", size:
                self._watcher.hold(size)

    def threads(self) -> int:
        return self._watcher.threads()


def _failure(task: Task, death: ChildDiedError, share: float | None) -> Exception:
    # A service manager sends SIGTERM to the server and its workers at once.
    if share is None or death.code == -signal.SIGTERM:
        return InterruptedJobError()
    names = [name for name, _, _ in task.request.uploads]
    what = "".join(names[:1]) + " or another of the files" * (len(names) > 1)
    if death.code == -signal.SIGPROF:
        return deadline.overdue(what)
    if -death.code in _CRASHES and share < READ_END and names:
        return DataError(f"{what} crashed its decoder: it is probably damaged, so save it again.")
    cause = ", as happens when the machine runs out of memory" * (death.code == -signal.SIGKILL)
    return JobError(f"The job's worker process {death}{cause}.")
