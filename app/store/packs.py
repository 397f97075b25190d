"""Packs: the files that hold samples, their pictures and their cached features.

A pack never changes once it is written, and all the versions of a model share it. It is its blobs
one after another, then its index (a pickle of builtins), then the index's length and CRC-32.
"""

import pickle
import secrets
import struct
import zlib
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

from tensormachines.app.errors import DamagedError
from tensormachines.app.store.blobs import (
    INLINE_BYTES,
    Blob,
    Extent,
    blob_size,
    damaged_samples,
    decode_arrays,
    encode_arrays,
    read_blob,
)
from tensormachines.app.store.categories import Categories, met_in, rearranged
from tensormachines.app.store.database import FORMAT, check_format
from tensormachines.app.store.disk import durable_file
from tensormachines.app.store.listing import encode_ids
from tensormachines.core.originals import Size
from tensormachines.core.samples import Array, Label

# A pack with no samples of its own, only features of those in other packs, has the second suffix.
SAMPLES_SUFFIX, FEATURES_SUFFIX = ".samples", ".features"

# Erasing or showing one sample costs as much as its pack, so packs are kept small.
_PACK_BYTES = 16 * 2**20
_PACK_SAMPLES = 4096
_TRAILER = struct.Struct("<QI8s")
_MAGIC = b"TSMPACK\n"


class PackRow(NamedTuple):
    """A pack as the database lists it. ids: of every sample that it holds anything of."""

    file: str
    ids: bytes


@dataclass(frozen=True)
class Pack:
    """`ids`, `digests`, `labels`, `sources` and `values` have one entry a sample.

    labels, sources: as the samples came. They matter only once the database has been lost.
    values: (sample, *modes), or pictures of at most `side`; an Extent until they are read.
    side: None unless the samples are pictures. are_faces: format 1 kept only the faces it cut.
    originals: by id, the size of the picture in full detail, and the picture itself unless it is
        the one in `values`. Samples of format 1 have none.
    categories: what the values of a table's rows stand for, if it has categories.
    extracted: by an extractor's key, then by id.
    """

    ids: list[int] = field(default_factory=list)
    digests: list[bytes] = field(default_factory=list)
    labels: list[Label | None] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    values: Array | list[Array] | Extent = field(default_factory=list)
    side: int | None = None
    are_faces: bool = False
    originals: dict[int, tuple[Size, Blob | None]] = field(default_factory=dict)
    extracted: dict[str, dict[int, Blob]] = field(default_factory=dict)
    categories: Categories | None = None

    def read_values(self) -> Array | list[Array]:
        if not isinstance(self.values, Extent):
            return self.values
        arrays = decode_arrays(read_blob(self.values))
        return arrays[0] if self.side is None else list(arrays)

    def values_at(self, places: list[int], categories: Categories | None) -> Array | list[Array]:
        """With a table's rows as a version with these categories takes them."""
        values = self.read_values()
        if isinstance(values, list):
            return [values[place] for place in places]
        is_whole = len(places) == len(values) and places == sorted(places)
        return rearranged(values if is_whole else values[places], self.categories, categories)

    def readable(self, among: Container[int]) -> list[int]:
        """The ids of those of these samples whose values and picture can be read."""
        ids = [sample for sample in self.ids if sample in among] if _is_sound(self.values) else []
        return [
            one for one in ids if one not in self.originals or _is_sound(self.originals[one][1])
        ]

    def is_sound(self) -> bool:
        return self.readable(set(self.ids)) == self.ids

    def covered(self) -> list[int]:
        """The ids of every sample that it holds anything of."""
        return sorted({*self.ids}.union(*self.extracted.values()))

    def only(self, wanted: Collection[int]) -> Self:
        places = [place for place, sample in enumerate(self.ids) if sample in wanted]
        return self._part(places, [sample for sample in self.covered() if sample in wanted])

    def _part(self, places: list[int], covered: list[int]) -> Self:
        values = self.read_values() if places else []
        values = [values[at] for at in places] if isinstance(values, list) else values[places]
        extracted = {
            key: {sample: blobs[sample] for sample in covered if sample in blobs}
            for key, blobs in self.extracted.items()
        }
        return replace(
            self,
            ids=[self.ids[place] for place in places],
            digests=[self.digests[place] for place in places],
            labels=[self.labels[place] for place in places],
            sources=[self.sources[place] for place in places],
            values=values,
            categories=None if isinstance(values, list) else met_in(self.categories, values),
            originals={one: self.originals[one] for one in covered if one in self.originals},
            extracted={key: blobs for key, blobs in extracted.items() if blobs},
        )

    def _parts(self) -> Iterator[Self]:
        places = {sample: place for place, sample in enumerate(self.ids)}
        values, covered = self.read_values(), self.covered()
        sizes = dict.fromkeys(covered, 0)
        for blobs in self.extracted.values():
            for sample, blob in blobs.items():
                sizes[sample] += blob_size(blob)
        for sample, (_, picture) in self.originals.items():
            sizes[sample] += blob_size(picture)
        for sample, one in zip(self.ids, values, strict=True):
            sizes[sample] += one.nbytes
        ends, start = np.cumsum([0, *sizes.values()]), 0
        while start < len(covered):
            end = min(int(ends.searchsorted(ends[start] + _PACK_BYTES)), start + _PACK_SAMPLES)
            some = covered[start:end]
            yield self._part([places[sample] for sample in some if sample in places], some)
            start = end

    def write(self, folder: Path) -> list[PackRow]:
        """As one file or several, or none if it is empty."""
        rows = []
        for part in self._parts():
            name = secrets.token_hex(8) + (SAMPLES_SUFFIX if part.ids else FEATURES_SUFFIX)
            with durable_file(folder / name) as file:
                index = pickle.dumps(part._write_blobs(file), 5)
                file.write(index + _TRAILER.pack(len(index), zlib.crc32(index), _MAGIC))
            rows.append(PackRow(name, encode_ids(part.covered())))
        return rows

    def _write_blobs(self, file: BinaryIO) -> dict[str, Any]:
        """Returns the index, in which a blob is bytes or (offset, length, checksum)."""

        def append(content: bytes, checksum: int) -> tuple[int, int, int]:
            return file.tell(), file.write(content), checksum

        def copy(blob: Blob | None) -> object:
            # Damage to one sample's picture must not stand in the way of erasing another.
            if isinstance(blob, Extent):
                return append(read_blob(blob, verified=False), blob.checksum)
            if blob and len(blob) > INLINE_BYTES:
                return append(blob, zlib.crc32(blob))
            return blob

        values = self.read_values()
        content = encode_arrays(values if isinstance(values, list) else [values])
        return vars(self) | {
            "format": FORMAT,
            "values": append(content, zlib.crc32(content)),
            "originals": {one: (size, copy(blob)) for one, (size, blob) in self.originals.items()},
            "extracted": {
                key: {sample: copy(blob) for sample, blob in blobs.items()}
                for key, blobs in self.extracted.items()
            },
        }

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads the index alone."""

        def located(blob: Any) -> Any:
            return Extent(path, *blob) if isinstance(blob, tuple) else blob

        index = _read_index(path)
        check_format(index.pop("format"), f"The sample file {path.parent.name}/{path.name}")
        index["values"] = located(index["values"]) if index["ids"] else []
        for sample, (size, blob) in index["originals"].items():
            index["originals"][sample] = size, located(blob)
        for blobs in index["extracted"].values():
            blobs.update({sample: located(blob) for sample, blob in blobs.items()})
        return cls(**index)


def _is_sound(blob: object) -> bool:
    try:
        if isinstance(blob, Extent):
            read_blob(blob)
    except DamagedError:
        return False
    return True


def _read_index(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            end = file.seek(-_TRAILER.size, 2)
            length, checksum, magic = _TRAILER.unpack(file.read())
            file.seek(max(0, end - length))
            content = file.read(min(length, end)) if magic == _MAGIC else b""
    except OSError as error:
        raise damaged_samples(path) from error
    if not content or zlib.crc32(content) != checksum:
        raise damaged_samples(path)
    index: dict[str, Any] = pickle.loads(content)
    return index
