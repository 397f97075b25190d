"""Labels that come in a file of their own: a list, or a table that names the files."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import orjson

from tensormachines.app.readers.contents import Contents, TableFile
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.guards import blaming
from tensormachines.app.readers.labels.file_names import FileNames
from tensormachines.app.readers.labels.label_table import LabelTable, label_table
from tensormachines.app.readers.labels.values import checked_labels, text_label
from tensormachines.app.readers.labels.words import names_labels
from tensormachines.app.readers.tables.opening import table_cells
from tensormachines.app.readers.tables.sheets import LABEL_HEADERS, header_key
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Label


class LabelList(NamedTuple):
    """Labels in the order of the samples. An array of them is never there by chance."""

    name: str
    labels: list[Label]
    is_array: bool = False


LabelFile = LabelTable | LabelList


def find_label_files(contents: Contents) -> list[LabelFile]:
    """Among the tables of an upload. With `label_file`, not those that rival it."""
    if not (contents.tables or contents.picture_tables):
        return []
    names, fields = FileNames([file.path for file in contents.samples]), contents.options.fields
    found: list[LabelFile | None] = [label_table(*one, names) for one in contents.picture_tables]
    stems = {stem(file.path) for file in contents.samples}
    tables = [file for file in contents.tables if stem(file.path) not in stems]
    found += [_try_reading(file, names, contents) for file in tables]
    if len(tables) < len(contents.tables):  # beside a file of boxes a picture, a list names classes
        found = [file for file in found if isinstance(file, LabelTable)]
    files = list(filter(None, found))
    return files if fields.label_file is None else _chosen(files, fields.label_file)


def _try_reading(file: TableFile, names: FileNames, contents: Contents) -> LabelFile | None:
    fields = contents.options.fields
    chosen = file.path == fields.label_file
    try:
        return read_label_file(
            file, names, contents, declared=chosen or fields.labels_from == "table"
        )
    except DataError:
        if chosen or (names_labels(stem(file.path)) and fields.labels_from in (None, "table")):
            raise
        return None


def _chosen(files: list[LabelFile], name: str) -> list[LabelFile]:
    first = next((file for file in files if file.name == name), None)
    if first is None:
        message = f"`label_file={name}` is no file of labels in this upload."
        raise OptionError(message, "label_file", [file.name for file in files])
    if isinstance(first, LabelList):
        return [first]
    taken = set(filter(None, first.paths))
    return [
        first,
        *(one for one in files if isinstance(one, LabelTable) and taken.isdisjoint(one.paths)),
    ]


def read_label_file(
    file: TableFile, names: FileNames, contents: Contents, *, declared: bool
) -> LabelFile | None:
    """None if it is neither a list that is known to hold labels, nor about these files."""
    fields, declared = contents.options.fields, declared or names_labels(stem(file.path))
    with blaming(file.path):
        typed = _json_rows(file, names) if file.kind == "json" else None
        rows = typed or table_cells(file.path, file.content, fields, contents.allowance)
    if rows and len(rows[0]) == 1:
        words = [str(row[0]).rsplit(maxsplit=1) for row in rows]
        if any(len(row) == 2 and row[0] in names for row in words):  # a file, a space, its label
            return label_table(file.path, [[*row, ""][:2] for row in words], names)
        if declared:
            return _label_list(
                file.path, [row[0] for row in rows], fields.header, typed=bool(typed)
            )
    return label_table(file.path, rows, names, typed=bool(typed))


def _label_list(name: str, cells: list[Label], header: bool | None, *, typed: bool) -> LabelList:
    headed = header_key(str(cells[0])) in (*LABEL_HEADERS[:-1], "group", "groups")
    cells = cells[headed if header is None else header :]
    return LabelList(name, cells if typed else [text_label(str(cell)) for cell in cells])


def _json_rows(file: TableFile, names: FileNames) -> Sequence[Sequence[Label]] | None:
    """A list of labels, an object from files to labels, or one from labels to lists of files."""
    with suppress(ValueError):
        document = orjson.loads(file.content.decode("utf-8-sig"))
        if not isinstance(document, dict):
            return [[label] for label in checked_labels(file.path, document)]
        if all(
            isinstance(one, list) and any(map(names.__contains__, one)) for one in document.values()
        ):
            return [(str(name), text_label(key)) for key, one in document.items() for name in one]
        if any(key in names for key in document):
            return list(zip(document, checked_labels(file.path, document.values()), strict=True))
    return None
