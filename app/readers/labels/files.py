"""Labels that come in a file of their own: a list, or a table that names the files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import orjson

from tensormachines.app.readers.formats.archives import clean_path
from tensormachines.app.readers.formats.named_arrays import names_labels
from tensormachines.app.readers.labels.paths import stem
from tensormachines.app.readers.labels.values import checked_labels, text_label
from tensormachines.app.readers.options import ReadFields
from tensormachines.app.readers.tables.cells import table_rows
from tensormachines.app.readers.tables.sheets import (
    LABEL_HEADERS,
    LIKELY_LABEL_HEADERS,
    Sheet,
    header_key,
)
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Label

_GROUP_HEADERS = ("group", "groups")


@dataclass
class LabelFile:
    """Either `listed`, in the order of the samples, or `by_path`."""

    name: str
    listed: list[Label] | None = None
    by_path: dict[str, Label] | None = None
    unmatched: int = 0
    declared: bool = False  # its name or header says that it holds labels


class FileNames:
    """Finds an uploaded file by any tail of its path, with or without its suffix."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._paths: dict[str, list[str]] = {}
        for path in paths:
            parts = path.split("/")
            for start, last in product(range(len(parts)), {parts[-1], stem(path)}):
                self._paths.setdefault("/".join([*parts[start:-1], last]), []).append(path)

    def matches(self, cell: str) -> list[str]:
        """A table may give more folders than the upload has."""
        parts = clean_path(cell).split("/")
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((self._paths[tail] for tail in tails if tail in self._paths), [])

    def only_match(self, cell: str, table: str) -> str | None:
        """train.csv speaks of train/1.png, not of test/1.png."""
        hints = {stem(table), *table.split("/")[:-1]}
        nearness = {path: len(hints.intersection(path.split("/"))) for path in self.matches(cell)}
        found = sorted(nearness, key=nearness.__getitem__, reverse=True)
        if len(found) > 1 and nearness[found[0]] == nearness[found[1]]:
            raise DataError(
                f"{cell} in {table} could be {found[0]} or {found[1]}: write its folder too."
            )
        return found[0] if found else None


def read_label_file(
    name: str, kind: str, content: bytes, places: FileNames, fields: ReadFields
) -> LabelFile | None:
    """None if it is neither a list nor about these files."""
    declared = names_labels(stem(name))
    if kind == "json":
        document = orjson.loads(content.decode("utf-8-sig"))
        if isinstance(document, list) and not any(isinstance(one, dict | list) for one in document):
            return LabelFile(name, checked_labels(name, document), declared=declared)
        if not isinstance(document, dict):
            return None
        if not any(places.matches(key) for key in document):
            return None
        pairs = list(zip(document, checked_labels(name, document.values()), strict=True))
        return _by_path(name, pairs, places, declared)
    rows = list(table_rows(name, content, fields.encoding)[0])
    words = [(line, row[0].rsplit(maxsplit=1)) for line, row in rows if len(row) == 1]
    if len(words) == len(rows) and not any(
        len(row) > 1 and places.matches(row[0]) for _, row in words
    ):
        cells = [row[0] for _, row in rows]
        has_header = cells and header_key(cells[0]) in LABEL_HEADERS[:-1] + _GROUP_HEADERS
        listed = cells[bool(has_header if fields.header is None else fields.header) :]
        return LabelFile(name, list(map(text_label, listed)), declared=declared)
    rows = words if len(words) == len(rows) else rows  # a file, a space and its label
    return _from_table(Sheet(name, None, rows, []), places, fields, declared)


def _from_table(
    sheet: Sheet, places: FileNames, fields: ReadFields, declared: bool
) -> LabelFile | None:
    named = {(at, cell) for _, row in sheet.rows for at, cell in enumerate(row[:20])}
    hits = Counter(at for at, cell in named if places.matches(cell))
    if not hits:
        return None
    files = min(hits, key=lambda at: (-hits[at], at))
    rows = [(line, row) for line, row in sheet.rows if len(row) > files]
    start = next(at for at, (_, row) in enumerate(rows) if places.matches(row[files]))
    above = [row for _, row in rows[:start] if len(row) > 1]
    sheet = Sheet(sheet.name, above[0] if above else None, rows[start:], [])
    headed = [key for key in LABEL_HEADERS + LIKELY_LABEL_HEADERS if key in sheet.keys]
    others = [at for at in range(sheet.width) if at != files and sheet.keys[at : at + 1] != [""]]
    if fields.label_column not in (None, "none"):
        label = sheet.find("label_column", fields.label_column)
    elif headed or len(others) == 1:
        label = sheet.keys.index(headed[0]) if headed else others[0]
    else:
        raise DataError(
            f"{sheet.name} names the files, but it is unclear which column is their label: give "
            "`label_column`, or `labels_from=folders`."
        )
    pairs = [(row[files], text_label(row[label])) for _, row in sheet.rows if len(row) > label]
    declared = declared or bool(headed) or fields.label_column is not None
    return _by_path(sheet.name, [pair for pair in pairs if pair[1] != ""], places, declared)


def _by_path(
    name: str, pairs: list[tuple[str, Label]], places: FileNames, declared: bool
) -> LabelFile:
    by_path: dict[str, Label] = {}
    unmatched = 0
    for cell, label in pairs:
        path = places.only_match(cell, name)
        unmatched += path is None
        if path is not None and by_path.setdefault(path, label) != label:
            raise DataError(f"{name} gives {cell} two different labels: keep one.")
    return LabelFile(name, by_path=by_path, unmatched=unmatched, declared=declared)
