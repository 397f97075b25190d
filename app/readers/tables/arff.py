"""Weka's ARFF files."""

import re
from collections.abc import Iterator

from tensormachines.app.readers.guards import Allowance, array_bytes
from tensormachines.app.readers.tables.cells import count_lines, text_lines
from tensormachines.app.readers.tables.grid import CELL_BYTES, Grid, cell_text
from tensormachines.core.errors import DataError

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{.*\}|\w+)""", re.IGNORECASE)
_TYPES = {"date": "string", "integer": "numeric"}  # the parser lacks one, and rounds the other


def arff_grid(name: str, content: bytes, encoding: str | None, allowance: Allowance) -> Grid:
    import arff  # Unlike scipy's reader, this takes strings and sparse rows.

    try:
        lines = _plain(name, text_lines(name, content, encoding))
        file = arff.load(lines, return_type=arff.DENSE_GEN)
        names = [title for title, _ in file["attributes"]]
        shape = (max(count_lines(content) - len(names), 1), len(names))
        allowance.check_room(name, array_bytes(name, shape, 8, allowance.limits) * CELL_BYTES // 8)
        rows = [(at, list(map(cell_text, row))) for at, row in enumerate(file["data"], 1)]
    except arff.ArffException as error:
        cause = str(error).replace(" at line -1", "")[:200]  # it does not count rows of data
        raise DataError(f"{name} is not valid ARFF ({cause}): correct it.") from None
    grid = Grid.of(name, rows, names, typed=True)
    if isinstance(file["attributes"][-1][1], list):  # Weka's class is the last attribute
        grid.label = len(names) - 1
    return grid


def _plain(name: str, lines: Iterator[str]) -> Iterator[str]:
    for line in map(str.strip, lines):
        if found := _ATTRIBUTE.match(line):
            if found[2].lower() == "relational":
                raise DataError(f"{name} has a relational attribute: send the set's .ts file.")
            yield f"@attribute {found[1]} {_TYPES.get(found[2].lower(), found[2])}"
        else:
            yield "@relation table" if line[:9].lower() == "@relation" else line
