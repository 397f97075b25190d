"""Giving each sample its label, group and part of a split, from wherever the upload has them."""

from collections.abc import Sequence

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.assigning import (
    assign,
    assign_files,
    read_uploaded,
)
from tensormachines.app.readers.labels.choosing import Evidence
from tensormachines.app.readers.labels.files import LabelFile, find_label_files
from tensormachines.app.readers.labels.folders import has_class_folders
from tensormachines.app.readers.labels.label_table import LabelTable
from tensormachines.app.readers.labels.losses import check_nothing_is_lost
from tensormachines.app.readers.labels.paths import label_by_paths
from tensormachines.app.readers.labels.splits import leave_out_unlabelled, mark_splits, parts_of
from tensormachines.app.readers.labels.words import names_labels
from tensormachines.app.readers.results import LabelSource, Upload
from tensormachines.core.errors import DataError, OptionError


def label_samples(
    contents: Contents, arrays: Sequence[LabelFile], uploads: Sequence[Upload]
) -> LabelSource:
    """arrays: vectors of labels that were among the files."""
    given = read_uploaded(contents, [one for one in uploads if one.field == "labels"])
    groups = read_uploaded(contents, [one for one in uploads if one.field == "groups"])
    is_given = bool(given) or contents.options.fields.labels is not None
    found = given if is_given else [*arrays, *find_label_files(contents)]
    mark_splits(contents, [file for file in found if isinstance(file, LabelTable)])
    source = _label_as_given(contents, given) if is_given else _label(contents, found)
    _pass_over_tables(contents, found, source)
    if not is_given:
        leave_out_unlabelled(contents)
    _group(contents, groups)
    return source


def _pass_over_tables(contents: Contents, found: list[LabelFile], source: LabelSource) -> None:
    used = {file.name for file in found if source == "table" or getattr(file, "splits", None)}
    contents.tables = [table for table in contents.tables if table.path not in used]
    check_nothing_is_lost(contents, source)
    for table in contents.tables:
        contents.skip(table.path, "Neither samples nor their labels.")


def _group(contents: Contents, files: list[LabelFile]) -> None:
    groups = contents.options.fields.groups
    if files:
        assign_files(contents, "groups", files)
    elif isinstance(groups, list):
        assign(contents, "groups", "`groups`", groups)
    elif groups is not None and contents.samples[0].columns is None:
        raise OptionError("`groups` is a single value: give one for each sample.")


def _label_as_given(contents: Contents, files: list[LabelFile]) -> LabelSource:
    wanted = contents.options.fields.labels_from
    if wanted is not None and not (files and wanted == "table"):
        raise OptionError(f"`labels` and `labels_from={wanted}` disagree: give one of them.")
    if files:
        assign_files(contents, "labels", files)
        return "table"
    assign(contents, "labels", "`labels`", contents.options.fields.labels)
    return "field"


def _label(contents: Contents, found: list[LabelFile]) -> LabelSource:
    files, wanted = contents.samples, contents.options.fields.labels_from
    if wanted not in (None, "table"):
        for file in files:
            file.labels = None
    elif any(file.labels for file in files):
        _check_all_or_none(parts_of(files)[0])
        return "table" if files[0].columns else "array"
    elif found := _best_files(contents, found):
        listed = {path for one in found if isinstance(one, LabelTable) for path in one.paths}
        if listed and not any(file.path in listed for file in parts_of(files)[0]):
            label_by_paths(contents)  # only the test part has a table
        assign_files(contents, "labels", found)
        return "table"
    elif wanted:
        raise OptionError(
            "`labels_from=table` needs a CSV or other table of file names and labels."
        )
    return "none" if wanted == "none" else label_by_paths(contents)


def _check_all_or_none(files: list[FileSamples]) -> None:
    lacking = [file.path for file in files if file.labels is None]
    if 0 < len(lacking) < len(files):
        raise DataError(
            f"{lacking[0]} has no labels, unlike other files: add them, or leave it out."
        )


def _best_files(contents: Contents, found: list[LabelFile]) -> list[LabelFile]:
    """Beside class folders or a table that says that it holds labels, only such ones count."""
    fields = contents.options.fields
    found = [file for file in found if not isinstance(file, LabelTable) or file.others]
    named = [file for file in found if _is_named(file, fields.label_column)]
    tables = [file for file in found if isinstance(file, LabelTable)]
    if not (fields.labels_from or fields.label_file) and has_class_folders(contents.samples):
        if not named and (rival := next(filter(LabelTable.rivals_folders, tables), None)):
            raise DataError(
                f"The classes could be the folders or a column of {rival.name}: give "
                "`labels_from=folders` or `labels_from=table`.",
                field="labels_from",
                choices=["folders", "table"],
            )
        return named or (found if fields.label_column is not None else [])
    covered = {path for table in tables if table in named for path in table.paths if path}
    return [one for one in tables if one in named or _adds_to(covered, one)] if covered else found


def _is_named(file: LabelFile, column: int | str | None) -> bool:
    if not isinstance(file, LabelTable):
        return file.is_array
    if column is not None:
        return file.position(column) is not None
    describes_defects = "mask" in file.sheet.keys and not file.splits  # VisA's image_anno.csv
    declared = file.evidence > Evidence.SOUND or names_labels(stem(file.name))
    return declared and not describes_defects


def _adds_to(covered: set[str], table: LabelTable) -> bool:
    """Kaggle's test.csv has other facts than labels below its header."""
    is_of_facts = table.split in ("val", "test") and table.sheet.names
    return covered.isdisjoint(table.paths) and not is_of_facts
