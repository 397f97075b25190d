"""Handing out labels or groups that were given, in a field or a file, to the samples."""

from collections import Counter
from typing import Literal

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import share_out
from tensormachines.app.readers.guards import blaming
from tensormachines.app.readers.labels.file_names import FileNames
from tensormachines.app.readers.labels.files import LabelFile, LabelList, read_label_file
from tensormachines.app.readers.labels.label_table import LabelTable
from tensormachines.app.readers.labels.splits import leave_out
from tensormachines.app.readers.labels.values import array_labels, checked_labels, one_each
from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Label

Role = Literal["labels", "groups"]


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
        return assign(contents, role, names, listed)
    by_path = _by_path(
        contents, tables, contents.options.fields.label_column if role == "labels" else None
    )
    for file in contents.samples:
        setattr(file, role, [by_path[file.path]] * len(file) if file.path in by_path else None)
    parts = {file.split for file in contents.samples if file.path in by_path}
    lacking = [
        one
        for one in contents.samples
        if one.path not in by_path and one.split in (*parts, "train")
    ]
    listed_folders = {path.rpartition("/")[0] for path in by_path}
    for file in lacking if not contents.options.fields.skip_incomplete else ():
        if len(listed_folders) > 1 or file.path.rpartition("/")[0] in listed_folders:
            raise DataError(
                f"{file.path} has no row in {names}, or an empty one: add its value, or give "
                "`skip_incomplete=true` to leave such files out.",
                field="skip_incomplete",
                choices=[True],
            )
    return leave_out(contents, lacking, f"has no row in {names}")


def _by_path(
    contents: Contents, tables: list[LabelTable], column: int | str | None
) -> dict[str, Label]:
    found: dict[str, tuple[Label, str]] = {}
    absent = Counter[Label]()
    for table in tables:
        for path, label in zip(table.paths, table.labels(column), strict=False):
            if path is None or label == "":
                absent[label] += path is None
                continue
            earlier, source = found.setdefault(path, (label, table.name))
            if earlier != label and source == table.name:
                raise DataError(
                    f"{source} gives {path} two different labels: keep one. A model learns "
                    "one label a picture, and no boxes as in detection."
                )
            if earlier != label:
                raise rival_files(tables, f"give {path} different labels")
    if not any(
        file.path in found and file.split in (None, "train") for file in contents.samples
    ) and not any(t.split for t in tables if found):
        raise DataError(
            f"{tables[0].name} holds no labels for these files: fill them in, or give "
            "`labels_from=none`.",
            "labels_from",
            ["none"],
        )
    if absent.total():
        lost = sorted(map(str, set(absent) - {"", *(label for label, _ in found.values())}))
        classes = f" No file has these labels: {', '.join(lost[:20])}." if lost else ""
        contents.notes.append(f"Rows that name no uploaded sample: {absent.total()}.{classes}")
    return {path: label for path, (label, _) in found.items()}


def rival_files(tables: list[LabelTable], fault: str) -> DataError:
    names = [table.name for table in tables]
    message = f"{', '.join(names[:8])} {fault}: choose one with `label_file`."
    return DataError(message, "label_file", names)
