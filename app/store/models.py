"""Models and their versions. A version exists once its row does; files without a row are swept."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from tensormachines.app.errors import ConflictError, NotFoundError
from tensormachines.app.store.database import Database, json_text
from tensormachines.app.store.disk import remove_folder, sync_folder
from tensormachines.app.store.names import split_reference

# What a worker calls the model file in the job's folder.
NEW_MODEL_FILE = "new-model"


class ModelRef(NamedTuple):
    """A cache key: `job` tells this version from that of a deleted model of the same name."""

    name: str
    version: int
    job: str


@dataclass(frozen=True)
class NewVersion:
    """What a worker made. The model file and any new sample file lie in the job's folder."""

    version: int
    batches: list[str]
    labels: list[str]
    summary: dict[str, Any]
    report_json: str


class Models:
    def __init__(self, database: Database, folder: Path) -> None:
        self._db = database
        self._folder = folder

    def resolve(self, reference: str) -> ModelRef:
        name, version = split_reference(reference)
        rows = name.isascii() and self._db.run(
            "SELECT name, version, job FROM models JOIN versions ON model = name "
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
        return self._folder / name / f"v{version}.joblib"

    def files(self, reference: str) -> list[Path]:
        """The model file of a version, then its sample files."""
        with self._db.snapshot():
            ref = self.resolve(reference)
            batches = self._db.value("SELECT batches FROM versions WHERE job = ?", ref.job)
        model_file = self.path(ref.name, ref.version)
        return [model_file, *map(model_file.with_name, from_json(batches))]

    def report(self, job: str) -> Any:
        """Of the version that this job made. It is kept nowhere else, so it goes with that."""
        return from_json(self._db.value("SELECT report FROM versions WHERE job = ?", job) or "null")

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

    def versions_holding(self, name: str, label: str) -> list[int]:
        return self._db.column(
            "SELECT version FROM versions, json_each(labels) "
            "WHERE model = ? AND value = ? ORDER BY 1",
            name,
            label,
        )

    def next_version(self, name: str) -> int:
        return int(self._db.value("SELECT last_version FROM models WHERE name = ?", name) or 0) + 1

    def serve(self, name: str, version: int) -> None:
        with self._db.transaction():
            self.resolve(f"{name}:{version}")
            self._db.run("UPDATE models SET served = ? WHERE name = ?", version, name)

    def add(self, name: str, job: str, new: NewVersion, source: Path) -> None:
        """Move a job's files in and serve them. Call in a transaction."""
        folder = self._folder / name
        if not folder.exists():
            folder.mkdir(0o700)
            sync_folder(self._folder)
        for batch in set(new.batches):
            if (source / batch).exists():
                (source / batch).replace(folder / batch)
            elif not (folder / batch).exists():
                raise ConflictError(
                    "The version that this job built on was deleted meanwhile: send the job again."
                )
        (source / NEW_MODEL_FILE).replace(self.path(name, new.version))
        sync_folder(folder)
        self._db.run("INSERT OR REPLACE INTO models VALUES (?, ?, ?)", name, *[new.version] * 2)
        self._db.run(
            "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(name, new.version, job, time.time()),
            *map(json_text, (new.summary, new.batches, new.labels)),
            new.report_json,
        )

    def check_droppable(self, name: str, version: int) -> None:
        ref = self.resolve(f"{name}:{version}")
        if ref == self.resolve(name) and len(self.version_numbers(name)) > 1:
            raise ConflictError(
                f"Version {version} of {name!r} is being served: first choose another with "
                f"PUT /models/{name}/current, or delete the whole model."
            )

    def make_room(self, name: str, version: int | None) -> None:
        """Remove the files of a version or a whole model ahead of its rows, on a full disk."""
        with self._db.transaction(durable=False):
            if version is not None:
                self.check_droppable(name, version)
                self.path(name, version).unlink(missing_ok=True)
            elif self.version_numbers(name):
                remove_folder(self._folder / name)

    def drop(self, name: str, versions: list[int]) -> None:
        """Call in a transaction, and `sweep` after it."""
        for version in versions:
            self._db.run("DELETE FROM versions WHERE model = ? AND version = ?", name, version)
        if not self.version_numbers(name):
            self._db.run("DELETE FROM models WHERE name = ?", name)

    def sweep(self, name: str | None = None) -> None:
        """Remove the files that no version names, of one model or of all."""
        for one in [name] if name else [path.name for path in self._folder.glob("*/")]:
            with self._db.transaction(durable=False):
                self._sweep_folder(one)

    def _sweep_folder(self, name: str) -> None:
        # On a case-insensitive disk the folder may since have passed to another spelling.
        rows = self._db.run(
            "SELECT version, batches FROM models JOIN versions ON model = name "
            "WHERE name = ? COLLATE NOCASE",
            name,
        )
        wanted = {self.path(name, row["version"]).name for row in rows}
        wanted.update(batch for row in rows for batch in from_json(row["batches"]))
        if not wanted:
            remove_folder(self._folder / name)
        for path in list((self._folder / name).glob("*")):
            if path.name not in wanted:
                path.unlink()
