"""Jobs as rows: queued, then running, then succeeded, failed or cancelled.

Each step is one transaction that checks the step before, so any number of processes may serve the
queue, and any of them may die at any moment.
"""

import secrets
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from pydantic_core import from_json

from tensormachines.app.errors import BusyError, ConflictError, NoSpaceError, NotFoundError
from tensormachines.app.jobs.job import Job, JobError, JobRequest, Kind, Status
from tensormachines.app.jobs.settings import JobSettings
from tensormachines.app.store import Store
from tensormachines.app.store.database import json_text
from tensormachines.app.store.disk import remove_folder, sync_folder
from tensormachines.app.store.models import NewVersion

_COLUMNS = ", ".join(field.name for field in fields(Job))
_ACTIVE = "status IN ('queued', 'running')"
_OWNED = "id = ? AND status = 'running' AND owner = ?"
# Failed jobs whose errors may name people, even if the model never came to be.
_TELLING = "status = 'failed' AND error != ?1 AND model = ?2"
# Jobs on one name run one at a time, in order.
_NEXT = f"""SELECT id FROM jobs AS job WHERE status = 'queued' AND NOT EXISTS (
    SELECT 1 FROM jobs WHERE {_ACTIVE} AND model = job.model AND position < job.position
) ORDER BY position LIMIT 1"""
_CLEARING_SECONDS = 10
_ERASED_ERROR = "The reason was erased with the samples that it may have named."


def _job(row: sqlite3.Row) -> Job:
    return Job(**{**dict(row), "erased_versions": from_json(row["erased_versions"] or "null")})


class Queue:
    """`on_end` hears of each job that this process ends, once its files have been cleared."""

    def __init__(self, store: Store, settings: JobSettings, on_end: Callable[[Job], None]) -> None:
        self._store, self._settings, self._on_end = store, settings, on_end
        self._db, self._models = store.database, store.models

    def get(self, job_id: str) -> Job:
        if jobs := self._select("id = ?", job_id):
            return jobs[0]
        raise NotFoundError(f"There is no job {job_id!r}: GET /jobs lists those there are.")

    def page(
        self, status: Status | None, model: str | None, limit: int, offset: int
    ) -> tuple[list[Job], int]:
        """The newest first, and how many match in all."""
        match = "status = coalesce(?, status) AND model = coalesce(?, model)"
        order = "ORDER BY position DESC LIMIT ? OFFSET ?"
        total = self._db.value(f"SELECT count(*) FROM jobs WHERE {match}", status, model)
        return self._select(f"{match} {order}", status, model, limit, offset), total

    def counts(self) -> dict[str, int]:
        count = "SELECT count(*) FROM jobs WHERE status = ?"
        return {status: self._db.value(count, status) for status in ("queued", "running")}

    def _select(self, condition: str, *values: object) -> list[Job]:
        rows = self._db.run(f"SELECT {_COLUMNS} FROM jobs WHERE {condition}", *values)
        return [_job(row) for row in rows]

    def _active(self, name: str) -> list[str]:
        return self._db.column(f"SELECT id FROM jobs WHERE {_ACTIVE} AND model = ?", name)

    def check_room(self) -> None:
        if self.counts()["queued"] >= self._settings.max_queue:
            raise BusyError(
                f"The queue is full, with {self._settings.max_queue} jobs waiting: try again "
                "later, or raise the setting `max_queue`."
            )

    def check_exists(self, name: str) -> None:
        """A model that is still being made counts: jobs on it simply wait their turn."""
        if not self._active(name):
            self._models.resolve(name)

    def _check_spelling(self, name: str) -> None:
        other = self._db.value(
            f"SELECT name FROM (SELECT name FROM models UNION ALL SELECT model FROM jobs "
            f"WHERE {_ACTIVE}) WHERE name = ?1 COLLATE NOCASE AND name != ?1",
            name,
        )
        if other:
            raise ConflictError(
                f"`name` {name!r} differs from the model {other!r} only in letter case: use that "
                "name to add a version, or choose another."
            )

    def submit(self, kind: Kind, name: str, order: JobRequest, folder: Path) -> Job:
        """Queue a job and take over its folder. From here on it survives any crash."""
        job_id = secrets.token_hex(8)
        with self._db.transaction():
            self.check_room()
            self._check_spelling(name)
            if kind != "train":
                self.check_exists(name)
            erased = None
            if kind == "remove_class":
                # A job that is ahead in the queue may yet bring the class.
                holding = self._models.versions_holding(name, order.label)
                erased = json_text(holding if self._active(name) else self.doomed(name, order))
            sync_folder(folder.replace(self._store.job_folder(job_id)).parent)
            self._db.run(
                "INSERT INTO jobs (id, kind, model, created, erased_versions) "
                "VALUES (?, ?, ?, ?, ?)",
                *(job_id, kind, name, time.time(), erased),
            )
            self._db.run("INSERT INTO requests VALUES (?, ?)", job_id, json_text(order))
            return self.get(job_id)

    def doomed(self, name: str, order: JobRequest) -> list[int]:
        """The versions that go with the class that the order removes."""
        if versions := self._models.versions_holding(name, order.label):
            return versions
        raise NotFoundError(f"No version of {name!r} has that class: see GET /models/{name}.")

    def claim(self) -> tuple[Job, JobRequest] | None:
        if self._db.value(_NEXT) is None:  # spares idle workers the write lock
            return None
        with self._db.transaction(durable=False):
            if (job_id := self._db.value(_NEXT)) is None:
                return None
            self._db.run(
                "UPDATE jobs SET status = 'running', stage = 'starting', owner = ?, started = ?, "
                "tries = tries + 1 WHERE id = ?",
                *(self._store.owner, time.time(), job_id),
            )
            order = self._db.value("SELECT request FROM requests WHERE job = ?", job_id)
            return self.get(job_id), JobRequest(**from_json(order))

    def owns(self, job: Job) -> bool:
        """False once the job has been cancelled, by any process."""
        return bool(self._db.run(f"SELECT 1 FROM jobs WHERE {_OWNED}", job.id, self._store.owner))

    def set_progress(self, job: Job, share: float, stage: str) -> None:
        with self._db.transaction(durable=False):
            self._db.run(
                f"UPDATE jobs SET progress = ?, stage = ? WHERE {_OWNED}",
                *(share, stage, job.id, self._store.owner),
            )

    def succeed(self, job: Job, order: JobRequest, new: NewVersion) -> None:
        """The one commit that makes a version, serves it and ends its job."""
        name = job.model
        with self._db.transaction():
            if not self.owns(job):
                return
            self._models.add(name, job.id, new, self._store.job_folder(job.id))
            erased = None
            if job.kind == "remove_class":
                erased = self._models.versions_holding(name, order.label)
                self._erase(name, erased)
            self._models.drop(
                name, self._models.version_numbers(name)[: -self._settings.keep_versions]
            )
            self._end(job.id, "succeeded")
            self._db.run(
                "UPDATE jobs SET progress = 1, version = ?, erased_versions = ? WHERE id = ?",
                *(new.version, json_text(erased), job.id),
            )
            ended = self.get(job.id)
        self._clear(name, [ended])

    def fail(self, job: Job, error: Exception) -> None:
        with self._db.transaction():
            ended = [self._end(job.id, "failed", error)] if self.owns(job) else []
        self._clear(job.model, ended)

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
            ended = self._end(job.id, "failed", JobError(reason))
        self._clear(job.model, [ended])

    def cancel(self, job_id: str) -> Job:
        with self._db.transaction():
            job = self.get(job_id)
            if job.status == "cancelled":
                return job
            if job.ended:
                raise ConflictError(f"The job has already {job.status}, and cannot be cancelled.")
            job = self._end(job_id, "cancelled")
        self._clear(job.model, [job])
        return job

    def delete_model(self, name: str, version: int | None) -> tuple[list[int], list[str]]:
        """Erase a version or a whole model. Returns the versions and the cancelled jobs."""
        try:
            return self._delete(name, version)
        except NoSpaceError:  # deleting rows takes room too, so the doomed files make way
            self._models.make_room(name, version)
            return self._delete(name, version)

    def _delete(self, name: str, version: int | None) -> tuple[list[int], list[str]]:
        with self._db.transaction():
            versions, ended = self._models.version_numbers(name), []
            if version is not None:
                self._models.check_droppable(name, version)
            elif not self._db.run(f"SELECT 1 FROM jobs WHERE {_TELLING}", _ERASED_ERROR, name):
                self.check_exists(name)
            if version is None or versions == [version]:
                ended = [self._end(job_id, "cancelled") for job_id in self._active(name)]
                self._erase(name, versions)
            else:
                self._models.drop(name, versions := [version])
                self._db.mark_for_scrub()
        self._clear(name, ended)
        return versions, [job.id for job in ended]

    def _erase(self, name: str, versions: list[int]) -> None:
        self._models.drop(name, versions)
        self._db.run(f"UPDATE jobs SET error = ?1 WHERE {_TELLING}", _ERASED_ERROR, name)
        self._db.mark_for_scrub()

    def _end(self, job_id: str, status: Status, error: Exception | None = None) -> Job:
        self._db.run(
            "UPDATE jobs SET status = ?1, stage = ?1, ended = ?2, error_type = ?3, error = ?4, "
            "erased_versions = NULL WHERE id = ?5",
            *(status, time.time(), error and type(error).__name__, error and str(error), job_id),
        )
        self._db.run("DELETE FROM requests WHERE job = ?", job_id)
        job = self.get(job_id)
        if status == "cancelled" or job.kind == "remove_class":  # its request named people
            self._db.mark_for_scrub()
        self._db.run(
            "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs "
            "WHERE ended NOTNULL ORDER BY ended DESC LIMIT -1 OFFSET ?)",
            self._settings.keep_jobs,
        )
        return job

    def _clear(self, name: str, ended: list[Job]) -> None:
        """Remove what the last transaction left without a row. `recover` redoes it if need be."""
        try:
            self._models.sweep(name)
            with suppress(NoSpaceError):  # it stays due, and the runner keeps trying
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
        for row in self._db.run("SELECT id, owner FROM jobs WHERE status = 'running'"):
            if not self._store.is_alive(row["owner"]):
                self.release(self.get(row["id"]), row["owner"], counts=True)
        self._models.sweep()
        self._db.scrub()
        with self._db.transaction(durable=False):
            active = set(self._db.column(f"SELECT id FROM jobs WHERE {_ACTIVE}"))
            stray = [path for path in self._store.root.glob("jobs/*/") if path.name not in active]
        for folder in (*stray, *abandoned):
            remove_folder(folder)
