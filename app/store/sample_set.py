"""The samples of one model as its packs hold them, and those that a job adds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tensormachines.app.errors import DamagedError
from tensormachines.app.store.blobs import Blob, Extent, Spool
from tensormachines.app.store.categories import Categories, are_of_one_table, met_in, texts_of
from tensormachines.app.store.identity import digests_of
from tensormachines.app.store.listing import Entry
from tensormachines.app.store.originals import FeatureCache, KeptOriginal, read_picture
from tensormachines.app.store.packs import SAMPLES_SUFFIX, Pack, PackRow
from tensormachines.core.faces.crop import already_cut
from tensormachines.core.originals import Original
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, Samples


def upload_digests(samples: Samples, sources: Sequence[str]) -> list[bytes]:
    kept = [one.digest for one in samples.originals or () if isinstance(one, KeptOriginal)]
    return kept if len(kept) == len(samples) else digests_of(samples, sources)


class SampleSet:
    """A damaged pack is an error only for those who need its samples."""

    def __init__(self, paths: Iterable[Path], spool: Spool) -> None:
        self._spool = spool
        self._packs: list[Pack] = []
        self._places: dict[int, tuple[int, int]] = {}  # by id: the pack, and where in it
        self._stored_features: dict[int, dict[str, Blob]] = defaultdict(dict)
        self._caches: dict[int, FeatureCache] = {}
        self._new = Pack()
        self._damage = DamagedError("A sample is missing from the store: restore a backup.")
        for path in paths:
            try:
                self._include(Pack.read(path))
            except DamagedError as error:
                self._damage = error if path.suffix == SAMPLES_SUFFIX else self._damage

    def _include(self, pack: Pack) -> None:
        number = len(self._packs)
        self._packs.append(pack)
        self._places |= {sample: (number, at) for at, sample in enumerate(pack.ids)}
        for key, blobs in pack.extracted.items():
            for sample, blob in blobs.items():
                self._stored_features[sample][key] = blob

    def _place(self, sample: int) -> tuple[int, int]:
        if (place := self._places.get(sample)) is None:
            raise self._damage
        return place

    def digests(self) -> dict[int, bytes]:
        return {
            sample: digest
            for pack in self._packs
            for sample, digest in zip(pack.ids, pack.digests, strict=True)
        }

    def digests_like(self, like: Samples | None, categories: Categories | None) -> dict[int, bytes]:
        """Of those that can stand for these samples: arrays, or pictures in detail.

        Equal values are the same row only where they stand for the same categories.
        """
        return {
            sample: digest
            for pack in self._packs
            if like is None or (bool(pack.originals) if like.pictures else pack.side is None)
            if _is_told_by(pack, categories)
            for sample, digest in zip(pack.ids, pack.digests, strict=True)
        }

    def arrivals(self) -> dict[int, Entry]:
        """Every stored sample's label and source, as it came."""
        return {
            sample: Entry(label, None, source)
            for pack in self._packs
            for sample, label, source in zip(pack.ids, pack.labels, pack.sources, strict=True)
        }

    def without_originals(self) -> set[int]:
        """The pictures that format 1 kept."""
        reduced = (pack for pack in self._packs if pack.side is not None and not pack.originals)
        return {sample for pack in reduced for sample in pack.ids}

    def stored_bytes(self) -> int:
        """The memory that the samples take once they are read, at most."""
        return sum(pack.values.length for pack in self._packs if isinstance(pack.values, Extent))

    def categories_met(self, ids: Collection[int], like: Categories) -> set[tuple[int, str]]:
        """Those that any of these rows of the table has, each with its feature's position."""
        met: set[tuple[int, str]] = set()
        for pack in self._packs:
            if are_of_one_table(pack.categories, like):
                is_wanted = [sample in ids for sample in pack.ids]
                with suppress(DamagedError):  # whoever needs the rows themselves will hear of it
                    rows = np.asarray(pack.read_values())[is_wanted]
                    met |= texts_of(met_in(pack.categories, rows))
        return met

    def rows(
        self, ids: Collection[int], shape: tuple[int, ...], categories: Categories | None
    ) -> tuple[list[bytes], Array]:
        """The digests and the values (sample, *shape) of those of these that have the shape."""
        digests: list[bytes] = []
        parts = [np.empty((0, *shape), np.uint8)]
        for pack in self._packs:
            places = [place for place, sample in enumerate(pack.ids) if sample in ids]
            if places and pack.side is None and _is_told_by(pack, categories):
                values = np.asarray(pack.values_at(places, categories))
                if values.shape[1:] == shape:
                    digests += [pack.digests[place] for place in places]
                    parts.append(values)
        return digests, np.concatenate(parts)

    def unreadable(self, ids: Collection[int]) -> set[int]:
        """Those of these samples whose values or pictures are damaged or missing."""
        wanted = set(ids)
        packs = (pack for pack in self._packs if not wanted.isdisjoint(pack.ids))
        return wanted.difference(*(pack.readable(wanted) for pack in packs))

    def drop_damaged(self, ids: Iterable[int]) -> bool:
        """Forget the packs of these samples that cannot be read whole. Says if there were any."""
        numbers = {self._places[sample][0] for sample in ids}
        damaged = [number for number in numbers if not self._packs[number].is_sound()]
        for number in damaged:
            self._packs[number] = Pack()
        return bool(damaged)

    def add(
        self,
        new: dict[int, Entry],
        digests: list[bytes],
        samples: Samples,
        side: int,
        categories: Categories | None,
    ) -> None:
        """Once for a job. side: to which pictures have been reduced."""
        labels, _, sources, _ = map(list, zip(*new.values(), strict=True))
        self._new = Pack(list(new), digests, labels, sources, samples.values)
        if samples.pictures:
            originals = {
                sample: (one.size, one.blob if isinstance(one, KeptOriginal) else None)
                for sample, one in zip(new, samples.in_detail() or (), strict=True)
            }
            values = list(samples.values)
            self._new = replace(self._new, values=values, side=side, originals=originals)
            for sample, original in zip(new, samples.originals or (), strict=False):
                if isinstance(original.extracted, FeatureCache):
                    self._caches[sample] = original.extracted
        else:
            met = met_in(categories, np.asarray(samples.values))
            self._new = replace(self._new, categories=met)
        self._include(self._new)

    def write(self, folder: Path) -> list[PackRow]:
        """What has been added, and the features that have been worked out."""
        fresh: dict[str, dict[int, Blob]] = defaultdict(dict)
        for sample, cache in self._caches.items():
            for key, blob in cache.fresh.items():
                fresh[key][sample] = blob
        return replace(self._new, extracted=fresh).write(folder)

    def samples(
        self,
        ids: Sequence[int],
        side: int,
        spec: InputSpec | None = None,
        categories: Categories | None = None,
    ) -> Samples:
        """side: the longest that pictures are to be.

        spec: says their form, which those left from before the model was trained afresh may lack.
        """
        wanted: dict[int, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for row, sample in enumerate(ids):
            number, position = self._place(sample)
            wanted[number][0].append(row)
            wanted[number][1].append(position)
        parts = [
            self._part(self._packs[number], positions, side, categories)
            for number, (_, positions) in wanted.items()
        ]
        if spec:
            parts = [part if _has_form(part, spec) else spec.conform(part) for part in parts]
        return _interleaved(parts, [rows for rows, _ in wanted.values()])

    def _part(
        self, pack: Pack, positions: list[int], side: int, categories: Categories | None
    ) -> Samples:
        reduced = pack.values_at(positions, categories)
        if not isinstance(reduced, list):
            return Samples(reduced)
        ids = [pack.ids[position] for position in positions]
        originals = list(map(partial(self._original, pack), ids, reduced))
        if pack.originals and pack.side != side:
            reduced = [shrink(original.picture(), side) for original in originals]
        return Samples(reduced, pictures=True, originals=originals)

    def _original(self, pack: Pack, sample: int, reduced: Array) -> Original:
        if (cache := self._caches.get(sample)) is None:
            cache = self._caches[sample] = FeatureCache(self._spool, self._stored_features[sample])
        if pack.are_faces:
            cut = already_cut(reduced).extracted
            cache.update({key: cut[key] for key in cut if key not in cache})
        size, blob = pack.originals.get(sample) or (reduced.shape[:2], None)
        return Original(size, partial(read_picture, blob) if blob else reduced.view, cache)


def _is_told_by(pack: Pack, categories: Categories | None) -> bool:
    """Whether these categories can say all that its samples do."""
    if pack.categories is None:
        return categories is None or pack.side is not None
    is_alike = are_of_one_table(pack.categories, categories)
    return is_alike and texts_of(pack.categories) <= texts_of(categories)


def _has_form(samples: Samples, spec: InputSpec) -> bool:
    if spec.from_pictures:
        return samples.pictures
    return not samples.pictures and samples.values[0].shape == spec.given_shape


def _interleaved(parts: list[Samples], rows: list[list[int]]) -> Samples:
    """rows: for each part, where its samples are to stand."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].pictures:
        order = np.argsort(np.concatenate(rows)).tolist()
        pictures = [one for part in parts for one in part.values]
        originals = [one for part in parts for one in part.in_detail() or ()]
        return Samples(pictures, pictures=True, originals=originals).take(order)
    arrays = [np.asarray(part.values) for part in parts]
    dtype = np.result_type(*{array.dtype for array in arrays})
    values = np.empty((sum(map(len, rows)), *arrays[0].shape[1:]), dtype)
    for own, array in zip(rows, arrays, strict=True):
        values[own] = array
    return Samples(values)
