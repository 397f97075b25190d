"""What is said about samples, apart from what they hold. Each version has its own listing."""

import json
from typing import NamedTuple

import numpy as np

from tensormachines.app.store.blobs import compress, decompress
from tensormachines.core.samples import Array, Label, label_key


class Entry(NamedTuple):
    label: Label | None
    group: Label | None
    source: str
    no_face: bool = False  # it was left out, as no face was found in it


# By the samples' ids, in the order in which they came.
Listing = dict[int, Entry]


class EncodedListing(NamedTuple):
    """As the database holds it. The ids stand apart, as they are often needed alone."""

    ids: bytes
    entries: bytes


def encode_ids(ids: list[int]) -> bytes:
    return compress(np.diff(np.array([0, *ids], "<i8")).tobytes())


def decode_ids(content: bytes) -> Array:
    return np.frombuffer(decompress(content), "<i8").cumsum()


def encode_listing(listing: Listing) -> EncodedListing:
    columns = list(zip(*listing.values(), strict=True))
    return EncodedListing(encode_ids(list(listing)), compress(json.dumps(columns).encode()))


def decode_listing(encoded: EncodedListing | None) -> Listing:
    if encoded is None:
        return {}
    entries = map(Entry._make, zip(*json.loads(decompress(encoded.entries)), strict=True))
    return dict(zip(decode_ids(encoded.ids).tolist(), entries, strict=True))


def classes_of(listing: Listing) -> dict[str, Label]:
    """Each label by its key."""
    labels = {(type(entry.label), entry.label): None for entry in reversed(listing.values())}
    return {label_key(label): label for _, label in labels if label is not None}


def key_of(label: Label | None) -> str | None:
    return None if label is None else label_key(label)


def ids_of_class(listing: Listing, key: str) -> list[int]:
    return [sample for sample, entry in listing.items() if key_of(entry.label) == key]
