"""Telling whether a sample is one that the model already holds."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, groupby

import numpy as np

from tensormachines.app.store.listing import Entry, Listing, key_of
from tensormachines.core.samples import Array, Samples

_DIGEST_BYTES = 16
_POSITION_BYTES = 4
_LEAST_TELLING_VALUES = 64
_LEAST_TELLING_ROWS = 3
_PLACE_IN_FILE = re.compile(r"( row \d+|\[\d+\])$")


def digest_of(values: Array) -> bytes:
    return _digest(_kind(values), np.ascontiguousarray(values))


def _kind(values: Array) -> bytes:
    return f"{values.dtype.char}{values.shape}".encode()


def _digest(kind: bytes, contiguous: Array) -> bytes:
    hashed = hashlib.sha256(kind)
    hashed.update(contiguous.data)
    return hashed.digest()[:_DIGEST_BYTES]


def digests_of(samples: Samples, sources: Sequence[str]) -> list[bytes]:
    """A picture or a large matrix is known by its values.

    Rows and small matrices may well be equal by chance, so those are known by the values of their
    whole file and their place in it.
    """
    values = samples.values
    if isinstance(values, list):
        return list(map(digest_of, values))
    if not is_known_by_place(samples):
        return list(map(partial(_digest, _kind(values[0])), np.ascontiguousarray(values)))
    digests: list[bytes] = []
    for count in _file_lengths(sources):
        file = digest_of(values[len(digests) : len(digests) + count])[:-_POSITION_BYTES]
        digests += [file + place.to_bytes(_POSITION_BYTES, "little") for place in range(count)]
    return digests


def _file_lengths(sources: Sequence[str]) -> list[int]:
    files = groupby(_PLACE_IN_FILE.sub("", source) for source in sources)
    return [sum(1 for _ in members) for _, members in files]


def is_known_by_place(samples: Samples) -> bool:
    values = samples.values
    return not (isinstance(values, list) or samples.pictures or _is_telling(values.shape[1:]))


def in_grown_files(
    values: Array, sources: Sequence[str], digests: list[bytes], stored: Array
) -> dict[int, bytes]:
    """By position in an upload, the digests of rows that came before their file was appended to.

    digests, stored: of the rows that are held. All of an earlier file's must be in their places.
    """
    places = np.array([int.from_bytes(one[-_POSITION_BYTES:], "little") for one in digests], int)
    numbers: dict[bytes, int] = {}
    files = np.array([numbers.setdefault(one[:-_POSITION_BYTES], len(numbers)) for one in digests])
    found: dict[int, bytes] = {}
    lengths = _file_lengths(sources) if digests else []
    for start, count in zip(accumulate(lengths, initial=0), lengths, strict=False):
        if count > 1:
            rows = values[start : start + count]
            met = _in_their_places(rows, stored, places, files)
            found |= {start + place: digests[row] for place, row in met.items()}
    return found


def _in_their_places(rows: Array, stored: Array, places: Array, files: Array) -> dict[int, int]:
    """By place among the rows, the stored one that it is. places, files: (stored row,)."""
    is_equal = places < len(rows)
    same = stored[is_equal] == rows[places[is_equal]]
    is_equal[is_equal] = same.all(axis=tuple(range(1, same.ndim)))
    whole = np.flatnonzero(np.bincount(files, ~is_equal) == 0)
    met: dict[int, int] = {}
    for file in whole[np.argsort(-np.bincount(files)[whole], kind="stable")]:
        members = np.flatnonzero(files == file)
        own = dict(zip(places[members].tolist(), members.tolist(), strict=True))
        if met.keys().isdisjoint(own):
            met |= own
    distinct = {rows[place].tobytes() for place in met}
    return met if len(met) == len(rows) or len(distinct) >= _LEAST_TELLING_ROWS else {}


def _is_telling(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and int(np.prod(shape)) >= _LEAST_TELLING_VALUES


def matches(
    digests: list[bytes], entries: list[Entry], stored: dict[int, bytes], listing: Listing
) -> list[int | None]:
    """For each sample, the stored one that it is, or None. No two get the same.

    Where several are alike, one under the same label is taken first, and then one that is listed.
    """
    wanted = set(digests)
    alike: dict[bytes, list[int]] = defaultdict(list)
    candidates = [sample for sample, digest in stored.items() if digest in wanted]
    for sample in sorted(candidates, key=lambda sample: (sample in listing, -sample)):
        alike[stored[sample]].append(sample)
    found: list[int | None] = [None] * len(digests)
    if not alike:
        return found
    labelled: dict[tuple[bytes, str | None], list[int]] = defaultdict(list)
    for digest, samples in alike.items():
        for sample in filter(listing.__contains__, samples):
            labelled[digest, key_of(listing[sample].label)].append(sample)
    for place, (digest, entry) in enumerate(zip(digests, entries, strict=True)):
        if same := labelled.get((digest, key_of(entry.label))):
            found[place] = same.pop()
    taken = set(found)
    free = {digest: [one for one in ids if one not in taken] for digest, ids in alike.items()}
    for place, digest in enumerate(digests):
        if found[place] is None and free.get(digest):
            found[place] = free[digest].pop()
    return found
