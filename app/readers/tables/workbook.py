"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from typing import TYPE_CHECKING, Any

from tensormachines.app.readers.guards import Allowance, array_bytes
from tensormachines.app.readers.tables.grid import CELL_BYTES, Grid, ValueRows, cell_text
from tensormachines.core.errors import DataError, OptionError

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

_MEMORY_PER_XML_BYTE = 4
_MEMORY_PER_XLS_BYTE = 30
# A pattern that starts with fixed text is sought several times as fast.
_FILLED_CELL = re.compile(rb"""r=(?<=\sr=)["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_SHARED_STRING = re.compile(rb"""t=(?<=\st=)["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")
_ODS_ITEM = re.compile(rb"<table:(?:covered-)?table-(row|cell)\b([^<>]*)>")
_ODS_REPEATS = re.compile(rb"""-repeated=["'](\d+)""")


def workbook_grid(name: str, content: bytes, wanted: str | None, allowance: Allowance) -> Grid:
    try:
        return _read(name, content, wanted, allowance)
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Rust's, which is no Exception
            raise ValueError(error) from None
        raise


def _read(name: str, content: bytes, wanted: str | None, allowance: Allowance) -> Grid:
    import python_calamine

    if content.startswith(b"PK"):
        _check_package(name, content, allowance)
    else:
        allowance.check_room(name, len(content) * _MEMORY_PER_XLS_BYTE)
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
    except python_calamine.PasswordError:
        raise DataError(f"{name} is encrypted: save it again without a password.") from None
    if wanted is not None and wanted not in book.sheet_names:
        message = f"`sheet={wanted}` is no sheet of {name}: give {' or '.join(book.sheet_names)}."
        raise OptionError(message, "sheet", book.sheet_names)
    shown = [
        one.name
        for one in book.sheets_metadata
        if one.visible == python_calamine.SheetVisibleEnum.Visible
        and one.typ == python_calamine.SheetTypeEnum.WorkSheet
    ]
    titles = shown if wanted is None else [wanted]
    sheet = _only_table(name, [book.get_sheet_by_name(t, load_merged_cells=False) for t in titles])
    _check_cells(name, sheet.total_height + 1, sheet.total_width + 1, allowance)
    rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    left = sheet.start[1] if sheet.start else 0
    rows = [row[left:] for row in rows] if left else rows
    lines = [line for line, row in enumerate(rows, 1) if any(map(_text, row))]
    filled = ValueRows(lines, [rows[line - 1] for line in lines], _text)
    return Grid.of_values(name, filled, None, typed=False)


def _text(cell: Any) -> str:
    return cell_text(getattr(cell, "value", cell))  # an error, such as #DIV/0!, has a value


def _only_table(name: str, sheets: list["CalamineSheet"]) -> "CalamineSheet":
    """A short sheet without numbers holds notes."""
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise DataError(f"{name} holds no rows: send a table with one sample a row.")
    tables = [sheet for sheet in filled if len(filled) > 1 and _is_table(sheet)] or filled
    if len(tables) > 1:
        titles = [sheet.name for sheet in tables]
        message = f"{name} has the sheets {', '.join(titles)}: name one with `sheet`."
        raise DataError(message, "sheet", titles)
    return tables[0]


def _is_table(sheet: "CalamineSheet") -> bool:
    top = sheet.to_python(nrows=20)
    return sheet.height > 4 or any(isinstance(cell, int | float) for row in top for cell in row)


def _check_cells(name: str, height: int, width: int, allowance: Allowance) -> None:
    array_bytes(name, (height, width), 8, allowance.limits)
    allowance.check_room(name, height * width * 2 * CELL_BYTES)


def _check_package(name: str, content: bytes, allowance: Allowance) -> None:
    """Calamine fills the whole rectangle around the cells, and copies shared strings into them."""
    with zipfile.ZipFile(io.BytesIO(content)) as package:
        parts = [info for info in package.infolist() if not info.is_dir()]
        allowance.check_files(name, len(parts))
        allowance.count_unpacked(name, sum(info.file_size for info in parts))
        if "xl/workbook.bin" in package.namelist():
            raise DataError(f"{name} is a binary workbook: save it as .xlsx or CSV.")
        parts = [info for info in parts if "media/" not in info.filename]
        allowance.check_room(name, _MEMORY_PER_XML_BYTE * sum(info.file_size for info in parts))
        strings = b"".join(package.read(i) for i in parts if "sharedstrings" in i.filename.lower())
        lengths = dict(enumerate(map(len, re.split(rb"</(?:\w+:)?si>", strings))))
        for info in parts:
            xml = package.read(info)
            extent = _ods_extent if info.filename == "content.xml" else _xlsx_extent
            _check_cells(name, *extent(xml), allowance)
            copies = (lengths.get(int(index), 0) for index in _SHARED_STRING.findall(xml))
            allowance.check_room(name, 2 * sum(copies))


def _xlsx_extent(xml: bytes) -> tuple[int, int]:
    columns, rows = set(), set()
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        rows.add(cell[2])
    width = 0
    for letter in max(columns, key=lambda one: (len(one), one), default=b"").upper():
        width = 26 * width + letter - ord("@")
    return max(map(int, rows), default=0), width


def _ods_extent(xml: bytes) -> tuple[int, int]:
    """Every sheet ends in repeated empty cells, which do not count."""
    height = width = row = column = 0
    for item in _ODS_ITEM.finditer(xml):
        repeats = int(found[1]) if (found := _ODS_REPEATS.search(item[2])) else 1
        if item[1] == b"row":
            row, column = row + repeats, 0
            padding = repeats > 10_000 and not _holds_value(xml, item.end())
            row -= repeats * padding
            continue
        column += repeats
        if b"value" in item[2]:
            height, width = row, max(width, column)
    return height, width


def _holds_value(xml: bytes, start: int) -> bool:
    """Whether any cell has a value between here and the end of the sheet."""
    return xml.find(b"value", start, xml.find(b"</table:table>", start)) >= 0
