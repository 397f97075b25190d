"""Samples and labels as they enter the core."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Label = bool | int | float | str
Order = Literal["row", "column"]


@dataclass(frozen=True)
class Samples:
    """Finite numbers, one sample after another.

    values: an array (sample, *modes) of any real type. Pictures may also be a list of
        (row, column) or (row, column, rgb) arrays that differ in size and colour.
    pictures: the values are levels from 0 to 255, as uint8, or float32 if they are finer.
    order: how flat rows were flattened, where the user or the file format says so.
    """

    values: Array | list[Array]
    pictures: bool = False
    order: Order | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indices: Sequence[int] | Array) -> Self:
        if isinstance(self.values, list):
            return replace(self, values=[self.values[index] for index in indices])
        return replace(self, values=self.values[np.asarray(indices, dtype=np.intp)])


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
