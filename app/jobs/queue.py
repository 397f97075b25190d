"""The life of a job: queued, then running, then succeeded, failed or cancelled.

Each step is one transaction that checks the step before, so any number of processes may serve the
queue, and any of them may die at any moment.
"""

import hashlib
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic_core import from_json

from tensormachines.app.errors import (
    BusyError,
    ConflictError,
    NameTakenError,
    NoSpaceError,
    NotFoundError,
)
from tensormachines.app.jobs.commit import commit, is_outdated
from tensormachines.app.jobs.job import (
    ERASING_KINDS,
    FRESH_KINDS,
    Conditions,
    Job,
    JobError,
    JobRequest,
    Kind,
    Task,
)
from tensormachines.app.jobs.rows import ACTIVE, JobRows
from tensormachines.app.jobs.settings import JobSettings
from tensormachines.app.jobs.targets import check_target
from tensormachines.app.store import Store
from tensormachines.app.store.changes import Change
from tensormachines.app.store.database import json_text
from tensormachines.app.store.disk import remove_folder

_OWNED = "id = ? AND status = 'running' AND owner = ?"
# Jobs on one name run one at a time, in order.
_NEXT = f"""SELECT id FROM jobs AS job WHERE status = 'queued' AND NOT EXISTS (
    SELECT 1 FROM jobs WHERE {ACTIVE} AND model = job.model AND position < job.position
) ORDER BY position LIMIT 1"""
_CLEARING_SECONDS = 10
# In a job's folder: says whose the upload is, should the database ever lose the job.
_MODEL_NOTE = "model"
_UNKNOWN_MODEL = "_uploads"


class Queue:
    """`on_end` hears of each job that this process ends, once its files have been cleared."""

    def __init__(self, store: Store, settings: JobSettings, on_end: Callable[[Job], None]) -> None:
        self._store, self._settings, self._on_end = store, settings, on_end
        self._db, self._models = store.database, store.models
        self.rows = JobRows(store.database, settings.keep_jobs)

    def check_room(self) -> None:
        if self.rows.counts()["queued"] >= self._settings.max_queue:
            raise BusyError(
                f"The queue is full, with {self._settings.max_queue} jobs waiting: try again "
                "later, or raise the setting `max_queue`."
            )

    def check_exists(self, name: str) -> None:
        """A model that is still being made counts: jobs on it simply wait their turn."""
        if not (name.isascii() and self.rows.active(name)):
            self._models.resolve(name)

    def other_spelling(self, name: str) -> str | None:
        """A model, or one in the making, whose name differs from this only in letter case."""
        found: str | None = self._db.value(
            f"SELECT name FROM (SELECT name FROM models UNION ALL SELECT model FROM jobs "
            f"WHERE {ACTIVE}) WHERE name = ?1 COLLATE NOCASE AND name != ?1",
            name,
        )
        return found

    def _check_name(self, kind: Kind, name: str, request: JobRequest, asked: Conditions) -> None:
        if name.isascii() and (other := self.other_spelling(name)):
            raise ConflictError(
                f"`name` {name!r} differs from the model {other!r} only in letter case: use that "
                "name to add a version, or choose another."
            )
        if kind not in FRESH_KINDS:
            self.check_exists(name)
            if not self.rows.active(name):  # one that is ahead may yet bring what it needs
                check_target(self._models, kind, name, request)
        elif asked.only_if_new and (self.rows.active(name) or self._models.version_numbers(name)):
            raise NameTakenError(f"There is a model {name!r} already: choose another name.")

    def submit(
        self, kind: Kind, name: str, request: JobRequest, folder: Path, conditions: Conditions
    ) -> Job:
        """Queue a job and take over its folder. From here on it survives any crash."""
        seed = f"{kind} {conditions.key}".encode() if conditions.key else secrets.token_bytes()
        job_id, sweeper, erased = hashlib.sha256(seed).hexdigest()[:16], self._store.sweeper, None
        with sweeper.transaction():
            with suppress(NotFoundError):
                if (earlier := self.rows.get(job_id)).model == name:
                    return earlier
                raise ConflictError("That `Idempotency-Key` was for another model: use a new one.")
            if self._models.report(job_id):
                raise ConflictError("That `Idempotency-Key` has made a version: use another.")
            self.check_room()
            self._check_name(kind, name, request, conditions)
            if (left := self._store.job_folder(job_id)).exists():  # by a try that was cut short
                sweeper.clear_away(left, name)
            if kind in ERASING_KINDS:
                erased = json_text(self._models.versions_holding(name, request.label, request.ids))
            (folder / _MODEL_NOTE).touch(0o600)
            (folder / _MODEL_NOTE).write_text(name)
            sweeper.move_in(self._store.root / "jobs", {job_id: folder})
            self._db.run(
                "INSERT INTO jobs (id, kind, model, created, erased_versions) "
                "VALUES (?, ?, ?, ?, ?)",
                *(job_id, kind, name, time.time(), erased),
            )
            self._db.run("INSERT INTO requests VALUES (?, ?)", job_id, json_text(request))
            return self.rows.get(job_id)

    def has_work(self) -> bool:
        """Unlike `claim`, it takes no write lock."""
        return self._db.value(_NEXT) is not None

    def claim(self) -> tuple[Job, JobRequest] | None:
        with self._db.transaction(durable=False):
            if (job_id := self._db.value(_NEXT)) is None:
                return None
            self._db.run(
                "UPDATE jobs SET status = 'running', stage = 'starting', owner = ?, started = ?, "
                "tries = tries + 1 WHERE id = ?",
                *(self._store.owner, time.time(), job_id),
            )
            request = self._db.value("SELECT request FROM requests WHERE job = ?", job_id)
            return self.rows.get(job_id), JobRequest(**from_json(request))

    def owns(self, job: Job) -> bool:
        """False once the job has been cancelled, by any process."""
        return bool(self._db.run(f"SELECT 1 FROM jobs WHERE {_OWNED}", job.id, self._store.owner))

    def set_progress(self, job: Job, share: float, stage: str) -> None:
        with self._db.transaction(durable=False):
            self._db.run(
                f"UPDATE jobs SET progress = ?, stage = ? WHERE {_OWNED}",
                *(share, stage, job.id, self._store.owner),
            )

    def succeed(self, job: Job, task: Task, change: Change) -> None:
        """The one commit that makes a version, serves it and ends its job.

        If the model has been rolled back meanwhile, the job runs again on what is served now.
        """
        with self._db.lock():
            if not self.owns(job):
                return
            if is_outdated(self._models, task):
                self.release(job, self._store.owner, counts=False)
                return
            self._models.sweep(job.model)
            with self._store.sweeper.transaction():
                erased = commit(self._store, job, task, change, self._settings.keep_versions)
                if change.erasure:
                    self.rows.erase_errors(job.model)
                self.rows.end(job.id, "succeeded")
                served = self._models.resolve(job.model)
                self._db.run(
                    "UPDATE jobs SET progress = 1, version = ?, version_job = ?, samples = ?, "
                    "erased_versions = ? WHERE id = ?",
                    *(served.version, served.job, *map(json_text, (change.counts, erased)), job.id),
                )
                ended = self.rows.get(job.id)
        self.clear([ended])

    def fail(self, job: Job, error: Exception) -> None:
        with self._db.transaction():
            ended = [self.rows.end(job.id, "failed", error)] if self.owns(job) else []
        self.clear(ended)

    def release(self, job: Job, owner: str, *, counts: bool) -> None:
        """Put an interrupted job back, unless this try counts and was its last."""
        with self._db.transaction():
            found = self._db.run(
                "UPDATE jobs SET status = 'queued', stage = 'queued', progress = 0, owner = NULL, "
                f"started = NULL, tries = tries - ? WHERE {_OWNED} RETURNING tries",
                *(not counts, job.id, owner),
            )
            if not found or found[0]["tries"] < self._settings.max_tries:
                return
            reason = (
                f"The job was interrupted {job.tries} times, which is the setting `max_tries`: "
                "see the service's log for crashes, then send it again."
            )
            ended = self.rows.end(job.id, "failed", JobError(reason))
        self.clear([ended])

    def cancel(self, job_id: str) -> Job:
        with self._db.transaction():
            job = self.rows.get(job_id)
            if job.status == "cancelled":
                return job
            if job.ended:
                raise ConflictError(f"The job has already {job.status}, and cannot be cancelled.")
            job = self.rows.end(job_id, "cancelled")
        self.clear([job])
        return job

    def clear(self, ended: list[Job]) -> None:
        """Remove what the last transaction left without a row. `recover` redoes it if need be."""
        try:
            with suppress(NoSpaceError):  # it stays due, and the runner keeps trying
                self._store.sweeper.collect()
                self._db.scrub()
        finally:
            for job in ended:
                remove_folder(self._store.job_folder(job.id))
                self._on_end(job)

    def is_settled(self, job: Job) -> bool:
        """Whether the job has ended and been cleared up after: its folder goes last."""
        if job.ended is None:
            return False
        overdue = time.time() - job.ended > _CLEARING_SECONDS
        return overdue or not self._store.job_folder(job.id).exists()

    def recover(self) -> None:
        """Requeue the jobs of processes that have died, and clear what they left."""
        abandoned = self._store.abandoned_scratch()
        self._store.sweeper.collect()
        self._models.sweep_all()
        for row in self._db.run("SELECT id, owner FROM jobs WHERE status = 'running'"):
            if not self._store.is_alive(row["owner"]):
                self.release(self.rows.get(row["id"]), row["owner"], counts=True)
        self._db.scrub()
        with self._db.lock():
            ended = [folder for folder in self._store.root.glob("jobs/*/") if self._sweep(folder)]
        for folder in (*ended, *abandoned):
            remove_folder(folder)

    def _sweep(self, folder: Path) -> bool:
        """Whether the folder's job has ended. One that the database does not know is set aside."""
        if rows := self._db.run("SELECT ended FROM jobs WHERE id = ?", folder.name):
            return rows[0]["ended"] is not None
        name = _UNKNOWN_MODEL
        with suppress(OSError):
            name = (folder / _MODEL_NOTE).read_text() or name
        with suppress(FileNotFoundError):
            self._store.sweeper.clear_away(folder, Path(name).name)
        return False
