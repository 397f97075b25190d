"""The store's SQLite database, and the lock that guards it and the files that its rows name."""

import math
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from tensormachines.app.errors import DamagedError, UnavailableError
from tensormachines.app.store.disk import READ_ONLY, FolderLock, reporting_full_disk

# Of the database, the model files and the sample files together.
FORMAT = 2
DATABASE_FILE = "store.db"

# Without `fullfsync`, a commit on macOS stops at the drive's cache. It covers checkpoints too.
_PRAGMAS = "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA fullfsync = ON"
_UNREADABLE = "The store's database, store.db, cannot be read ({}): restore a backup."
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)
_FAILED_READS = (sqlite3.SQLITE_IOERR_READ, sqlite3.SQLITE_IOERR_SHORT_READ)
_PRIMARY_CODE = 0xFF
# SQLite's own check looks at the structure alone, and most of the file is reports.
_CHECKS = (
    "PRAGMA integrity_check(1)",
    "SELECT iif(count(*), 'no', 'ok') FROM versions WHERE NOT json_valid(report) "
    "OR NOT json_valid(summary) OR NOT json_valid(labels)",
)
_PAUSE_BETWEEN_CHECKS = 50  # times the length of a check


def json_text(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise DamagedError(
            f"{what} was written by a newer release (format {found}; this release reads up to "
            f"{FORMAT}): upgrade tensormachines to open it."
        )


class Database:
    """Each thread gets its own connection. Reading never waits for a writer.

    Every write and every checkpoint holds `lock`. Before 3.51.3, SQLite can lose commits if one
    connection writes while another starts a checkpoint (the WAL-reset bug).
    """

    def __init__(self, root: Path) -> None:
        self.lock = FolderLock(root)
        self._path = root / DATABASE_FILE
        self._local = threading.local()
        self._damage: str | None = None
        self._next_check = 0.0
        self._has_written = False

    def format(self) -> int:
        found = int(self.value("PRAGMA user_version"))
        check_format(found, f"The store {self._path.parent}")
        return found

    def connect(self) -> sqlite3.Connection:
        # A reader of a log has to make files beside it. With no log there is nothing to miss.
        has_log = self._path.with_name(f"{DATABASE_FILE}-wal").exists()
        is_writable = all(os.access(path, os.W_OK) for path in (self._path, self._path.parent))
        query = "mode=rw" if is_writable else "mode=ro" if has_log else "immutable=1"
        uri = f"{self._path.absolute().as_uri()}?{query}"
        connection = sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None)
        connection.row_factory = sqlite3.Row
        connection.executescript(_PRAGMAS)
        return connection

    def close(self) -> None:
        """This thread's connection."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self.connect()
        return connection

    def run(self, sql: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection().execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if code & _PRIMARY_CODE == sqlite3.SQLITE_READONLY:
                raise UnavailableError(READ_ONLY) from error
            is_garbled = not code and isinstance(error, sqlite3.OperationalError)  # not UTF-8
            if code & _PRIMARY_CODE in _DAMAGE or code in _FAILED_READS or is_garbled:
                self._next_check = 0
                raise UnavailableError(_UNREADABLE.format("it is damaged")) from error
            raise

    def state(self) -> tuple[int, int]:
        """On one thread, it differs after a commit by any thread or process."""
        return self.run("PRAGMA data_version")[0][0], self._local.connection.total_changes

    def json(self, sql: str, *values: object) -> Any:
        try:
            return from_json(self.value(sql, *values) or "null")
        except ValueError as error:
            raise UnavailableError(_UNREADABLE.format("it is damaged")) from error

    def run_script(self, statements: str) -> None:
        """Unlike `executescript`, it leaves an open transaction open."""
        statement = ""
        for line in statements.splitlines(keepends=True):
            if sqlite3.complete_statement(statement := statement + line):
                self.run(statement)
                statement = ""

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.run(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """All or nothing. One that is not durable outlives a kill, but maybe not a power cut."""
        self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with reporting_full_disk(), self.lock(), self._connection():
            self.run("BEGIN IMMEDIATE")
            self._has_written = True
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Several reads that see the same moment."""
        self.run("BEGIN")
        with self._connection():
            yield

    def checkpoint(self, *, empty_log: bool = False) -> bool:
        """Copy the log into the database file. False if a reader was in the way."""
        if not (empty_log or self._has_written):
            return True
        with self.lock(), reporting_full_disk():
            mode = "TRUNCATE" if empty_log else "PASSIVE"
            [(is_blocked, pages, copied)] = self.run(f"PRAGMA wal_checkpoint({mode})")
            self._has_written = is_blocked or copied < pages
            return not self._has_written

    def mark_for_scrub(self) -> None:
        """Call in the transaction that erases personal data, so that a crash cannot skip it."""
        self.run("INSERT INTO scrubs_due DEFAULT VALUES")

    def scrub(self) -> None:
        """Rid the file and its log of erased rows: even `secure_delete` leaves stale copies."""
        due = "SELECT 1 FROM scrubs_due"
        if not self.run(due):
            return
        with self.lock(), reporting_full_disk():
            if self.run(due):
                self.run("VACUUM")
                if self.checkpoint(empty_log=True):
                    self.run("DELETE FROM scrubs_due")

    def damage(self) -> str | None:
        """What is wrong with the file. It is all read, so the larger it is, the less often."""
        began = time.monotonic()
        if began >= self._next_check:
            self._next_check = math.inf  # one at a time
            try:
                # A connection in use may answer from its cache.
                with closing(self.connect()) as connection:
                    is_sound = all(connection.execute(sql).fetchone()[0] == "ok" for sql in _CHECKS)
                self._damage = None if is_sound else _UNREADABLE.format("it is damaged")
            except (sqlite3.Error, UnicodeDecodeError) as error:  # a message may quote the damage
                self._damage = _UNREADABLE.format(getattr(error, "sqlite_errorname", "garbled"))
            finally:
                self._next_check = began + _PAUSE_BETWEEN_CHECKS * (time.monotonic() - began)
        return self._damage
