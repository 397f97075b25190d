"""What a column holds, told from its header and some of its cells."""

import re
from typing import Literal

from tensormachines.app.readers.labels.words import is_split_column
from tensormachines.app.readers.tables.cells import number, vector
from tensormachines.app.readers.tables.sheets import Sheet

Kind = Literal[
    "number", "category", "vector", "time", "period", "id", "split", "free text", "empty"
]

_ID = re.compile(
    r"|(.+_|user|customer|patient|device|sensor|row)?(id|uu?id|guid)|id_.+|index|idx|n[or]|#"
    r"|unnamed_\d+|file_?name|k?fold"
)
_ID_IF_UNIQUE = re.compile(r"(.+_)?(key|serial|sn|no|nr|n|num|number|code|row|sample|record)")
_HASH = re.compile(r"[\da-f]{8}(-?[\da-f]{4}){4,}", re.IGNORECASE)
_TIME = re.compile(r"(.+_)?(date|datetime|timestamp|datum)(_.+)?|year|month|week|day|hour|minute")
_MAYBE_TIME = re.compile(
    r"(.+_)?(time|ts|epoch|days?|elapsed|(cre|upd)ated|logged|zeit)(_.+)?|t|.+_at|seconds?|millis"
)

_MONTH = r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(r?uary|ch|il|[eyt]|ust|t?ember|ober)?"
_NAME = rf"({_MONTH}|(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?)(?![a-z])"
_YEAR = r"(19|20)\d\d"
_WRITTEN_TIME = re.compile(
    rf"(\d{{1,4}}(st|nd|rd|th|\.)?[-/ ]?)?{_NAME}"  # Monday, 1st Jan
    r"|\d{1,4}[-/._]\d\d?[-/._]\d\d|\d\d?-[^\W\d]{3,4}-\d\d"  # 1/5/24, 01-Okt-24
    rf"|{_YEAR}([-/][01]?\d\b|[- ]?[qw]\d|\d{{4}}[-t_ ]\d|年)"  # 2024-01, 2024Q1, 20240105_1015
    rf"|(\d\d?\.? [^\W\d]{{3,9}}\.? |q\d[-/ ]?|(\d\d?[-/.])+){_YEAR}\b"  # 1. März 2024, Q1 2024
    r"|(\d+ days? )?[012]?\d([:h][0-5]\d|\s?[ap]m\b)",  # 10:15, 10h15, 3 pm
    re.IGNORECASE,
)
_PERIOD = re.compile(r"(hour|day|week|wk|month|quarter|year)[-_ ]?\d+", re.IGNORECASE)
_DAY_NUMBER = re.compile(rf"{_YEAR}(0[1-9]|1[0-2])([0-3]\d(\d{{4}}|\d{{6}})?)?")
_YEAR_2000, _YEAR_2015, _YEAR_2050 = 36_526, 42_005, 54_789  # as spreadsheets count days
_LEAST_ROWS = 8  # Fewer may be in order, or all differ, by chance.


def column_kind(sheet: Sheet, index: int) -> Kind:
    few, key = sheet.column(index, few=True), sheet.key(index)
    if not few or _TIME.fullmatch(key):
        return "time" if few else "empty"
    if sheet.is_text(index):
        return _text_kind(key, sheet.column(index), len(sheet.rows) >= _LEAST_ROWS)
    return "time" if _is_time(key, few) else "id" if _is_id(sheet, index, key) else "number"


def _text_kind(key: str, cells: list[str], enough_rows: bool) -> Kind:
    distinct = set(cells)
    if sum(bool(_WRITTEN_TIME.match(cell)) for cell in distinct) > 0.8 * len(distinct):
        return "time"
    if all(map(_PERIOD.fullmatch, distinct)):
        return "period"
    if is_split_column(key, distinct):
        return "split"
    is_id = _ID.fullmatch(key) and (key or len(distinct) == len(cells))
    if is_id or all(map(_HASH.fullmatch, distinct)):
        return "id"
    if all(vector(cell) is not None for cell in cells[:5]):
        return "vector"
    most = 0.5 if "".join(cells).count(" ") >= 2 * len(cells) else 0.9  # of sentences, or of words
    return "free text" if enough_rows and len(distinct) > most * len(cells) else "category"


def _is_time(key: str, cells: list[str]) -> bool:
    """Unix time from seconds to nanoseconds, 20240105, a spreadsheet's day number, or a clock."""
    values = (number(cell, "point") or number(cell, "comma") or 0.0 for cell in cells)
    first, named = next(values), bool(_MAYBE_TIME.fullmatch(key))
    if not named and first < _YEAR_2000:
        return False
    ranked = sorted(listed := [first, *values])
    low, high = ranked[0], ranked[-1]
    ordered = len(cells) >= _LEAST_ROWS and low < high and ranked in (listed, listed[::-1])
    whole = all(map(float.is_integer, listed))
    if any(0.9e9 * unit <= low and high < 2.2e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return named or ordered or (whole and high < 1.25 * low)
    if low >= _YEAR_2000 and high < _YEAR_2050:
        few_days = whole and low > _YEAR_2015 and high - low < len(cells) / 2  # in any order
        return named or few_days or (ordered and high - low < 4000)
    return (named and ordered) or all(map(_DAY_NUMBER.fullmatch, cells))


def _is_id(sheet: Sheet, index: int, key: str) -> bool:
    named, maybe = _ID.fullmatch(key), _ID_IF_UNIQUE.fullmatch(key)
    counts = sheet.whole_numbers(index) if named or maybe or index == 0 else None
    if not counts or len(counts) < max(0.9 * counts.total(), 1 if named else _LEAST_ROWS):
        return bool(counts and named and (key or index == 0))
    top = list(counts)[: len(sheet.rows) // 2 + 1]
    long = not sheet.names and min(counts) >= 10_000 > max(sheet.whole_numbers(1), default=0)
    return bool(named or maybe or long) or top == list(range(top[0], top[0] + len(top)))
