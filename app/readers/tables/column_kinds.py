"""What a column holds, told from its header and some of its cells."""

import re
from typing import Literal

from tensormachines.app.readers.tables.cells import (
    CALENDAR_DAY,
    WRITTEN_TIME,
    number,
    split_side,
    vector,
)
from tensormachines.app.readers.tables.sheets import Sheet, header_key

Kind = Literal["number", "category", "vector", "time", "id", "split", "free text", "empty"]

_ID = re.compile(r"|(.+_)?(id|uu?id|guid)|id_.+|index|idx|n[or]|#|unnamed_\d+|file_?name")
_ID_IF_UNIQUE = re.compile(r"(.+_)?(key|serial|no|nr|num|number|code|row|sample|record)")
_TIME = re.compile(
    r"(.+_)?(date|datetime|timestamp|datum|fecha)(_.+)?|year|month|week|(week)?day|hour|minute"
)
_TIME_IF_ORDERED = re.compile(r"(.+_)?(time|t|ts|epoch|unix|zeit|seconds|days?|when)(_.+)?|.+_at")
_YEAR_2000, _YEAR_2050 = 36_526, 54_789  # as spreadsheets count days
_LEAST_ROWS = 8  # Fewer may count up, or all differ, by chance.


def column_kind(sheet: Sheet, index: int) -> Kind:
    few = sheet.column(index, few=True)
    if not few:
        return "empty"
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+(?=\w)", "_", sheet.names[index]) if sheet.names else "?"
    key = header_key(name).strip("_)].")
    if _TIME.fullmatch(key):
        return "time"
    if sheet.is_text(index):
        times = sum(bool(WRITTEN_TIME.fullmatch(cell)) for cell in few)
        return "time" if 2 * times > len(few) else _text_kind(key, sheet.column(index), few)
    if _is_time(key, few):
        return "time"
    return "id" if _is_id(sheet, index, key) else "number"


def _text_kind(key: str, cells: list[str], few: list[str]) -> Kind:
    distinct = set(cells)
    sides = set(map(split_side, distinct))
    if None not in sides and (len(sides) > 1 or key in ("split", "set", "subset", "usage")):
        return "split"
    if _ID.fullmatch(key) and (key or len(distinct) == len(cells)):
        return "id"
    if all(vector(cell) is not None for cell in few[:5]):
        return "vector"
    unique = len(distinct) == len(cells) >= _LEAST_ROWS
    return "free text" if unique or len(distinct) > max(len(cells) / 2, 7) else "category"


def _is_time(key: str, cells: list[str]) -> bool:
    """Unix time from seconds to nanoseconds, 20240105, a spreadsheet's day number, or a clock."""
    named = bool(_TIME_IF_ORDERED.fullmatch(key))
    if not named and (number(cells[0], "point") or number(cells[0], "comma") or 0) < _YEAR_2000:
        return False
    values = [number(cell, "point") or number(cell, "comma") or 0.0 for cell in cells]
    low, high = min(values), max(values)
    ordered = len(values) >= _LEAST_ROWS and low < high and sorted(values) in (values, values[::-1])
    if any(1.2e9 * unit <= low and high < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return named or ordered or all(map(float.is_integer, values))
    if low >= _YEAR_2000 and high < _YEAR_2050:
        return (named and key != "t") or (ordered and high - low < 4000)
    return (named and ordered) or all(CALENDAR_DAY.fullmatch(f"{v:.15g}") for v in values)


def _is_id(sheet: Sheet, index: int, key: str) -> bool:
    named = bool(_ID.fullmatch(key))
    if not (named or index == 0 or _ID_IF_UNIQUE.fullmatch(key)):
        return False
    counts = sheet.whole_numbers(index)
    unique = len(counts) > 0.9 * counts.total()
    if named or not unique or len(counts) < _LEAST_ROWS:
        return named and (unique or bool(key and counts))
    top = list(counts)[: len(sheet.rows) // 2 + 1]
    serial = not sheet.names and min(counts) >= 10_000 > max(sheet.whole_numbers(1), default=0)
    counting = top == list(range(top[0], top[0] + len(top)))
    return counting or serial or bool(_ID_IF_UNIQUE.fullmatch(key))
