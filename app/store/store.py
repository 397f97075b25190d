"""The store's folder, which several serving processes may share.

store.db                      models, versions, listings of samples and jobs
api_key                       the key made on first start
models/NAME/vN.joblib         one version
models/NAME/*.samples         packs of samples, their pictures and features, shared by the versions
models/NAME/*.features        features that were worked out later
jobs/ID/                      the upload of a job that has not ended
scratch/OWNER/                files on their way in, locked while their process lives
unlisted/NAME/TIME/           files that were found without a row
"""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tensormachines.app.errors import (
    ConflictError,
    DamagedError,
    NoSpaceError,
    NotFoundError,
    UnavailableError,
)
from tensormachines.app.resources import size_text
from tensormachines.app.store.database import DATABASE_FILE, FORMAT, Database
from tensormachines.app.store.disk import (
    durable_file,
    is_locked,
    locked,
    remove_folder,
    reporting_full_disk,
    sync_folder,
)
from tensormachines.app.store.files import StoredModel, read_model_file
from tensormachines.app.store.migrations import migrate
from tensormachines.app.store.models import ModelRef, Models
from tensormachines.app.store.sweeper import UNLISTED, Sweeper

logger = logging.getLogger("tensormachines.store")

Result = TypeVar("Result")

_FOLDERS = ("models", "jobs", "scratch")
_COLUMNS_OF_FORMAT_1 = "name, version, job"


class Store:
    def __init__(self, root: Path) -> None:
        """Touches nothing: `open` does."""
        self.root = root.absolute()
        self.owner = secrets.token_hex(8)
        self._scratch = self.root / "scratch" / self.owner
        self._presence = ExitStack()
        self.database = Database(self.root)
        self.sweeper = Sweeper(self.database, self.root, self._scratch)
        self.models = Models(self.database, self.sweeper, self.root / "models")

    @classmethod
    def open(cls, root: Path) -> "Store":
        """For serving: it is made if it is new, and migrated if it is old."""
        store = cls(root)
        store.root.mkdir(0o700, parents=True, exist_ok=True)
        store._check_writable()
        with store.database.lock():
            store._make_if_new()
            is_old = store.database.format() < FORMAT
            for name in _FOLDERS:
                (store.root / name).mkdir(0o700, exist_ok=True)
            store.database.run("PRAGMA journal_mode = WAL")
            if is_old:
                store._migrate()
            store.sweeper.settle_renames()
        return store

    def _check_writable(self) -> None:
        for path in (self.root, *(self.root / name for name in (DATABASE_FILE, *_FOLDERS))):
            if path.exists() and not os.access(path, os.W_OK):
                raise UnavailableError(
                    f"{path} is read-only, and the service has to write to its store: check its "
                    "owner, its permissions and its disk, or serve a copy."
                )

    def _make_if_new(self) -> None:
        path = self.root / DATABASE_FILE
        if path.exists() and path.stat().st_size:
            return
        if taken := [name for name in _FOLDERS if any((self.root / name).glob("*"))]:
            raise DamagedError(
                f"{self.root} has files in {taken[0]}/ but no store.db: restore that from a "
                "backup, or choose an empty folder for the store."
            )
        if not any(self.root.glob("[!.]*")):
            with suppress(PermissionError):  # a mounted volume may be someone else's
                self.root.chmod(0o700)
        path.touch(0o600)
        sync_folder(self.root)

    def _migrate(self) -> None:
        if any(map(is_locked, self.root.glob("scratch/*/"))):
            raise ConflictError(
                f"An earlier release or a backup is using {self.root}: stop it, so that the store "
                f"can be brought to format {FORMAT}."
            )
        self._scratch.mkdir(0o700)
        try:
            migrate(self.database, self.sweeper, self.root)
        finally:
            remove_folder(self._scratch)
        self.sweeper.collect()

    def join(self) -> None:
        """Show other processes that this one is alive, until it leaves or dies."""
        with self.database.lock():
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
        with self.database.lock():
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
        """With what only the database knows: its name, its whole report and its threshold."""

        def attempt() -> StoredModel:
            if (report := self.models.report(ref.job)) is None:
                raise NotFoundError(f"Version {ref.version} of {ref.name!r} has just been erased.")
            try:
                stored = read_model_file(self.models.path(ref.name, ref.version), ref.checksum)
            except DamagedError:
                self.resolve(f"{ref.name}:{ref.version}")  # not damage, if it has gone meanwhile
                raise
            stored.report.update({key: report[key] for key in ("skipped", "notes")})
            model = stored.model
            if ref.threshold is not None:
                model = model.with_threshold(ref.threshold)
            return replace(stored, name=ref.name, model=model)

        return self.despite_writers(attempt)

    def despite_writers(self, read: Callable[[], Result]) -> Result:
        """Read files without the lock. One that seems damaged may just have been replaced."""
        try:
            return read()
        except DamagedError:
            with self.database.lock():
                return read()

    def api_key(self) -> str:
        """The key of this store, made the first time it is asked for."""
        path = self.root / "api_key"
        with self.database.lock():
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
        if problem := self.database.damage() or self.sweeper.problem:
            return problem
        try:
            self.check_space(reserve)
        except NoSpaceError as error:
            return str(error)
        except OSError:
            return "The store cannot be read."
        needed = (self._scratch, *(self.root / name for name in (DATABASE_FILE, *_FOLDERS)))
        if not all(os.access(path, os.W_OK) for path in needed):
            return "The store's folder is missing or cannot be written to."
        return None

    def notes(self) -> list[str]:
        """What its keeper should know, though the store works."""
        if not any((self.root / UNLISTED).glob("*")):
            return []
        return [
            f"Files that the database does not list have been set aside in {UNLISTED}/ in the "
            "store: take what you need from there, and delete the rest."
        ]


def read_stored(root: Path, reference: str) -> StoredModel:
    """One version from a store of any released format, which may be read-only and is left as is."""
    store = Store(root)
    if not (store.root / DATABASE_FILE).exists():
        raise NotFoundError(f"There is no store in {root}: give its folder as `store`.")
    with closing(store.database):
        if store.database.format() == 1:
            return store.read(store.models.resolve(reference, _COLUMNS_OF_FORMAT_1))
        return store.read(store.resolve(reference))
