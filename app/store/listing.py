"""What is said about samples, apart from what they hold. Each version has its own listing."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tensormachines.app.store.blobs import compress, decode_arrays, decompress, encode_arrays
from tensormachines.core.samples import Array, Label, label_key

# A page of samples costs as much as the blocks that it touches.
_BLOCK = 1024


class Entry(NamedTuple):
    label: Label | None
    group: Label | None
    source: str
    no_face: bool = False  # it was left out, as no face was found in it


# By the samples' ids, in the order in which they came.
Listing = dict[int, Entry]


class EncodedListing(NamedTuple):
    """As the database holds it. The ids stand apart, as they are often needed alone.

    entries: a code for each sample's label, the labels, then the rest in compressed blocks.
    """

    ids: bytes
    entries: bytes


def encode_ids(ids: list[int]) -> bytes:
    return compress(np.diff(np.array([0, *ids], "<i8")).tobytes())


def decode_ids(content: bytes) -> Array:
    return np.frombuffer(decompress(content), "<i8").cumsum()


def encode_listing(listing: Listing) -> EncodedListing:
    entries = list(listing.values())
    # With its type, as 1, 1.0 and True are one key of a dict.
    codes: dict[tuple[type, Label | None], int] = {}
    coded = [codes.setdefault((type(one.label), one.label), len(codes)) for one in entries]
    parts = [json.dumps([label for _, label in codes]).encode()]
    for start in range(0, len(entries), _BLOCK):
        _, *columns = zip(*entries[start : start + _BLOCK], strict=True)
        parts.append(compress(json.dumps(columns).encode()))
    arrays = [np.array(coded, "<u4"), *(np.frombuffer(part, np.uint8) for part in parts)]
    return EncodedListing(encode_ids(list(listing)), compress(encode_arrays(arrays)))


class LazyListing:
    """A listing whose entries are decoded only when they are asked for.

    ids, codes: (sample,), the latter into `labels`.
    """

    def __init__(self, encoded: EncodedListing | None) -> None:
        ids, entries = encoded or encode_listing({})
        self.ids = decode_ids(ids)
        self.codes, labels, *self._blocks = decode_arrays(decompress(entries))
        self.labels: list[Label | None] = json.loads(labels.tobytes())

    def _block(self, number: int) -> list[list[Any]]:
        """Its columns, in the order of an entry's fields."""
        codes = self.codes[number * _BLOCK : (number + 1) * _BLOCK].tolist()
        rest = json.loads(decompress(self._blocks[number].tobytes()))
        return [[self.labels[code] for code in codes], *rest]

    def at(self, places: list[int]) -> list[Entry]:
        blocks = {number: self._block(number) for number in {one // _BLOCK for one in places}}
        return [
            Entry._make([column[place % _BLOCK] for column in blocks[place // _BLOCK]])
            for place in places
        ]

    def whole(self) -> Listing:
        blocks = map(self._block, range(len(self._blocks)))
        rows = chain.from_iterable(zip(*columns, strict=True) for columns in blocks)
        return dict(zip(self.ids.tolist(), map(Entry._make, rows), strict=True))


class HeldSamples:
    """All that a model lists, in the order of their ids, with the entries that a version has.

    ids, is_in_use, codes: (sample,), the last into `labels`, which may name a class twice.
    """

    def __init__(self, in_use: EncodedListing | None, held: EncodedListing | None) -> None:
        self._used = used = LazyListing(in_use)
        self._others = others = LazyListing(None if held == in_use else held)
        # Of equal ids this takes the first, which is the version's.
        self.ids, self._places = np.unique(np.r_[used.ids, others.ids], return_index=True)
        self.is_in_use = self._places < len(used.ids)
        self.codes = np.r_[used.codes, others.codes + len(used.labels)][self._places]
        self.labels = used.labels + others.labels

    def __len__(self) -> int:
        return len(self.ids)

    def missing(self, ids: list[int]) -> list[int]:
        found = set(self.ids[np.isin(self.ids, [one for one in ids if 0 < one < 2**63])].tolist())
        return [sample for sample in ids if sample not in found]

    def are_of_class(self, key: str) -> Array:
        return np.isin(self.codes, [at for at, one in enumerate(self.labels) if key_of(one) == key])

    def entries(self, ids: Iterable[int]) -> tuple[list[Entry], list[bool]]:
        """Of samples that are listed, and whether each is in use."""
        places, count = self._places[self.ids.searchsorted(list(ids))], len(self._used.ids)
        is_in_use = places < count
        used = iter(self._used.at(places[is_in_use].tolist()))
        others = iter(self._others.at((places[~is_in_use] - count).tolist()))
        flags = is_in_use.tolist()
        return [next(used if flag else others) for flag in flags], flags


def classes_of(listing: Listing) -> dict[str, Label]:
    """Each label by its key."""
    labels = {(type(entry.label), entry.label): None for entry in reversed(listing.values())}
    return {label_key(label): label for _, label in labels if label is not None}


def key_of(label: Label | None) -> str | None:
    return None if label is None else label_key(label)


def ids_of_class(listing: Listing, key: str) -> list[int]:
    return [sample for sample, entry in listing.items() if key_of(entry.label) == key]
