"""Opening a table file, whatever its format."""

import re
from typing import Literal

from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.options import ReadFields
from tensormachines.app.readers.tables.arff import arff_grid
from tensormachines.app.readers.tables.delimited import delimited_grid
from tensormachines.app.readers.tables.grid import CELL_BYTES, Grid, trimmed
from tensormachines.app.readers.tables.parquet import parquet_grid
from tensormachines.app.readers.tables.records import json_grid
from tensormachines.app.readers.tables.workbook import workbook_grid

Format = Literal["parquet", "workbook", "json", "arff", "series", "libsvm", "delimited"]

_HEAD_BYTES = 1 << 16
_COMMENTS = r"\s*+(?:[%#].*+\s*+)*+"
_TEXT_FORMATS: dict[Format, re.Pattern[str]] = {
    "json": re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{])'),
    "arff": re.compile(_COMMENTS + r"@relation\b", re.IGNORECASE),
    "series": re.compile(
        _COMMENTS + r"@(?:problemname|timestamps|univariate|missing|classlabel)\s", re.IGNORECASE
    ),
    # Rows of zeros are a label alone. A time, as in "1 10:30 7", is not followed by pairs.
    "libsvm": re.compile(
        _COMMENTS + r"(?:[-+\d.e]++[ \t]*+\r?\n\s*+)*+[-+\d.e]++(?:,\d++)*+(?:[ \t]++qid:\d+)?"
        r"(?:[ \t]++\d++:[-+\d.eE]++)++[ \t]*+(?:[#\r\n]|[\d:]*\Z)"
    ),
}


def table_format(content: bytes) -> Format:
    if content.startswith(b"PAR1"):
        return "parquet"
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    # The signs are ASCII, so this also sees through byte order marks and UTF-16.
    head = content[:_HEAD_BYTES].replace(b"\0", b"").decode("ascii", "ignore")
    return next((kind for kind, sign in _TEXT_FORMATS.items() if sign.match(head)), "delimited")


def open_grid(name: str, content: bytes, fields: ReadFields, allowance: Allowance) -> Grid:
    match table_format(content):
        case "parquet":
            return parquet_grid(name, content, allowance)
        case "workbook":
            return workbook_grid(name, content, fields.sheet, allowance)
        case "json":
            return json_grid(name, content, fields.encoding, allowance)
        case "arff":
            return arff_grid(name, content, fields.encoding, allowance)
        case _:
            return delimited_grid(name, content, fields.encoding, allowance)


def table_cells(
    name: str, content: bytes, fields: ReadFields, allowance: Allowance
) -> list[list[str]]:
    """Any table file as rows of equal length, its column names first if it has any.

    A missing cell is empty, and a list is JSON text. Members of objects are columns, as `a.b`.
    """
    grid = open_grid(name, content, fields, allowance)
    rows = [grid.names] if grid.names else []
    for _, row in grid.rows:
        rows.append(trimmed(row))
        allowance.check_room(name, len(rows) * len(row) * CELL_BYTES)
    width = max(map(len, rows), default=0)
    allowance.check_room(name, len(rows) * width * 8)
    return [row + [""] * (width - len(row)) for row in rows]
