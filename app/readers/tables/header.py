"""Where a table's titles and header end and its samples begin."""

from collections import Counter

from tensormachines.app.readers.tables.cells import cell_kind, is_comment, is_number, number
from tensormachines.app.readers.tables.grid import Row, trimmed
from tensormachines.app.readers.tables.sheets import LABEL_HEADERS, Sheet, header_key, usual_width
from tensormachines.core.errors import DataError


def read_sheet(name: str, rows: list[Row], header: bool | None, known: list[str] | None) -> Sheet:
    """known: the training table's names (maybe none), where the rows are for a model."""
    width = usual_width(rows)
    lower = Sheet(name, None, rows[len(rows) // 2 :], [])
    numeric = [at for at in range(width) if lower.column(at, few=True) and not lower.is_text(at)]
    start = next((at for at, (_, row) in enumerate(rows) if _is_data(row, numeric, width)), 0)
    above = [row for row in rows[:start] if 2 * sum(map(bool, row[1])) > width]
    if header is None and rows and not above:
        header = _is_header(name, rows[start:], bool(numeric), known)
    if header is False and above:
        start, above = rows.index(above[0]), []
    elif header and not above:
        above, start = rows[start : start + 1], start + 1
    if start >= len(rows):
        raise DataError(f"{name} holds no rows of numbers: send a table with one sample a row.")
    heading = max(above, key=lambda row: sum(map(bool, row[1])), default=None)
    titles = [row[0] for row in rows[:start] if row is not heading]
    return Sheet(name, heading and _names(heading[1], rows[start:], width), rows[start:], titles)


def _names(cells: list[str], rows: list[Row], width: int) -> list[str]:
    names = trimmed(cells)
    if names[0].startswith("#"):  # as numpy writes it
        names = [names[0].lstrip("# "), *names[1:]][names[0] == "#" and len(names) > width :]
    firsts = {row[0] for _, row in rows if "." not in row[0]}
    if len(cells) == width - 1 and len(firsts) == len(rows):  # R leaves row names unnamed
        names = ["", *names]
    return names + [""] * (width - len(names))


def _is_data(row: list[str], numeric: list[int], width: int) -> bool:
    kinds = Counter(cell_kind(row[index]) for index in numeric if index < len(row))
    if set(row) <= {"", "-"} or is_comment(row) or kinds["text"] > kinds["number"]:
        return False
    return kinds["text"] < kinds["number"] or len(trimmed(row)) >= width


def _is_header(name: str, rows: list[Row], has_numbers: bool, known: list[str] | None) -> bool:
    """For a row that is like those below it: all text, pandas' 0, 1, 2, or wavelengths."""
    (line, first), below = rows[0], [row for _, row in rows[1:]]
    filled = [cell for cell in first if cell]
    texts = [(at, cell) for at, cell in enumerate(first) if cell_kind(cell) == "text"]
    lone = [cell for at, cell in texts if not any(row[at : at + 1] == [cell] for row in below)]
    keys = set(map(header_key, lone))
    if not has_numbers:
        return lone == filled if known is None else not keys.isdisjoint(map(header_key, known))
    if below and keys.intersection(LABEL_HEADERS[:-1]):
        return True
    counting = len(filled) > 2 and filled == list(map(str, range(len(filled))))
    above_numbers = filled[-1] in lone and all(is_number(trimmed(row)[-1]) for row in below)
    values = [value for cell in first if (value := number(cell.replace(",", "."), "point"))]
    rises = values[3:] and values == sorted({*values}) and filled[-1] in lone
    if rises and not above_numbers and len(below) > 4:
        message = f"Row {line} of {name} could be a header or a sample: give `header=true` or "
        raise DataError(message + "`header=false`.", "header", [True, False])
    return bool(below) and (counting or above_numbers)
