"""Telling whether a sample is one that the model already holds."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np

from tensormachines.app.store.listing import Entry, Listing, key_of
from tensormachines.core.samples import Array, Samples

_DIGEST_BYTES = 16
_POSITION_BYTES = 4
_LEAST_TELLING_VALUES = 64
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
    if samples.pictures or _is_telling(values.shape[1:]):
        return list(map(partial(_digest, _kind(values[0])), np.ascontiguousarray(values)))
    digests: list[bytes] = []
    for _, members in groupby(_PLACE_IN_FILE.sub("", source) for source in sources):
        count = sum(1 for _ in members)
        file = digest_of(values[len(digests) : len(digests) + count])[:-_POSITION_BYTES]
        digests += [file + place.to_bytes(_POSITION_BYTES, "little") for place in range(count)]
    return digests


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
