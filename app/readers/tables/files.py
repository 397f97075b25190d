"""Opening a table file, whatever its format."""

import re
from itertools import islice
from typing import Any, Literal

from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.options import ReadFields
from tensormachines.app.readers.tables.arff import arff_grid
from tensormachines.app.readers.tables.cells import delimited_grid
from tensormachines.app.readers.tables.grid import CELL_BYTES, Grid, trimmed
from tensormachines.app.readers.tables.parquet import parquet_columns, parquet_grid
from tensormachines.app.readers.tables.records import read_records, record_names, records_grid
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
        _COMMENTS + r"(?:[-+\d.e]++[ \t]*+\r?\n\s*+)*+[-+\d.e,]++(?:[ \t]++qid:\d+)?"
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
            return workbook_grid(name, content, getattr(fields, "sheet", None), allowance)
        case "json":
            records = read_records(name, content, fields.encoding, allowance)
            return records_grid(name, records, allowance)
        case "arff":
            return arff_grid(name, content, fields.encoding, allowance)
        case _:
            return delimited_grid(name, content, fields.encoding, allowance)


def named_columns(
    name: str, content: bytes, fields: ReadFields, allowance: Allowance
) -> dict[str, list[Any]]:
    """Any table file as columns of equal length.

    Parquet and JSON keep their values' types, with None for a missing one. Other formats give
    text, named by the first row that is no title; in a file without a header that row is data.
    """
    kind = table_format(content)
    if kind == "parquet":
        return parquet_columns(name, content, allowance)
    if kind == "json":
        records = read_records(name, content, fields.encoding, allowance)
        names = record_names(name, records, allowance)
        return {key: [record.get(key) for record in records] for key in names}
    grid = open_grid(name, content, fields, allowance)
    if grid.delimiter is not None:
        cells = content.count(grid.delimiter.encode()) + grid.height
        allowance.check_room(name, cells * CELL_BYTES)
    rows = [trimmed(row) for _, row in grid.rows]
    if grid.names is not None:
        rows.insert(0, grid.names)
    width = max(map(len, rows[:50]), default=0)
    start = next((at for at, row in enumerate(rows) if 2 * len(row) > width), 0)
    allowance.check_room(name, len(rows) * width * 8)
    padded = (row + [""] * (width - len(row)) for row in islice(rows, start, None))
    columns: dict[str, list[Any]] = {}
    for at, (title, *cells_below) in enumerate(zip(*padded, strict=False), 1):
        columns[f"{title} ({at})" if title in columns else title] = cells_below
    return columns
