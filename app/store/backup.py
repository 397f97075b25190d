"""A copy of a store as it was at one moment, in one archive, while it is being served."""

import os
import sqlite3
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import BinaryIO

from tensormachines.app.errors import ConflictError, NotFoundError, UnavailableError
from tensormachines.app.store.database import DATABASE_FILE, Database
from tensormachines.app.store.disk import durable_file, locked, remove_folder, sync_folder
from tensormachines.app.store.sweeper import UNLISTED


def back_up(root: Path, target: Path) -> int:
    """Write a tar file, or by its suffix a .tar.gz or .zip. Returns the number of models.

    Stored files never change, so writers wait only while the database is copied and the files are
    linked. Where nothing can be linked they wait until the end.
    """
    if not (root / DATABASE_FILE).exists():
        raise NotFoundError(f"There is no store in {root}: give its folder as `--store`.")
    if target.resolve().is_relative_to(root.resolve()):
        raise ConflictError(f"{target} is inside the store: choose a place outside it.")
    with ExitStack() as cleanup, ExitStack() as writers_waiting:
        database = cleanup.enter_context(closing(Database(root)))
        writers_waiting.enter_context(database.lock())
        if damage := _damage(database):
            raise UnavailableError(damage)
        with suppress(UnavailableError):  # format 1's writers know only SQLite's own lock
            writers_waiting.enter_context(database.transaction())
        staging = _staging_folder(root, target, cleanup)
        with (
            closing(database.connect()) as source,
            closing(sqlite3.connect(staging / DATABASE_FILE)) as copy,
        ):
            source.backup(copy)
        (staging / DATABASE_FILE).chmod(0o600)
        count = int(database.value("SELECT count(*) FROM models"))
        files = {path.relative_to(root).as_posix(): path for path in _files(root, database)}
        with suppress(OSError):
            files = {name: _linked(path, staging / name) for name, path in files.items()}
            writers_waiting.close()
        _write_archive(target, {DATABASE_FILE: staging / DATABASE_FILE} | files)
    return count


def _damage(database: Database) -> str | None:
    """A good backup must not be replaced by one that does not open."""
    database.format()
    return database.damage()


def _staging_folder(root: Path, target: Path, cleanup: ExitStack) -> Path:
    """In the store if it can be written to: a server clears it away if this process is killed."""
    scratch = root / "scratch"
    parent = scratch if os.access(scratch, os.W_OK) else target.parent
    folder = Path(tempfile.mkdtemp(prefix="backup-", dir=parent))
    cleanup.enter_context(locked(folder))
    cleanup.callback(remove_folder, folder)
    return folder


def _files(root: Path, database: Database) -> Iterator[Path]:
    yield from filter(Path.exists, [root / "api_key"])
    for folder in ("models", UNLISTED):
        for parent, _, names in os.walk(root / folder, followlinks=folder == "models"):
            yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))
    for job in database.column("SELECT job FROM requests"):
        # Uploads are numbered. The rest is a worker's, and is made again.
        yield from (path for path in root.glob(f"jobs/{job}/*") if path.name.isdigit())


def _linked(path: Path, link: Path) -> Path:
    link.parent.mkdir(0o700, parents=True, exist_ok=True)
    link.hardlink_to(path.resolve())
    return link


def _write_archive(target: Path, files: dict[str, Path]) -> None:
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with durable_file(partial) as file:
            if target.suffix == ".zip":
                with zipfile.ZipFile(file, "w", strict_timestamps=False) as zipped:
                    for name, path in files.items():
                        zipped.write(path, name)
            else:
                with _tar(file, target.suffix in (".gz", ".tgz")) as tar:
                    for name, path in files.items():
                        tar.add(path, name)
        sync_folder(partial.replace(target).parent)
    finally:
        partial.unlink(missing_ok=True)


def _tar(file: BinaryIO, is_compressed: bool) -> tarfile.TarFile:
    if is_compressed:
        return tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, dereference=True)
    return tarfile.TarFile(fileobj=file, mode="w", dereference=True, copybufsize=2**20)
