"""What every table format is read into: rows of cells as text."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
import orjson

from tensormachines.core.samples import Array

Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells

PROBE_ROWS = 500  # at the top, and as many again below
CELL_BYTES = 64  # what Python takes for a short string


class Wanted(NamedTuple):
    """The cells that every row must have, and the columns to be given as numbers and as text."""

    width: int
    numbers: list[int]
    texts: list[int]
    decimal_comma: bool


class Block(NamedTuple):
    """Several rows. numbers: (row, one of `numeric`), NaN where missing. texts: by column."""

    lines: Sequence[int]
    numeric: list[int]
    numbers: Array
    texts: dict[int, list[str]]


class Batch(NamedTuple):
    """The same rows in two forms, of which one is read. block: gives None if they do not fit."""

    rows: Iterable[Row]
    block: Callable[[Wanted], Block | None]


@dataclass
class Grid:
    """A table file, whatever its format.

    rows: may be walked only once. height: at least their number.
    names: the columns' names, where the format keeps them apart from the rows.
    later: some rows from below the first PROBE_ROWS, since a sorted table starts with one class.
    delimiter: that of a text file. typed: a program wrote the cells, and there are no titles.
    label: the column that the format itself makes the label.
    ordered: false for records, whose columns can be told only by name.
    batches: given a row's number and a count of rows, those below it once more.
    """

    name: str
    rows: Iterable[Row]
    height: int
    names: list[str] | None = None
    later: list[Row] = field(default_factory=list)
    delimiter: str | None = None
    label: int | None = None
    ordered: bool = True
    typed: bool = False
    batches: Callable[[int, int], Iterator[Batch]] | None = None

    @classmethod
    def of(cls, name: str, rows: list[Row], names: list[str] | None, *, typed: bool) -> "Grid":
        later = rows[PROBE_ROWS :: len(rows) // PROBE_ROWS + 1]
        return cls(name, rows, len(rows), names, later, typed=typed)

    @classmethod
    def of_values(
        cls, name: str, rows: "ValueRows", names: list[str] | None, *, typed: bool
    ) -> "Grid":
        height = len(rows.lines)
        later = list(rows.cut(slice(PROBE_ROWS, None, height // PROBE_ROWS + 1)).as_text())
        return cls(name, rows.as_text(), height, names, later, typed=typed, batches=rows.batches)


class ValueRows(NamedTuple):
    """Rows of Python's values, which become text only where they must."""

    lines: Sequence[int]
    values: Sequence[Sequence[Any]]
    text_of: Callable[[Any], str]

    def cut(self, part: slice) -> "ValueRows":
        return ValueRows(self.lines[part], self.values[part], self.text_of)

    def as_text(self) -> Iterator[Row]:
        rows = (list(map(self.text_of, row)) for row in self.values)
        return zip(self.lines, rows, strict=True)

    def batches(self, above: int, size: int) -> Iterator[Batch]:
        for start in range(bisect(self.lines, above), len(self.lines), size):
            part = self.cut(slice(start, start + size))
            yield Batch(part.as_text(), part.block)

    def block(self, wanted: Wanted) -> Block | None:
        if set(map(len, self.values)) != {wanted.width} or wanted.decimal_comma:
            return None
        columns = list(zip(*self.values, strict=True))
        cells = list(chain.from_iterable(columns[at] for at in wanted.numbers))
        if not set(map(type, cells)) <= {float, int, NoneType}:
            return None
        try:
            numbers = np.array(cells, float).reshape(len(wanted.numbers), -1).T
        except OverflowError:
            return None
        texts = {at: list(map(self.text_of, columns[at])) for at in wanted.texts}
        return Block(self.lines, wanted.numbers, numbers, texts)


def cell_text(value: Any) -> str:
    """A typed value as a CSV would hold it, without loss."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        return orjson.dumps(value, default=str).decode()
    return "" if value is None else str(value)


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells if end == len(cells) else cells[:end]
