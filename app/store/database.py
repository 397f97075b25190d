"""The store's SQLite database. Its write lock also guards the files that its rows name."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from tensormachines.app.errors import DamagedError
from tensormachines.app.store.disk import locked, reporting_full_disk

# Of the database, the model files and the sample files together.
FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE models (
    name TEXT PRIMARY KEY,
    served INTEGER NOT NULL,
    last_version INTEGER NOT NULL
);
CREATE UNIQUE INDEX models_in_any_case ON models (name COLLATE NOCASE);
CREATE TABLE versions (
    model TEXT NOT NULL,
    version INTEGER NOT NULL,
    job TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    summary TEXT NOT NULL,  -- JSON: what listings show
    batches TEXT NOT NULL,  -- JSON: the sample files that it was trained on
    labels TEXT NOT NULL,   -- JSON: every class that its samples or its report name
    report TEXT NOT NULL,   -- JSON
    PRIMARY KEY (model, version)
);
CREATE TABLE jobs (
    position INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    model TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'queued',
    progress REAL NOT NULL DEFAULT 0,
    stage TEXT NOT NULL DEFAULT 'queued',
    tries INTEGER NOT NULL DEFAULT 0,
    owner TEXT,             -- the serving process that runs it
    created REAL NOT NULL,
    started REAL,
    ended REAL,
    version INTEGER,
    erased_versions TEXT,   -- JSON
    error_type TEXT,
    error TEXT
);
CREATE INDEX jobs_by_status ON jobs (status, model);
CREATE INDEX jobs_by_end ON jobs (ended);
CREATE TABLE requests (     -- of jobs that have not ended
    job TEXT PRIMARY KEY,
    request TEXT NOT NULL   -- JSON
);
CREATE TABLE scrubs_due (id INTEGER PRIMARY KEY AUTOINCREMENT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def json_text(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise DamagedError(
            f"{what} was written by a newer release (format {found}; this release reads up to "
            f"{FORMAT}): upgrade tensormachines to open it."
        )


class Database:
    """Each thread gets its own connection. Reading never waits for a writer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._local = threading.local()
        try:
            found = self.value("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise DamagedError(f"{path} cannot be read ({error}): restore a backup.") from error
        check_format(found, f"The store {path.parent}")
        self.run("PRAGMA journal_mode = WAL")
        if found == 0:
            self._connection().executescript(_SCHEMA)

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = sqlite3.connect(self._path, timeout=60, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
            self._local.connection = connection
        return connection

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return self._connection().execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.run(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """All or nothing. One that is not durable outlives a kill, but maybe not a power cut."""
        self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with reporting_full_disk(), self._connection():
            self.run("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads that see the same moment."""
        with self._connection():
            self.run("BEGIN")
            yield

    def mark_for_scrub(self) -> None:
        """Call in the transaction that erases personal data, so that a crash cannot skip it."""
        self.run("INSERT INTO scrubs_due DEFAULT VALUES")

    def scrub(self) -> None:
        """Rid the file and its log of erased rows: even `secure_delete` leaves stale copies."""
        latest = "SELECT max(id) FROM scrubs_due"
        if self.value(latest) is None:
            return
        with locked(self._path.parent), reporting_full_disk():
            if (due := self.value(latest)) is None:
                return
            self.run("VACUUM")
            if not self.value("PRAGMA wal_checkpoint(TRUNCATE)"):  # 1 if a reader was in the way
                self.run("DELETE FROM scrubs_due WHERE id <= ?", due)
