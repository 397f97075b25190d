"""The text of a table as lines, and cells as numbers."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

Decimal = Literal["point", "comma"]

NO_VALUE = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "<na>", "nat", "\\n"})
# In a column of categories, these further ones may be meant.
MISSING = NO_VALUE | {"-", "--", "–", "—", ".", "none", "unknown", "missing"}

NUMBER_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?[^\d\s]{1,6}")

_SPACING = r"[ '’\u00a0\u202f]"
_GROUPED = {
    "point": re.compile(rf"[-+]?[1-9]\d{{0,2}}((,|{_SPACING})\d{{3}})+(\.\d*)?"),
    "comma": re.compile(rf"[-+]?[1-9]\d{{0,2}}((\.|{_SPACING})\d{{3}})+(,\d*)?"),
}
_PLAIN = re.compile(r"-?\d{1,30}(\.\d*)?")
_SYMBOL = re.compile(r"[$€£¥₹]\s?|\s?[$€£¥₹%]$")
_LIST_MARKS = str.maketrans("[],", "   ")
_ASCII = str.maketrans("\u2212－＋．，％", "--+.,%")
_TRUTH = {"true": 1.0, "false": 0.0}


def count_lines(content: bytes) -> int:
    return max(content.count(b"\n"), content.count(b"\r")) + 1


def text_lines(name: str, content: bytes, encoding: str | None) -> Iterator[str]:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    codec = "utf-16" if wide else encoding or "utf-8-sig"
    if b"\0" in content and b"\0" not in "a".encode(codec):
        raise DataError(
            f"{name} has a NUL byte in row {count_lines(content[: content.index(0)])}, as when a "
            "write was cut short: remove it, or give `encoding=utf-16-le` if the file is that.",
            "encoding",
        )
    try:
        yield from io.TextIOWrapper(io.BytesIO(content), codec)
    except UnicodeError:
        raise DataError(
            f"{name} is not {codec.removesuffix('-sig').upper()} text: save it as UTF-8, or give "
            "its `encoding`, such as cp1252.",
            "encoding",
        ) from None


def is_comment(row: list[str]) -> bool:
    """But not a spreadsheet's #DIV/0!, or the id #12."""
    return row[0] == "#" or row[0].startswith(("# ", "##"))


def number(cell: str, decimal: Decimal) -> float | None:
    """None for text, for a missing value, and for NaN and infinity."""
    if decimal == "point" and _PLAIN.fullmatch(cell):
        return float(cell)
    text = _SYMBOL.sub("", cell.translate(_ASCII))
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(_SPACING, "", text).replace("," if decimal == "point" else ".", "")
    if decimal == "comma":
        text = "" if "." in text else text.replace(",", ".")
    try:
        value = float(text)
    except ValueError:
        return _TRUTH.get(cell.lower())
    return value if math.isfinite(value) and "_" not in text else None


def is_number(cell: str) -> bool:
    return number(cell, "point") is not None or number(cell, "comma") is not None


def cell_kind(cell: str) -> Literal["number", "missing", "text"]:
    if is_number(cell) or cell.lower().lstrip("+-") in ("inf", "infinity"):
        return "number"
    return "missing" if cell.lower() in MISSING else "text"


def vector(cell: str, length: int | None = None) -> Array | None:
    """Several numbers in one cell: a list in brackets, or four or more with spaces between."""
    listed = cell.startswith("[")
    words = cell.translate(_LIST_MARKS).split() if listed else cell.split()
    if len(words) < (1 if listed else 4) or length not in (None, len(words)):
        return None
    try:
        values = np.array(words, float)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def decimal_mark(name: str, cells: Iterable[tuple[int, str]], delimiter: str | None) -> Decimal:
    """From the first cell that can be read in only one way."""
    doubtful = None
    for line, cell in cells:
        if "," in cell or "." in cell:
            as_point, as_comma = number(cell, "point"), number(cell, "comma")
            if (as_point is None) != (as_comma is None):
                return "comma" if as_point is None else "point"
            if as_point is not None and "," in cell:
                doubtful = doubtful or (line, cell)
    if doubtful is None:
        return "point"
    if delimiter == ";":  # what spreadsheets write where the comma is the decimal mark
        return "comma"
    raise DataError(
        f"{name} has {doubtful[1]} in row {doubtful[0]}, whose comma could mark decimals or "
        "thousands: give `decimal=comma` or `decimal=point`.",
        "decimal",
        ["point", "comma"],
    )
