"""Models and their versions. A version exists once its row does."""

import logging
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from tensormachines.app.errors import ConflictError, NotFoundError
from tensormachines.app.store.changes import NEW_MODEL_FILE, Change, Erasure, Holdings
from tensormachines.app.store.database import Database, json_text
from tensormachines.app.store.disk import remove_folder
from tensormachines.app.store.erasing import erase_from_unlisted, redacted
from tensormachines.app.store.names import NAME_PATTERN, model_file_name, split_reference
from tensormachines.app.store.sample_index import HELD, SampleIndex
from tensormachines.app.store.sweeper import Sweeper
from tensormachines.app.store.thresholds import KeptThreshold

logger = logging.getLogger("tensormachines.store")

_TABLES_BY_MODEL = ("versions", "listings", "packs")


class ModelRef(NamedTuple):
    """A cache key: `job` tells this version from that of a deleted model of the same name.

    checksum: of its file. threshold: the one that was kept for it, if any.
    """

    name: str
    version: int
    job: str
    checksum: int | None = None
    threshold: float | None = None


class Models:
    def __init__(self, database: Database, sweeper: Sweeper, folder: Path) -> None:
        self.samples = SampleIndex(database, sweeper, folder)
        self._db, self._sweeper, self._folder = database, sweeper, folder

    def resolve(self, reference: str, columns: str = ", ".join(ModelRef._fields)) -> ModelRef:
        name, version = split_reference(reference)
        rows = name.isascii() and self._db.run(
            f"SELECT {columns} FROM models JOIN versions ON model = name "
            "WHERE name = ? AND version = coalesce(?, served)",
            name,
            version,
        )
        if rows:
            return ModelRef(*rows[0])
        if name.isascii() and (kept := self.version_numbers(name)):
            raise NotFoundError(f"The model {name!r} has no version {version}; it has {kept}.")
        raise NotFoundError(f"There is no model {name!r}: GET /models lists those there are.")

    def path(self, name: str, version: int) -> Path:
        return self._folder / name / model_file_name(version)

    def holdings(self, reference: str) -> Holdings:
        """Call in a snapshot, or with the lock."""
        name, version, job, checksum, _ = self.resolve(reference)
        return Holdings(
            self.path(name, version),
            checksum,
            self.samples.listing(name, version),
            self.samples.listing(name, HELD),
            tuple(self._folder / name / file for file in self.samples.pack_files(name)),
            self._db.value("SELECT last_sample FROM models WHERE name = ?", name) + 1,
            self._db.value("SELECT settings FROM versions WHERE job = ?", job),
        )

    def report(self, job: str) -> Any:
        """Of the version that this job made. It goes with that version."""
        return self._db.json("SELECT report FROM versions WHERE job = ?", job)

    def names(self) -> list[str]:
        return self._db.column("SELECT name FROM models")

    def count(self) -> int:
        return int(self._db.value("SELECT count(*) FROM models"))

    def page(self, limit: int, offset: int) -> list[dict[str, Any]]:
        """The served version of each model, by name."""
        return self._summaries("version = served ORDER BY name LIMIT ? OFFSET ?", limit, offset)

    def versions(self, name: str) -> list[dict[str, Any]]:
        return self._summaries("name = ? ORDER BY version", name)

    def _summaries(self, condition: str, *values: object) -> list[dict[str, Any]]:
        rows = self._db.run(
            "SELECT summary, name, version, version = served AS current, created, job "
            f"FROM models JOIN versions ON model = name WHERE {condition}",
            *values,
        )
        return [{**from_json(row["summary"]), **row} for row in map(dict, rows)]

    def version_numbers(self, name: str) -> list[int]:
        return self._db.column("SELECT version FROM versions WHERE model = ? ORDER BY 1", name)

    def versions_holding(self, name: str, label: str | None, ids: list[int]) -> list[int]:
        """Those that name the class or use any of the samples."""
        naming = self._db.column(
            "SELECT version FROM versions, json_each(labels) WHERE model = ? AND value = ?",
            name,
            label,
        )
        return sorted({*naming, *self.samples.versions_holding(name, ids)})

    def next_version(self, name: str) -> int:
        return int(self._db.value("SELECT last_version FROM models WHERE name = ?", name) or 0) + 1

    def serve(self, name: str, version: int) -> None:
        with self._db.transaction():
            self.resolve(f"{name}:{version}")
            self._db.run("UPDATE models SET served = ? WHERE name = ?", version, name)

    def kept_threshold(self, ref: ModelRef) -> KeptThreshold | None:
        query = "SELECT threshold, threshold_from FROM versions WHERE job = ? AND threshold NOTNULL"
        rows = self._db.run(query, ref.job)
        return next((KeptThreshold(value, from_json(asked)) for value, asked in rows), None)

    def keep_threshold(self, job: str, kept: KeptThreshold | None) -> None:
        """For the version that this job made. Use a transaction."""
        self._db.run(
            "UPDATE versions SET threshold = ?, threshold_from = ? WHERE job = ?",
            *(kept and kept.value, kept and json_text(kept.asked), job),
        )

    def apply(self, name: str, job: str, change: Change, source: Path) -> None:
        """Move a job's files in and serve its version. `sweep` first, and use a transaction."""
        files = {pack.file: source / pack.file for pack in change.packs}
        if new := change.version:
            files[model_file_name(new.number)] = source / NEW_MODEL_FILE
            self._db.run(
                "INSERT INTO models VALUES (?1, ?2, ?2, 0) "
                "ON CONFLICT (name) DO UPDATE SET served = ?2, last_version = ?2",
                *(name, new.number),
            )
            self._db.run(
                "INSERT INTO versions VALUES (?, ?, ?, ?, ?, NULL, NULL, ?, ?, ?, ?)",
                *(name, new.number, job, time.time(), new.checksum),
                *(new.settings, json_text(new.summary), json_text(new.labels), new.report_json),
            )
            if new.in_use:
                self.samples.set_listing(name, new.number, new.in_use)
        self._sweeper.move_in(self._folder / name, files)
        self.samples.set_listing(name, HELD, change.held)
        self.samples.add_packs(name, change.packs)

    def erase(self, name: str, erasure: Erasure) -> list[int]:
        """Drop the versions that hold any of it, and blot it out elsewhere. Use a transaction."""
        naming = (self.versions_holding(name, label, []) for label in erasure.labels)
        versions = sorted({*self.samples.versions_holding(name, erasure.ids)}.union(*naming))
        if erasure.is_in_every_version:
            versions = self.version_numbers(name)[:-1]
        self.drop(name, versions)
        for job in self._db.column("SELECT job FROM versions WHERE model = ?", name):
            report = json_text(redacted(self.report(job), erasure.labels))
            self._db.run("UPDATE versions SET report = ? WHERE job = ?", report, job)
        for folder in self._sweeper.unlisted(name):
            erase_from_unlisted(folder, erasure)
        return versions

    def check_droppable(self, name: str, version: int) -> None:
        ref = self.resolve(f"{name}:{version}")
        if ref == self.resolve(name) and len(self.version_numbers(name)) > 1:
            raise ConflictError(
                f"Version {version} of {name!r} is being served: first choose another with "
                f"PUT /models/{name}/current, or delete the whole model."
            )

    def make_room(self, name: str, version: int | None) -> None:
        """Remove the files of a version or a whole model ahead of its rows, on a full disk."""
        with self._db.lock():
            if version is not None:
                self.check_droppable(name, version)
                self.path(name, version).unlink(missing_ok=True)
            elif self.version_numbers(name):
                remove_folder(self._folder / name)

    def drop(self, name: str, versions: list[int]) -> None:
        """Use a transaction, and `purge` the samples in it."""
        for version in versions:
            for table in ("versions", "listings"):
                self._db.run(f"DELETE FROM {table} WHERE model = ? AND version = ?", name, version)
        self._sweeper.discard(self.path(name, version) for version in versions)

    def has_files(self, name: str) -> bool:
        """Whether anything lies under a name that no model has in any letter case."""
        if not re.fullmatch(NAME_PATTERN, name) or self._in_any_case(name):
            return False
        return bool(self._sweeper.unlisted(name)) or (self._folder / name).exists()

    def drop_whole(self, name: str) -> None:
        """With whatever else lies under its name. Use a transaction."""
        self._db.run("DELETE FROM models WHERE name = ?", name)
        for table in _TABLES_BY_MODEL:
            self._db.run(f"DELETE FROM {table} WHERE model = ?", name)
        if self.has_files(name):
            self._sweeper.discard([self._folder / name, *self._sweeper.unlisted(name)])

    def rename(self, name: str, new: str) -> None:
        """With its jobs, and what was set aside under its name. Hold the lock."""
        for one in (name, new):
            self.sweep(one)
        with self._sweeper.renaming(self._folder / name, self._folder / new):
            self._db.run("UPDATE models SET name = ? WHERE name = ?", new, name)
            for table in (*_TABLES_BY_MODEL, "jobs"):
                self._db.run(f"UPDATE {table} SET model = ? WHERE model = ?", new, name)

    def _in_any_case(self, name: str) -> str | None:
        found: str | None = self._db.value(
            "SELECT name FROM models WHERE name = ? COLLATE NOCASE", name
        )
        return found

    def sweep(self, name: str) -> None:
        """Leave only the files that rows name in a model's folder."""
        with self._db.lock():
            self._sweeper.settle_renames()
            self._sweeper.collect()
            self._sweep_folder(self._folder / name)

    def sweep_all(self) -> None:
        for name in [path.name for path in self._folder.glob("*/")]:
            try:
                self.sweep(name)
            except OSError as error:
                logger.error("A folder in models/ could not be swept: %s", error.strerror)

    def _sweep_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            return
        # A disk may or may not tell letter cases apart.
        name = self._in_any_case(folder.name) if folder.name.isascii() else None
        wanted: set[str] = set()
        if name and (own := self._folder / name).exists() and own.samefile(folder):
            wanted.update(map(model_file_name, self.version_numbers(name)))
            wanted.update(self.samples.pack_files(name))
        for stray in sorted({path.name for path in folder.iterdir()} - wanted):
            self._sweeper.clear_away(folder / stray, folder.name)
        if not wanted and not folder.is_symlink():
            folder.rmdir()
