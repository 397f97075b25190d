"""Keeping the files in step with the database, whenever a process may die.

A file is deleted only on evidence: a transaction named it as garbage, or its writer noted that it
was moving it in and never committed. Whatever else has no row goes to unlisted/.
"""

import json
import logging
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tensormachines.app.errors import UnavailableError
from tensormachines.app.store.database import Database
from tensormachines.app.store.disk import durable_file, erase, make_writable, sync_folder

logger = logging.getLogger("tensormachines.store")

UNLISTED = "unlisted"
# Notes in a process's scratch folder, which exist only while it holds the lock or once it is dead.
_INCOMING, _RENAMING = "incoming", "renaming"


class Sweeper:
    def __init__(self, database: Database, root: Path, scratch: Path) -> None:
        self.scratch = scratch
        self._db, self._root = database, root
        self._incoming: list[Path] = []
        self.problem: str | None = None

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction in which files may be moved in. If it fails, they go again."""
        with self._db.lock():
            try:
                with self._db.transaction():
                    yield
            except BaseException:
                for path in self._incoming:
                    erase(path)
                raise
            finally:
                if self._incoming:
                    self._incoming = []
                    (self.scratch / _INCOMING).unlink(missing_ok=True)

    def move_in(self, folder: Path, sources: dict[str, Path]) -> None:
        """sources: by the name that each is to have in the folder."""
        if not sources:
            return
        if not folder.exists():
            folder.mkdir(0o700)
            sync_folder(folder.parent)
        self._incoming += [folder / name for name in sources]
        with (self.scratch / _INCOMING).open("a") as note:
            note.writelines(f"{self._name(folder / name)}\n" for name in sources)
        for name, source in sources.items():
            source.replace(folder / name)
        sync_folder(folder)

    @contextmanager
    def renaming(self, old: Path, new: Path) -> Iterator[None]:
        """A transaction that takes effect together with the folder's new name."""
        with self._db.lock():
            with durable_file(self.scratch / _RENAMING) as note:
                note.write(json.dumps([old.name, new.name]).encode())
            sync_folder(self.scratch)
            try:
                with self._db.transaction():
                    yield
                    sync_folder(old.rename(new).parent)
            finally:
                self.settle_renames()

    def settle_renames(self) -> None:
        """Give folders the name that their model has ended up with. Hold the lock."""
        folder = self._root / "models"
        for note in list(self._root.glob(f"scratch/*/{_RENAMING}")):
            with suppress(ValueError):  # the note is cut short, so nothing has been renamed
                old, new = json.loads(note.read_text())
                kept_name = self._db.run("SELECT 1 FROM models WHERE name = ?", old)
                if not kept_name:
                    self._rename_unlisted(old, new)
                elif new in (path.name for path in folder.iterdir()):
                    sync_folder((folder / new).rename(folder / old).parent)
            note.unlink()

    def _rename_unlisted(self, old: str, new: str) -> None:
        for folder in self.unlisted(old) if old.lower() != new.lower() else ():
            for path in list(folder.iterdir()):
                self._move_to_unlisted(path, self._root / UNLISTED / new, path.name)
            folder.rmdir()

    def discard(self, paths: Iterable[Path]) -> None:
        """Call in the transaction that drops their rows, and `collect` after it."""
        for path in paths:
            self._db.run("INSERT OR IGNORE INTO garbage VALUES (?)", self._name(path))

    def collect(self) -> None:
        if not self._db.run("SELECT 1 FROM garbage LIMIT 1"):
            self.problem = None
            return
        with self._db.transaction(durable=False):
            paths = [self._root / name for name in self._db.column("SELECT path FROM garbage")]
            try:
                for path in paths:
                    erase(path)
            except OSError as error:
                self.problem = f"Erased files are still in the store ({error.strerror})."
                raise UnavailableError(self.problem) from error
            for folder in filter(Path.exists, {path.parent for path in paths}):
                sync_folder(folder)
            self._db.run("DELETE FROM garbage")

    def clear_away(self, path: Path, model: str) -> None:
        """Deal with a file or folder that has no row. Hold the lock, and `collect` first."""
        notes = self._root.glob(f"scratch/*/{_INCOMING}")
        if any(self._name(path) in note.read_text().splitlines() for note in notes):
            erase(path)
            return
        moment = time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
        folder = self._root / UNLISTED / model
        moved = self._move_to_unlisted(path, folder, moment, path.name)
        logger.warning(
            "The database does not list %s, so it was set aside as %s.",
            *(self._name(path), self._name(moved)),
        )

    def _move_to_unlisted(self, path: Path, folder: Path, moment: str, name: str = "") -> Path:
        while (target := folder / moment / name).exists():
            moment += "+"
        for parent in (folder.parent, folder, target.parent):
            parent.mkdir(0o700, exist_ok=True)
        make_writable(path)
        return Path(shutil.move(path, target))

    def unlisted(self, model: str) -> list[Path]:
        """The folders of what was set aside under this name, in any letter case."""
        folders = self._root.glob(f"{UNLISTED}/*")
        return [folder for folder in folders if folder.name.lower() == model.lower()]
