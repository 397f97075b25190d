"""JSON records and JSON lines."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import orjson

from tensormachines.app.readers.guards import Allowance, array_bytes, past_limit
from tensormachines.app.readers.options import Limits
from tensormachines.app.readers.tables.cells import text_lines
from tensormachines.app.readers.tables.grid import Grid, ValueRows, cell_text
from tensormachines.core.errors import DataError

_MEMORY_PER_BYTE = 25  # as Python objects, and again as cells


def json_grid(name: str, content: bytes, encoding: str | None, allowance: Allowance) -> Grid:
    """From JSON lines, a list of rows, or a document in a form that `_as_records` knows."""
    allowance.check_room(name, len(content) * _MEMORY_PER_BYTE)
    lines = list(text_lines(name, content, encoding))
    filled = [(at, line) for at, line in enumerate(map(str.strip, lines), 1) if line]
    if len(filled) > 1 and all(line[0] == "{" and line[-1] == "}" for _, line in filled[:2]):
        return _records_grid(name, [_record(name, at, line) for at, line in filled], allowance)
    document = _loads(name, "".join(lines))
    if _all_are(list, document) and all(document):
        return _values_grid(name, document, None)
    records = _as_records(document)
    if records is None:
        raise DataError(
            f'{name} needs `samples`, a list of samples, or records as in [{{"a": 1}}, {{"a": 2}}].'
        )
    return _records_grid(name, records, allowance)


def _record(name: str, at: int, line: str) -> dict[str, Any]:
    record = _loads(f"Line {at} of {name}", line)
    if not isinstance(record, dict):
        raise DataError(f"Line {at} of {name} is no record: write one JSON object a line.")
    return record


def _loads(name: str, text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass  # Python writes NaN for a missing number, which only its own parser takes.
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is not valid JSON: {error}.") from None


def _as_records(document: Any) -> list[dict[str, Any]] | None:
    """A list of records, bare or as the one such member of an object; or what pandas writes."""
    if not isinstance(document, dict):
        return document if _all_are(dict, document) else None
    members = list(document.values())
    if isinstance(document.get("columns"), list) and _all_are(list, document.get("data")):
        names = list(map(str, document["columns"]))
        return [dict(zip(names, row, strict=True)) for row in document["data"]]
    lists = [member for member in members if _all_are(dict, member)]
    if lists:
        return lists[0] if len(lists) == 1 else None
    if _all_are(dict, members):
        if all(map(str.isdecimal, document)):
            return members
        rows = dict.fromkeys(chain.from_iterable(members))
        if all(len(member) == len(rows) for member in members):
            return [{name: column[row] for name, column in document.items()} for row in rows]
    if _all_are(list, members) and len(set(map(len, members))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*members, strict=True)] or None
    return (
        [document] if members and not any(isinstance(one, list | dict) for one in members) else None
    )


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, list) and set(map(type, items)) == {kind}


def _records_grid(name: str, records: list[dict[str, Any]], allowance: Allowance) -> Grid:
    if dict in map(type, chain.from_iterable(map(dict.values, records))):
        records = [dict(_flat(name, record, "", allowance.limits, 1)) for record in records]
    names = list(dict.fromkeys(chain.from_iterable(records)))
    # Records that share few names make a table far larger than their text.
    allowance.check_room(name, array_bytes(name, (len(records), len(names)), 8, allowance.limits))
    if not names:
        raise DataError(f"{name} has only empty records: give each its columns' values.")
    rows = [tuple(map(record.get, names)) for record in records]
    grid = _values_grid(name, rows, [str(one).strip() for one in names])
    grid.ordered = False
    return grid


def _values_grid(name: str, rows: Sequence[Sequence[Any]], names: list[str] | None) -> Grid:
    numbered = ValueRows(range(1, len(rows) + 1), rows, cell_text)
    return Grid.of_values(name, numbered, names, typed=True)


def _flat(
    name: str, record: dict[str, Any], prefix: str, limits: Limits, depth: int
) -> Iterator[tuple[str, Any]]:
    if depth > limits.max_nesting:
        raise past_limit(name, "has too many levels of objects", limits, "max_nesting")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(name, value, f"{prefix}{key}.", limits, depth + 1)
        else:
            yield f"{prefix}{key}", value
