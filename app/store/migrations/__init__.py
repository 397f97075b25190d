"""Bringing a store to the present format, one numbered step at a time.

A step is one transaction. It writes new files beside the old, which go only once it has committed,
so a step that fails or is killed leaves the store as the release before can use it.
"""

import logging
import sqlite3
from collections.abc import Callable
from pathlib import Path

from tensormachines.app.errors import DamagedError, ServiceError
from tensormachines.app.store.database import FORMAT, Database
from tensormachines.app.store.migrations import to_format_1, to_format_2
from tensormachines.app.store.sweeper import Sweeper

logger = logging.getLogger("tensormachines.store")

STEPS: dict[int, Callable[[Database, Sweeper, Path], None]] = {
    1: to_format_1.migrate,
    2: to_format_2.migrate,
}


def migrate(database: Database, sweeper: Sweeper, root: Path) -> None:
    """Hold the lock."""
    found = database.format()
    for number in range(found + 1, FORMAT + 1):
        try:
            with sweeper.transaction():
                STEPS[number](database, sweeper, root)
                database.run(f"PRAGMA user_version = {number}")
        except (ServiceError, OSError, sqlite3.Error) as error:
            raise DamagedError(
                f"{root} could not be brought to format {number}, and is as it was. {error}"
            ) from error
        if found:
            logger.warning("The store has been brought from format %d to %d.", number - 1, number)
