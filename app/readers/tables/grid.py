"""What every table format is read into: rows of cells as text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import orjson

Row = tuple[int, list[str]]  # its number in the file, from 1, and its cells

PROBE_ROWS = 500  # at the top, and as many again below
CELL_BYTES = 64  # what Python takes for a short string


@dataclass
class Grid:
    """A table file, whatever its format.

    rows: may be walked only once. height: at least their number.
    names: the columns' names, where the format keeps them apart from the rows.
    later: some rows from below the first PROBE_ROWS, since a sorted table starts with one class.
    delimiter: that of a text file. typed: a program wrote the cells, and there are no titles.
    label: the column that the format itself makes the label.
    ordered: false for records, whose columns can be told only by name.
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

    @classmethod
    def of(cls, name: str, rows: list[Row], names: list[str] | None, *, typed: bool) -> "Grid":
        later = rows[PROBE_ROWS :: len(rows) // PROBE_ROWS + 1]
        return cls(name, rows, len(rows), names, later, typed=typed)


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
