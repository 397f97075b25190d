"""The table of jobs: reading it, ending a job, and erasing what it says about a model."""

import sqlite3
import time
from dataclasses import fields

from pydantic_core import from_json

from tensormachines.app.errors import NotFoundError
from tensormachines.app.jobs.job import ERASING_KINDS, Job, Status
from tensormachines.app.store.database import Database, json_text
from tensormachines.core.errors import InputError

ACTIVE = "status IN ('queued', 'running')"

_COLUMNS = ", ".join(field.name for field in fields(Job))
_JSON_COLUMNS = ("erased_versions", "error_members", "samples")
_ERASED_ERROR = "The reason was erased with the samples that it may have named."
_ERASED_MODEL = "(erased)"  # which no model can be called


def _job(row: sqlite3.Row) -> Job:
    return Job(**dict(row) | {name: from_json(row[name] or "null") for name in _JSON_COLUMNS})


class JobRows:
    """Call what writes in a transaction."""

    def __init__(self, database: Database, keep_jobs: int) -> None:
        self._db, self._keep_jobs = database, keep_jobs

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

    def active(self, name: str) -> list[str]:
        return self._db.column(f"SELECT id FROM jobs WHERE {ACTIVE} AND model = ?", name)

    def has_any(self, name: str) -> bool:
        return name.isascii() and bool(self._db.run("SELECT 1 FROM jobs WHERE model = ?", name))

    def end(self, job_id: str, status: Status, error: Exception | None = None) -> Job:
        members = None
        if isinstance(error, InputError):
            settling = {"field": error.field, "choices": error.choices}
            members = json_text({name: one for name, one in settling.items() if one is not None})
        self._db.run(
            "UPDATE jobs SET status = ?1, stage = ?1, ended = ?2, error_type = ?3, error = ?4, "
            "error_members = ?5, erased_versions = NULL WHERE id = ?6",
            *(status, time.time(), error and type(error).__name__, error and str(error)),
            *(members, job_id),
        )
        self._db.run("DELETE FROM requests WHERE job = ?", job_id)
        job = self.get(job_id)
        if status == "cancelled" or job.kind in ERASING_KINDS:  # its request named people
            self._db.mark_for_scrub()
        self._db.run(
            "DELETE FROM jobs WHERE id IN (SELECT id FROM jobs "
            "WHERE ended NOTNULL ORDER BY ended DESC LIMIT -1 OFFSET ?)",
            self._keep_jobs,
        )
        return job

    def erase_errors(self, name: str) -> None:
        """They may name people, even if the model never came to be."""
        self._db.run(
            "UPDATE jobs SET error = ?, error_members = NULL WHERE status = 'failed' AND model = ?",
            *(_ERASED_ERROR, name),
        )
        self._db.mark_for_scrub()

    def erase_model(self, name: str) -> None:
        """The rows stay, so that whoever follows a job still learns how it ended."""
        self.erase_errors(name)
        self._db.run("UPDATE jobs SET model = ? WHERE model = ?", _ERASED_MODEL, name)
