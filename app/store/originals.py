"""Pictures in full detail, and their features, kept on the disk until they are asked for."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from functools import partial

from tensormachines.app.errors import DamagedError
from tensormachines.app.store.blobs import (
    Blob,
    Spool,
    decode_arrays,
    decode_picture,
    encode_arrays,
    encode_picture,
    read_blob,
)
from tensormachines.app.store.identity import digest_of
from tensormachines.core.model.preprocessor import Prepared, Preparer
from tensormachines.core.originals import ORIGINAL_SIDE, Extracted, Original, Size
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array


class FeatureCache(MutableMapping[str, Extracted]):
    """Of one sample, by extractor. `fresh` are those that no pack holds yet."""

    __slots__ = ("_spool", "_stored", "fresh")

    def __init__(self, spool: Spool, stored: dict[str, Blob]) -> None:
        self._spool, self._stored = spool, stored
        self.fresh: dict[str, Blob] = {}

    def __getitem__(self, key: str) -> Extracted:
        try:
            return decode_arrays(read_blob(self.fresh.get(key) or self._stored[key]))
        except DamagedError:
            raise KeyError(key) from None  # it is worked out again

    def __setitem__(self, key: str, extracted: Extracted) -> None:
        self.fresh[key] = self._spool.keep(encode_arrays(extracted))

    def __delitem__(self, key: str) -> None:
        self.fresh.pop(key, None)
        self._stored.pop(key, None)

    def __contains__(self, key: object) -> bool:
        return key in self.fresh or key in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored | self.fresh)

    def __len__(self) -> int:
        return len(self._stored | self.fresh)


def read_picture(blob: Blob) -> Array:
    return decode_picture(read_blob(blob))


@dataclass(frozen=True)
class KeptOriginal(Original):
    """blob: None for a picture that is small enough not to be reduced."""

    digest: bytes = b""
    blob: Blob | None = None


@dataclass(frozen=True)
class Keeper(Preparer):
    """Keeps each training picture twice: reduced, and on the disk in the detail of any view."""

    spool: Spool
    working_side: int
    needs_pictures: bool = False
    # A little less than is kept, so that a 12-megapixel JPEG is decoded at a quarter of its size.
    side: int = ORIGINAL_SIDE - 24

    def __call__(self, levels: Array, size: Size) -> Prepared:
        kept = shrink(levels, max(ORIGINAL_SIDE, self.working_side))
        reduced = shrink(kept, self.working_side)
        blob = None if reduced is kept else self.spool.keep(encode_picture(kept))
        original = KeptOriginal(
            (kept.shape[0], kept.shape[1]),
            partial(read_picture, blob) if blob else reduced.view,
            FeatureCache(self.spool, {}),
            digest_of(kept),
            blob,
        )
        return Prepared(size, [reduced], [original], None, reduced.nbytes)
