"""Samples and labels as they enter the core."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, TypedDict

import numpy as np

from tensormachines.core.originals import Array as Array
from tensormachines.core.originals import Original

Label = bool | int | float | str
Order = Literal["row", "column"]


@dataclass(frozen=True)
class Samples:
    """Finite numbers, one sample after another.

    values: an array (sample, *modes) of any real type. Pictures may also be a list of
        (row, column) or (row, column, rgb) arrays that differ in size and colour.
    pictures: the values are levels from 0 to 255, as uint8, or float32 if they are finer.
    order: how flat rows were flattened, where the user or the file format says so.
    originals: where the pictures have been reduced, each one in full detail.
    """

    values: Array | list[Array]
    pictures: bool = False
    order: Order | None = None
    originals: list[Original] | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indices: Sequence[int] | Array) -> Self:
        originals = self.originals and [self.originals[index] for index in indices]
        if isinstance(self.values, list):
            return replace(self, values=[self.values[at] for at in indices], originals=originals)
        return replace(self, values=self.values[np.asarray(indices, np.intp)], originals=originals)

    def in_detail(self) -> list[Original] | None:
        """The originals. A picture that has none is its own."""
        if self.originals is None and self.pictures:
            return list(map(Original.of, self.values))
        return self.originals


@dataclass(frozen=True)
class LabelledSamples:
    """The other fields have one entry a sample. A mask is True on the defects of its picture."""

    samples: Samples
    labels: Sequence[Label] | None
    groups: Sequence[Label] | None = None
    sources: Sequence[str] | None = None
    masks: Sequence[Array | None] | None = None

    def take(self, indices: Sequence[int] | Array) -> "LabelledSamples":
        return LabelledSamples(
            self.samples.take(indices),
            self.labels and [self.labels[index] for index in indices],
            self.groups and [self.groups[index] for index in indices],
            self.sources and [self.sources[index] for index in indices],
            self.masks and [self.masks[index] for index in indices],
        )


class Skipped(TypedDict):
    source: str
    reason: str


def plain_label(label: Label | np.generic) -> Label:
    """A builtin value: whole floats become integers, and text takes its composed Unicode form."""
    value: Label = label.item() if isinstance(label, np.generic) else label
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def label_key(label: Label) -> str:
    """Equal for labels of one class: 7, 7.0 and "7", but not "007"."""
    value = plain_label(label)
    return str(value).lower() if isinstance(value, bool) else str(value)


def members_of(codes: Array) -> list[Array]:
    """The indices that hold each of the codes 0, 1, ..."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
