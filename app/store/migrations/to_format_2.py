"""From format 1 to 2: samples get ids and move into packs, and every file gets a checksum."""

import logging
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from sqlite3 import Row

from pydantic_core import from_json

from tensormachines.app.errors import DamagedError
from tensormachines.app.store.blobs import damaged_samples
from tensormachines.app.store.database import Database
from tensormachines.app.store.disk import durable_file, sync_folder
from tensormachines.app.store.files import file_checksum, read_file, read_model_file
from tensormachines.app.store.identity import digests_of
from tensormachines.app.store.listing import Entry, Listing, encode_listing
from tensormachines.app.store.names import model_file_name
from tensormachines.app.store.packs import Pack
from tensormachines.app.store.sample_index import HELD, SampleIndex
from tensormachines.app.store.sweeper import Sweeper
from tensormachines.app.store.version_settings import VersionSettings
from tensormachines.core.samples import Samples

logger = logging.getLogger("tensormachines.store")

_SCHEMA = """
ALTER TABLE models ADD COLUMN last_sample INTEGER NOT NULL DEFAULT 0;
ALTER TABLE versions RENAME TO versions_1;
CREATE TABLE versions (
    model TEXT NOT NULL,
    version INTEGER NOT NULL,
    job TEXT NOT NULL UNIQUE,
    created REAL NOT NULL,
    checksum INTEGER,       -- CRC-32 of its file, without the trailer
    threshold REAL,         -- the one that was kept, if any
    threshold_from TEXT,    -- the field by which it was asked for, and its value, as JSON
    settings BLOB,          -- what it was trained with
    summary TEXT NOT NULL,  -- JSON: what lists of models show
    labels TEXT NOT NULL,   -- JSON: every class that its samples or its report name
    report TEXT NOT NULL,   -- JSON
    PRIMARY KEY (model, version)
);
INSERT INTO versions (model, version, job, created, summary, labels, report)
    SELECT model, version, job, created, summary, labels, report FROM versions_1;
CREATE TABLE listings (     -- a version without one has no samples
    model TEXT NOT NULL,
    version INTEGER NOT NULL,
    ids BLOB NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (model, version)
);
CREATE TABLE packs (
    position INTEGER PRIMARY KEY,
    model TEXT NOT NULL,
    file TEXT NOT NULL,
    first_id INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    ids BLOB NOT NULL,
    UNIQUE (model, file)
);
CREATE TABLE garbage (path TEXT PRIMARY KEY);
ALTER TABLE jobs ADD COLUMN error_members TEXT;  -- JSON: `field` and `choices`
ALTER TABLE jobs ADD COLUMN samples TEXT;        -- JSON: how many were added, erased and so on
ALTER TABLE jobs ADD COLUMN version_job TEXT;    -- itself, unless it had nothing to train
UPDATE jobs SET version_job = id WHERE version NOTNULL;
"""
# Format 1 does not say how far its pictures were reduced, and they cannot be reduced anew.
_UNKNOWN_SIDE = 0


def migrate(database: Database, sweeper: Sweeper, root: Path) -> None:
    database.run_script(_SCHEMA)
    for name in database.column("SELECT name FROM models"):
        _Model(database, sweeper, root / "models" / name).migrate()
    database.run("DROP TABLE versions_1")


def pack_of_format_1(path: Path) -> tuple[Pack, list[Entry]]:
    """The samples of a file, numbered from 0, and what it says about each."""
    content = read_file(path, f"The sample file {path.parent.name}/{path.name}")
    if content.keys() != {"samples", "labels", "groups", "sources"}:
        raise damaged_samples(path)
    samples, sources = Samples(**content["samples"]), content["sources"]
    labels, groups = (content[key] or [None] * len(sources) for key in ("labels", "groups"))
    pack = Pack(list(range(len(sources))), digests_of(samples, sources), labels, sources)
    if samples.pictures:
        pack = replace(pack, values=list(samples.values), side=_UNKNOWN_SIDE)
    else:
        pack = replace(pack, values=samples.values)
    return pack, list(map(Entry, labels, groups, sources))


class _Model:
    def __init__(self, database: Database, sweeper: Sweeper, folder: Path) -> None:
        self._db, self._sweeper, self._folder, self._name = database, sweeper, folder, folder.name
        self._index = SampleIndex(database, sweeper, folder.parent)
        self._ids: dict[bytes, list[int]] = defaultdict(list)
        self._last_id = 0
        self._files: dict[tuple[str, int], Listing | None] = {}

    def migrate(self) -> None:
        held: Listing = {}
        for row in self._db.run(
            "SELECT old.version, batches, kind, json_array_length(report, '$.skipped') AS skipped, "
            "json_extract(report, '$.crop') = 'face' AS are_faces "
            "FROM versions_1 AS old LEFT JOIN jobs ON id = job WHERE old.model = ? ORDER BY 1",
            self._name,
        ):
            self._seal_model_file(row)
            in_use, is_whole = self._listing(from_json(row["batches"]), bool(row["are_faces"]))
            if is_whole:
                self._index.set_listing(self._name, row["version"], encode_listing(in_use))
            held = in_use if row["kind"] == "train" else held | in_use
        self._index.set_listing(self._name, HELD, encode_listing(held))

    def _seal_model_file(self, row: Row) -> None:
        path = self._folder / model_file_name(row["version"])
        version = self._name, row["version"]
        try:
            if row["skipped"]:
                self._forget_skipped(path)
            checksum, settings = file_checksum(path), VersionSettings.of(read_model_file(path))
        except (DamagedError, FileNotFoundError):
            # It says so when it is asked for, and may yet be restored.
            query = "SELECT report FROM versions WHERE model = ? AND version = ?"
            checksum, settings = None, VersionSettings.from_report(self._db.json(query, *version))
        query = "UPDATE versions SET checksum = ?, settings = ? WHERE model = ? AND version = ?"
        self._db.run(query, checksum, settings.encode(), *version)

    def _forget_skipped(self, path: Path) -> None:
        """Their names stay in the database, where erasing reaches. The file is still format 1."""
        import joblib

        content = read_file(path, path.name)
        content["model"]["report"]["skipped"] = []
        with durable_file(rewritten := self._sweeper.scratch / path.name) as file:
            joblib.dump({"format": 1, **content}, file)
        sync_folder(rewritten.replace(path).parent)

    def _listing(self, files: list[str], are_faces: bool) -> tuple[Listing, bool]:
        """The samples of a version, and whether those are all. It may list a file twice."""
        seen: Counter[str] = Counter()
        keys = []
        for file in files:
            keys.append((file, seen[file]))
            seen[file] += 1
        taken = {sample for key in keys for sample in self._files.get(key) or ()}
        for key in (key for key in keys if key not in self._files):
            self._files[key] = self._convert(self._folder / key[0], are_faces, taken)
        parts = [self._files[key] for key in keys]
        listing = {sample: entry for part in parts for sample, entry in (part or {}).items()}
        return listing, None not in parts

    def _convert(self, path: Path, are_faces: bool, taken: set[int]) -> Listing | None:
        """A sample that another version has too keeps its id, so that erasing finds both."""
        try:
            pack, entries = pack_of_format_1(path)
        except DamagedError as error:
            logger.warning("%s", error)
            return None
        first_new, ids = self._last_id + 1, []
        for digest in pack.digests:
            sample = next((known for known in self._ids[digest] if known not in taken), None)
            if sample is None:
                sample = self._last_id = self._last_id + 1
                self._ids[digest].append(sample)
            taken.add(sample)
            ids.append(sample)
        pack = replace(pack, ids=ids, are_faces=are_faces)
        self._index.write_pack(self._name, pack.only(range(first_new, self._last_id + 1)))
        self._sweeper.discard([path])
        return dict(zip(ids, entries, strict=True))
