"""The store's folder, which several serving processes may share.

store.db                      models, versions and jobs
api_key                       the key made on first start
models/NAME/vN.joblib         one version
models/NAME/HASH.samples      the samples that one job brought, shared by later versions
jobs/ID/                      the upload of a job that has not ended
scratch/OWNER/                uploads on their way in, locked while their process lives
"""

import os
import secrets
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tensormachines.app.errors import DamagedError, NoSpaceError
from tensormachines.app.resources import size_text
from tensormachines.app.store.database import Database
from tensormachines.app.store.disk import (
    durable_file,
    is_locked,
    locked,
    remove_folder,
    reporting_full_disk,
)
from tensormachines.app.store.files import StoredModel, read_model_file
from tensormachines.app.store.models import ModelRef, Models

_FOLDERS = ("models", "jobs", "scratch")


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.owner = secrets.token_hex(8)
        self._scratch = self.root / "scratch" / self.owner
        self._presence = ExitStack()
        self.root.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self.root):
            self.database = self._open_database()
            for name in _FOLDERS:
                (self.root / name).mkdir(0o700, exist_ok=True)
        self.models = Models(self.database, self.root / "models")

    def _open_database(self) -> Database:
        path = self.root / "store.db"
        if not path.exists() or not path.stat().st_size:
            # Sweeping would take whatever lies in these folders for leftovers.
            if taken := [name for name in _FOLDERS if any((self.root / name).glob("*"))]:
                raise DamagedError(
                    f"{self.root} has files in {taken[0]}/ but no store.db: restore that from a "
                    "backup, or choose an empty folder for the store."
                )
            if not any(self.root.glob("[!.]*")):
                with suppress(PermissionError):  # a mounted volume may be someone else's
                    self.root.chmod(0o700)
            path.touch(0o600)
        return Database(path)

    def join(self) -> None:
        """Show other processes that this one is alive, until it leaves or dies."""
        with locked(self.root):
            for name in ("store.db", "store.db-wal", "store.db-shm", "api_key", *_FOLDERS):
                with suppress(FileNotFoundError, PermissionError):  # copying loosens modes
                    (self.root / name).chmod(0o700 if name in _FOLDERS else 0o600)
            self._scratch.mkdir(0o700)
            self._presence.enter_context(locked(self._scratch))

    def leave(self) -> None:
        remove_folder(self._scratch)
        self._presence.close()

    def is_alive(self, owner: str) -> bool:
        return is_locked(self.root / "scratch" / owner)

    def abandoned_scratch(self) -> list[Path]:
        with locked(self.root):
            return [path for path in self.root.glob("scratch/*/") if not is_locked(path)]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private folder for one upload. It goes when the block ends, or after a crash."""
        with reporting_full_disk():
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            try:
                yield folder
            finally:
                remove_folder(folder)

    def job_folder(self, job: str) -> Path:
        return self.root / "jobs" / job

    def resolve(self, reference: str) -> ModelRef:
        """The version that `name` or `name:version` means now, whichever process made it."""
        return self.models.resolve(reference)

    def read(self, ref: ModelRef) -> StoredModel:
        try:
            return read_model_file(self.models.path(ref.name, ref.version))
        except DamagedError:
            self.resolve(f"{ref.name}:{ref.version}")  # not damage, if it was deleted meanwhile
            raise

    def api_key(self) -> str:
        """The key of this store, made the first time it is asked for."""
        path = self.root / "api_key"
        with locked(self.root):
            if not path.exists() or not path.read_text().strip():
                with durable_file(path) as file:
                    file.write(f"{secrets.token_urlsafe(32)}\n".encode())
            return path.read_text().strip()

    def check_space(self, reserve: int, incoming: int = 0) -> None:
        free = shutil.disk_usage(self.root).free
        if free - incoming <= reserve:
            raise NoSpaceError(
                f"The store's disk has {size_text(free)} free, and uploads must leave "
                f"{size_text(reserve)} (`min_free_space`): free some space, or delete models."
            )

    def problem(self, reserve: int) -> str | None:
        """Why the store cannot take work, if it cannot."""
        try:
            self.models.count()
            self.check_space(reserve)
        except NoSpaceError as error:
            return str(error)
        except (OSError, sqlite3.Error):
            return "The store cannot be read."
        needed = (self.root / "store.db", self._scratch, *(self.root / name for name in _FOLDERS))
        if not all(os.access(path, os.W_OK) for path in needed):
            return "The store's folder is missing or cannot be written to."
        return None
