"""The top of a table: its title, its header, and what its columns hold."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from tensormachines.app.readers.tables.cells import MISSING, is_comment, is_number, number
from tensormachines.app.readers.tables.grid import Row
from tensormachines.core.errors import DataError, OptionError

LABEL_HEADERS = ("label", "labels", "class", "target", "class_label", "class_name", "y")
LIKELY_LABEL_HEADERS = ("species", "category", "diagnosis", "outcome", "person", "subject")


def header_key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).casefold())


@dataclass
class Sheet:
    """rows: the first rows of data. titles: the lines above them that were passed over.

    later: some of the rows below, since a sorted table shows only one class at its top.
    """

    name: str
    names: list[str] | None
    rows: list[Row]
    titles: list[int]
    later: list[Row] = field(default_factory=list)

    @cached_property
    def width(self) -> int:
        return len(self.names) if self.names else _usual_width(self.rows)

    @cached_property
    def keys(self) -> list[str]:
        return [header_key(name) for name in self.names or ()]

    def column(self, index: int) -> list[str]:
        """Its cells that are not missing."""
        cells = (row[index] for _, row in self.rows + self.later if index < len(row))
        return [cell for cell in cells if cell.lower() not in MISSING]

    def is_text(self, index: int) -> bool:
        """Mostly text or, as in a label column, a good share of it beside whole numbers."""
        rows = self.rows[:20] + (self.rows + self.later)[20::25]
        cells = [row[index] for _, row in rows if index < len(row)]
        kinds = Counter(map(_kind, cells))
        mixed = kinds["text"] >= max(2, len(cells) / 10) and all(
            cell.isdigit() for cell in cells if _kind(cell) == "number"
        )
        return mixed or kinds["text"] > kinds["number"]

    def whole_numbers(self, index: int) -> list[int] | None:
        values = [number(cell.replace(",", "."), "point") for cell in self.column(index)]
        whole = [int(value) for value in values if value is not None and value.is_integer()]
        return whole if whole and len(whole) == len(values) else None

    def title(self, index: int) -> str:
        named = self.names and index < self.width and self.names[index]
        return f"column {index + 1} ({named})" if named else f"column {index + 1}"

    def find(self, option: str, wanted: object) -> int:
        """A column by its name, its number from 1, or `first` or `last`."""
        key = header_key(str(wanted))
        if key in self.keys and not key.isdecimal():
            return self.keys.index(key)
        position = {"first": 1, "last": self.width, "-1": self.width}.get(key)
        position = int(key) if key.isdecimal() and len(key) < 10 else position
        if position is not None and 1 <= position <= self.width:
            return position - 1
        if key in self.keys:
            return self.keys.index(key)
        names = f" ({', '.join(self.names[:20])})" if self.names else ""
        raise OptionError(
            f"`{option}={wanted}` is no column of {self.name}: give a name, or a number from 1 to "
            f"{self.width}{names}."
        )


def read_sheet(name: str, rows: list[Row], header: bool | None) -> Sheet:
    width = _usual_width(rows)
    lower = Sheet(name, None, rows[len(rows) // 2 :], [])
    numeric = [index for index in range(width) if not lower.is_text(index)]
    start = next((at for at, (_, row) in enumerate(rows) if _is_data(row, numeric, width)), None)
    if start is None or not numeric:
        raise DataError(f"{name} holds no rows of numbers: send a table with one sample a row.")
    above = [row for row in rows[:start] if 2 * sum(map(bool, row[1])) > width]
    if header is False and above:
        start, above = rows.index(above[0]), []
    elif header is not False and not above and (header or _is_numbered_header(name, rows[start:])):
        above, start = [rows[start]], start + 1
    heading = max(above, key=lambda row: sum(map(bool, row[1])), default=None)
    titles = [row[0] for row in rows[:start] if row is not heading]
    if start == len(rows):
        raise DataError(f"{name} holds only a header: send a table with one sample a row.")
    if heading is None:
        return Sheet(name, None, rows[start:], titles)
    names = heading[1]
    if names[0].startswith("#"):  # as numpy writes it
        names = [names[0].lstrip("# "), *names[1:]][names[0] == "#" and len(names) > width :]
    if len(names) == width - 1 and _names_rows(rows[start:]):  # as R writes it
        names = ["", *names]
    return Sheet(name, names + [""] * (width - len(names)), rows[start:], titles)


def _usual_width(rows: list[Row]) -> int:
    """Empty cells at the end of a row are not counted, so a longer row wins if it is common."""
    widths = Counter(len(row) for _, row in rows[len(rows) // 2 :])
    return max((width for width, count in widths.items() if 4 * count >= widths.total()), default=0)


def _kind(cell: str) -> str:
    if is_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "number"
    return "missing" if cell.lower() in MISSING else "text"


def _is_data(row: list[str], numeric: list[int], width: int) -> bool:
    kinds = Counter(_kind(row[index]) for index in numeric if index < len(row))
    units = set(row) <= {"", "-"}
    if units or is_comment(row) or (len(row) < width and kinds["text"] >= kinds["number"]):
        return False
    return kinds["text"] <= kinds["number"] and (kinds["number"] > 0 or len(row) >= width)


def _names_rows(rows: list[Row]) -> bool:
    return len({row[0] for _, row in rows}) == len(rows) and not any("." in r[0] for _, r in rows)


def _is_numbered_header(name: str, rows: list[Row]) -> bool:
    """Columns that are named by numbers: pandas' 0, 1, 2, or wavelengths."""
    line, first = rows[0]
    below = [row for _, row in rows[1:]]
    lone = [
        cell
        for index, cell in enumerate(first)
        if _kind(cell) == "text" and not any(row[index : index + 1] == [cell] for row in below)
    ]
    if not below or any(header_key(cell) in LABEL_HEADERS[:-1] for cell in lone):
        return bool(below)
    filled = [cell for cell in first if cell]
    if len(filled) > 2 and filled == [str(index) for index in range(len(filled))]:
        return True
    if not first[0] and [row[0] for row in below[:3]] == ["0", "1", "2"]:
        return True
    if first[-1] in lone and all(_kind(row[-1]) == "number" for row in below):
        return True
    if lone and _rises(first) and not any(map(_rises, below)) and len(below) > 4:
        raise DataError(
            f"Row {line} of {name} could be a header or a sample: give `header=true` or "
            "`header=false`."
        )
    return False


def _rises(row: list[str]) -> bool:
    values = [number(cell.replace(",", "."), "point") for cell in row]
    numbers = [value for value in values if value is not None]
    return len(numbers) > 3 and all(one < other for one, other in pairwise(numbers))
