"""The database's side of samples: their listings, and the packs that hold them."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tensormachines.app.errors import DamagedError, NoSpaceError
from tensormachines.app.store.database import Database
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.app.store.listing import (
    EncodedListing,
    LazyListing,
    decode_ids,
    encode_listing,
    key_of,
)
from tensormachines.app.store.packs import FEATURES_SUFFIX, Pack, PackRow
from tensormachines.app.store.sweeper import Sweeper

# In place of a version: the listing of all that the model holds.
HELD = 0


class SampleIndex:
    """A sample stays for as long as any listing has it. Call what writes in a transaction."""

    def __init__(self, database: Database, sweeper: Sweeper, folder: Path) -> None:
        self._db, self._sweeper, self._folder = database, sweeper, folder

    def listing(self, name: str, version: int) -> EncodedListing | None:
        query = "SELECT ids, entries FROM listings WHERE model = ? AND version = ?"
        return next((EncodedListing(*row) for row in self._db.run(query, name, version)), None)

    def set_listing(self, name: str, version: int, listing: EncodedListing) -> None:
        self._db.run("REPLACE INTO listings VALUES (?, ?, ?, ?)", name, version, *listing)

    def versions_holding(self, name: str, ids: Collection[int]) -> list[int]:
        query = "SELECT version, ids FROM listings WHERE model = ? AND version != ?"
        rows = self._db.run(query, name, HELD)
        return [version for version, own in rows if np.isin(decode_ids(own), list(ids)).any()]

    def pack_files(self, name: str) -> list[str]:
        return self._db.column("SELECT file FROM packs WHERE model = ? ORDER BY position", name)

    def packs_holding(self, name: str, ids: Collection[int]) -> list[Path]:
        if not ids:
            return []
        rows = self._db.run(
            "SELECT file, ids FROM packs WHERE model = ? AND first_id <= ? AND last_id >= ? "
            "AND file NOT LIKE ? ORDER BY position",
            *(name, max(ids), min(ids), f"%{FEATURES_SUFFIX}"),
        )
        wanted = set(ids)
        found = [file for file, own in rows if not wanted.isdisjoint(decode_ids(own).tolist())]
        return [self._folder / name / file for file in found]

    def add_packs(self, name: str, packs: list[PackRow]) -> None:
        for pack in packs:
            ids = decode_ids(pack.ids).tolist()
            self._db.run(
                "INSERT INTO packs (model, file, first_id, last_id, ids) VALUES (?, ?, ?, ?, ?)",
                *(name, pack.file, ids[0], ids[-1], pack.ids),
            )
            self._db.run(
                "UPDATE models SET last_sample = max(last_sample, ?) WHERE name = ?", ids[-1], name
            )

    def write_pack(self, name: str, pack: Pack) -> None:
        with reporting_full_disk(), TemporaryDirectory(dir=self._sweeper.scratch) as folder:
            rows = pack.write(Path(folder))
            files = {row.file: Path(folder, row.file) for row in rows}
            self._sweeper.move_in(self._folder / name, files)
        self.add_packs(name, rows)

    def purge(self, name: str, erased: Collection[int] = ()) -> None:
        """Rid the packs of samples that no listing has. Those that are `erased` cannot wait."""
        listings = self._db.column("SELECT DISTINCT ids FROM listings WHERE model = ?", name)
        last = self._db.value("SELECT max(last_id) FROM packs WHERE model = ?", name) or 0
        is_listed = np.zeros(last + 1, bool)
        for ids in map(decode_ids, listings):
            is_listed[ids[ids <= last]] = True
        for file, own in self._db.run("SELECT file, ids FROM packs WHERE model = ?", name):
            ids = decode_ids(own)
            if (is_kept := is_listed[ids]).all():
                continue
            try:
                self._replace(name, file, set(ids[is_kept].tolist()))
            except (DamagedError, NoSpaceError) as error:
                if not np.isin(ids, list(erased)).any():
                    continue
                if isinstance(error, NoSpaceError):
                    raise
                self._drop_damaged(name, file, set(ids.tolist()))

    def _drop_damaged(self, name: str, file: str, ids: set[int]) -> None:
        """An erased sample cannot be cut out of it, so the others go too."""
        path = self._folder / name / file
        with reporting_full_disk(), suppress(FileNotFoundError):
            path.open("rb").close()  # one that only cannot be opened may well be sound
        held = LazyListing(self.listing(name, HELD)).whole()
        rest = {sample: entry for sample, entry in held.items() if sample not in ids}
        self.set_listing(name, HELD, encode_listing(rest))
        self._drop(name, path)

    def forget_labels(self, name: str, labels: list[str]) -> None:
        """Samples that have since been relabelled still lie in their packs under the old label."""
        for file in self.pack_files(name) if labels else ():
            with suppress(DamagedError):  # as it holds no erased sample, it must not block this
                pack = Pack.read(path := self._folder / name / file)
                if erased := {key_of(label) for label in set(pack.labels)} & {*labels}:
                    kept = [None if key_of(one) in erased else one for one in pack.labels]
                    self.write_pack(name, replace(pack, labels=kept))
                    self._drop(name, path)

    def _replace(self, name: str, file: str, kept: set[int]) -> None:
        path = self._folder / name / file
        try:
            if kept:
                self.write_pack(name, Pack.read(path).only(kept))
        except DamagedError:
            if path.suffix != FEATURES_SUFFIX:  # features can be worked out again
                raise
        self._drop(name, path)

    def _drop(self, name: str, path: Path) -> None:
        self._db.run("DELETE FROM packs WHERE model = ? AND file = ?", name, path.name)
        self._sweeper.discard([path])
