"""Training sets. The samples that one job brought are a batch: a file that later versions share."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from tensormachines.app.store.files import read_file, write_file
from tensormachines.core.faces.crop import already_cut
from tensormachines.core.model.preprocessor import Prepared, Preparer
from tensormachines.core.originals import ORIGINAL_SIDE, Original, Size
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array, Label, Samples, label_key


@dataclass(frozen=True)
class Keeper(Preparer):
    """Keeps each training picture twice: reduced, and in the detail that any view may need."""

    working_side: int
    needs_pictures: bool = False
    # A little less than is kept, so that a 12-megapixel JPEG is decoded at a quarter of its size.
    side: int = ORIGINAL_SIDE - 24

    def __call__(self, levels: Array, size: Size) -> Prepared:
        kept = shrink(levels, max(ORIGINAL_SIDE, self.working_side))
        reduced = shrink(kept, self.working_side)
        return Prepared(size, [reduced], [Original.of(kept)], None, kept.nbytes + reduced.nbytes)


@dataclass(frozen=True)
class Batch:
    """Decoded samples. `labels`, `groups` and `sources` have one entry a sample."""

    samples: Samples
    labels: list[Label] | None
    groups: list[Label] | None
    sources: list[str]

    def classes(self) -> set[str]:
        return {label_key(label) for label in set(self.labels or ())}

    def without(self, key: str) -> "Batch":
        labels = self.labels or []
        kept = [index for index, label in enumerate(labels) if label_key(label) != key]
        groups = self.groups and [self.groups[index] for index in kept]
        sources = [self.sources[index] for index in kept]
        return Batch(self.samples.take(kept), [labels[index] for index in kept], groups, sources)

    def write(self, folder: Path) -> str:
        """Returns the file's name, a hash: the same upload sent twice is stored once."""
        path = folder / "new-samples"
        pairs = zip(self.samples.originals or (), self.samples.values, strict=False)
        originals = [None if one.size == own.shape[:2] else one.picture() for one, own in pairs]
        write_file(path, {**vars(self), "samples": vars(self.samples) | {"originals": originals}})
        with path.open("rb") as file:
            name = f"{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.samples"
        path.replace(folder / name)
        return name

    @classmethod
    def read(cls, path: Path, cropped: bool = False) -> Self:
        """cropped: of a model that finds faces. Format 1 kept only the faces, as they were cut."""
        content = read_file(path, f"The sample file {path.parent.name}/{path.name}")
        stored, originals = content["samples"], None
        if pictures := stored.get("originals"):
            pairs = zip(pictures, stored["values"], strict=True)
            originals = [Original.of(own if one is None else one) for one, own in pairs]
        elif cropped:
            originals = list(map(already_cut, stored["values"]))
        return cls(**{**content, "samples": Samples(**stored | {"originals": originals})})


def join(batches: list[Batch]) -> Batch:
    """One training set, from batches in the same form that all have labels or all lack them."""
    first = batches[0]
    if len(batches) == 1:
        return first
    values = _join_values([batch.samples.values for batch in batches])
    originals = [one for batch in batches for one in batch.samples.in_detail() or ()]
    return Batch(
        Samples(values, first.samples.pictures, first.samples.order, originals or None),
        first.labels and [label for batch in batches for label in batch.labels or ()],
        _join_groups(batches),
        [source for batch in batches for source in batch.sources],
    )


def _join_values(parts: list[Array | list[Array]]) -> Array | list[Array]:
    arrays = [part for part in parts if isinstance(part, np.ndarray)]
    if len(arrays) == len(parts) and len({array.shape[1:] for array in arrays}) == 1:
        return np.concatenate(arrays)
    return [sample for part in parts for sample in part]


def _join_groups(batches: list[Batch]) -> list[Label] | None:
    """Where only some uploads came with groups, every other sample is a group of its own."""
    if all(batch.groups is None for batch in batches):
        return None
    groups: list[Label] = []
    for batch in batches:
        start = len(groups)
        groups += batch.groups or [f"\0{start + index}" for index in range(len(batch.samples))]
    return groups
