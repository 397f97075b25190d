"""A job as it is queued, as it is handed to a worker, and the ways in which it can stop."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from tensormachines.app.errors import ServiceError
from tensormachines.app.readers import Limits
from tensormachines.app.store.models import NewVersion

Kind = Literal["train", "add_samples", "remove_class"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

# Where reading and training end on the progress bar.
READ_END, TRAIN_END = 0.3, 0.95


@dataclass(frozen=True)
class Job:
    """A row of the queue. Times are Unix seconds."""

    id: str
    kind: Kind
    model: str
    status: Status
    progress: float
    stage: str
    tries: int
    created: float
    started: float | None
    ended: float | None
    version: int | None
    erased_versions: list[int] | None
    error_type: str | None
    error: str | None

    @property
    def seconds(self) -> float:
        return self.ended - self.started if self.ended and self.started else 0.0


@dataclass(frozen=True)
class JobRequest:
    """What the user asked for, as JSON values. It is erased when the job ends.

    uploads: for each file, the name it was sent with, its name in the job's folder, its field.
    fields: of ReadFields. options: of Options. label: the key of the class to remove.
    """

    uploads: list[tuple[str, str, Any]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""


@dataclass(frozen=True)
class Task:
    """All that a worker needs. It reads these files, writes into `folder`, and sees no database.

    base: the served version's model file, then its sample files; empty for a job of kind `train`.
    memory: the most bytes that the job may take.
    """

    kind: Kind
    name: str
    version: int
    order: JobRequest
    folder: Path
    base: list[Path]
    limits: Limits
    memory: int

    @property
    def inputs(self) -> set[Path]:
        return {*self.base, *(self.folder / file for _, file, _ in self.order.uploads)}


class JobError(ServiceError):
    """The job failed through no fault of its input."""


class InterruptedJobError(ServiceError):
    """The job was stopped from outside, and may run again."""


class Supervisor(Protocol):
    """What the work tells and asks as it goes."""

    def progress(self, share: float, stage: str) -> None: ...

    def hold(self, size: int) -> None:
        """Return once the task may use this many bytes."""

    def threads(self) -> int:
        """The CPUs that the task may use for now."""


class Watcher(Supervisor, Protocol):
    """A supervisor outside the worker process. Any method may raise to stop the task."""

    def check(self) -> None:
        """Called at least ten times a second."""


class Worker(Protocol):
    """Runs one task at a time. Only `is_ready` may be called from a second thread."""

    def prepare(self) -> bool:
        """Whether it can take a task; if not, it has come a step nearer or raises JobError."""

    def is_ready(self) -> bool: ...

    def run(self, task: Task, watcher: Watcher) -> NewVersion: ...

    def close(self) -> None: ...
