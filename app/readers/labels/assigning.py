"""Handing out labels or groups that were given, in a field or a file, to the samples."""

from posixpath import dirname
from typing import Literal

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples, share_out
from tensormachines.app.readers.guards import blaming
from tensormachines.app.readers.labels.file_names import FileNames
from tensormachines.app.readers.labels.files import LabelFile, LabelList, read_label_file
from tensormachines.app.readers.labels.label_table import LabelTable, rival_tables
from tensormachines.app.readers.labels.splits import leave_out
from tensormachines.app.readers.labels.values import array_labels, checked_labels, one_each
from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Label

Role = Literal["labels", "groups"]
_Row = tuple[str | None, Label, str]  # the file if it was sent, its label, and the table


def read_uploaded(contents: Contents, uploads: list[Upload]) -> list[LabelFile]:
    """The files sent in the field `labels` or `groups`."""
    if not uploads:
        return []
    given = Contents(contents.options, contents.allowance)
    given.read(uploads)
    names = FileNames([file.path for file in contents.samples])
    files = [read_label_file(file, names, contents, declared=True) for file in given.tables]
    for file, values in given.lone_arrays:
        with blaming(file.path):
            files.append(LabelList(file.path, array_labels(file.path, values)))
    if not files or None in files:
        raise DataError(
            f"{uploads[0].name} in `{uploads[0].field}` names none of the files: send one "
            "value a line, a .npy vector, or a table of file names and values."
        )
    return list(filter(None, files))


def assign(contents: Contents, role: Role, name: str, given: list[Label] | Label | None) -> None:
    """One value a sample or a file of the upload, used or not, or one for all."""
    files = contents.in_order
    count = sum(map(len, files))
    if isinstance(given, list) and count != len(given) == len(files) > 1:
        values = checked_labels(name, given)
        shares = [[one] * len(file) for one, file in zip(values, files, strict=True)]
    else:
        lenient = contents.options.model is not None
        shares = share_out(one_each(name, given, count, lenient=lenient), files)
    for file, share in zip(files, shares, strict=True):
        setattr(file, role, share)


def assign_files(contents: Contents, role: Role, files: list[LabelFile]) -> None:
    names = ", ".join(file.name for file in files[:5])
    contents.notes.append(f"{role.capitalize()} were taken from {names}.")
    tables = [file for file in files if isinstance(file, LabelTable)]
    if not tables:
        listed = [value for file in files if isinstance(file, LabelList) for value in file.labels]
        assign(contents, role, names, listed)
        return
    rows = _rows(tables, contents.options.fields.label_column if role == "labels" else None)
    by_path = _by_path(rows, tables)
    for file in contents.samples:
        if file.path in by_path:
            setattr(file, role, [by_path[file.path]] * len(file))
    _settle_unlisted(contents, role, by_path, names)
    if absent := [label for path, label, _ in rows if path is None]:
        lost = ", ".join(sorted(map(str, set(absent) - set(by_path.values())))[:20])
        classes = f" No file has these labels: {lost}." if lost else ""
        contents.notes.append(f"Rows of {names} that name no sample: {len(absent)}.{classes}")


def _rows(tables: list[LabelTable], column: int | str | None) -> list[_Row]:
    return [
        (path, label, table.name)
        for table in tables
        for path, label in zip(table.paths, table.labels(column), strict=False)
        if label != ""
    ]


def _by_path(rows: list[_Row], tables: list[LabelTable]) -> dict[str, Label]:
    found: dict[str, tuple[Label, str]] = {}
    for path, label, table in rows:
        earlier, source = found.setdefault(path, (label, table)) if path else (label, table)
        if earlier != label and source != table:
            raise rival_tables(tables, f"give {path} different labels")
        if earlier != label:
            raise DataError(
                f"{table} gives {path} two different labels: keep one. A model learns one label a "
                "picture, and no boxes as in detection."
            )
    if not found:
        message = f"{tables[0].name} holds no labels: fill them in, or give `labels_from=none`."
        raise DataError(message, field="labels_from", choices=["none"])
    return {path: label for path, (label, _) in found.items()}


def _settle_unlisted(contents: Contents, role: Role, by_path: dict[str, Label], names: str) -> None:
    """A part of a split may have no labels, and so may a folder beside the one that has them."""
    parts = {"train", *(file.split for file in contents.samples if file.path in by_path)}
    unlisted = [one for one in contents.samples if one.split in parts and not getattr(one, role)]
    is_all = len(unlisted) == sum(file.split in (None, "train") for file in contents.samples)
    if is_all and all(file.split == "train" for file in unlisted):
        return  # normal samples alone, with labels for the test part
    if unlisted and not (contents.options.fields.skip_incomplete or _lie_apart(unlisted, by_path)):
        raise DataError(
            f"{unlisted[0].path} has no row in {names}, or an empty one: add its value, or give "
            "`skip_incomplete=true` to leave such files out.",
            field="skip_incomplete",
            choices=[True],
        )
    leave_out(contents, unlisted, f"has no row in {names}")


def _lie_apart(unlisted: list[FileSamples], by_path: dict[str, Label]) -> bool:
    folders = set(map(dirname, by_path))
    has_classes = len(folders) == 1 < len(set(by_path.values()))
    return has_classes and folders.isdisjoint(dirname(file.path) for file in unlisted)
