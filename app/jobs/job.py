"""A job as it is queued, as it is handed to a worker, and the ways in which it can stop."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self

from tensormachines.app.errors import ServiceError
from tensormachines.app.readers import Limits
from tensormachines.app.store.changes import Change, Holdings
from tensormachines.core.samples import Label

Kind = Literal[
    "train",
    "import",
    "retrain",
    "add_samples",
    "edit_samples",
    "erase_samples",
    "rename_class",
    "remove_class",
]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
AddAs = Literal["normal", "class"]

# Jobs that need no model to build on, and those that erase.
FRESH_KINDS: tuple[Kind, ...] = ("train", "import")
ERASING_KINDS: tuple[Kind, ...] = ("erase_samples", "remove_class")

ALREADY_HELD = "The model already held {} of the samples, so they were not added."

# Where reading and training end on the progress bar.
READ_END, TRAIN_END = 0.3, 0.95


@dataclass(frozen=True)
class Job:
    """A row of the queue. Times are Unix seconds.

    version_job: the job that made `version`; an earlier one if this had nothing to train.
    samples: how many were added, erased and so on. error_members: `field` and `choices`.
    """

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
    error_members: dict[str, Any] | None
    samples: dict[str, int] | None
    version_job: str | None

    @property
    def seconds(self) -> float:
        return self.ended - self.started if self.ended and self.started else 0.0


@dataclass(frozen=True)
class JobRequest:
    """What the user asked for, as JSON values. It is erased when the job ends.

    uploads: for each file, the name it was sent with, its name in the job's folder, its field.
    fields: of ReadFields. options: of Options. label: the key of the class to remove or rename.
    ids: the samples to edit or erase. new_label, in_use: what they, or the class, are to get.
    """

    uploads: list[tuple[str, str, Any]] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    label: str = ""
    ids: list[int] = field(default_factory=list)
    new_label: Label | None = None
    in_use: bool | None = None
    add_as: AddAs | None = None


class Conditions(NamedTuple):
    """key: a request that comes again with it gets the job that it made the first time.

    only_if_new: no model, and no job that is to make one, may have the name.
    """

    key: str | None = None
    only_if_new: bool = False


@dataclass(frozen=True)
class Task:
    """All that a worker needs. It reads these files, writes into `folder`, and sees no database.

    holdings: the served version and the model's samples; empty for a new name.
    memory: the most bytes that the job may take.
    """

    kind: Kind
    name: str
    version: int
    request: JobRequest
    folder: Path
    holdings: Holdings
    limits: Limits
    memory: int

    @property
    def inputs(self) -> set[Path]:
        """No two have the same name."""
        return {*self.holdings.files, *(self.folder / file for _, file, _ in self.request.uploads)}

    def moved_to(self, folder: Path) -> Self:
        """For a machine on which all its inputs lie in this folder."""
        return replace(self, folder=folder, holdings=self.holdings.moved_to(folder))


class JobError(ServiceError):
    """The job failed through no fault of its input."""


class InterruptedJobError(ServiceError):
    """The job was stopped from outside, and may run again."""


class JobControl(Protocol):
    """What the work tells and asks as it goes."""

    def progress(self, share: float, stage: str) -> None: ...

    def hold(self, size: int) -> None:
        """Return once the task may use this many bytes."""

    def threads(self) -> int:
        """The CPUs that the task may use for now."""


class Watcher(JobControl, Protocol):
    """The same outside the worker process. Any method may raise to stop the task."""

    def check(self) -> None:
        """Called at least ten times a second."""


class Worker(Protocol):
    """Runs one task at a time. Only `is_ready` may be called from a second thread."""

    def prepare(self) -> bool:
        """Whether it can take a task; if not, it has come a step nearer or raises JobError."""

    def is_ready(self) -> bool: ...

    def run(self, task: Task, watcher: Watcher) -> Change: ...

    def close(self) -> None: ...
