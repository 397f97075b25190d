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
from tensormachines.app.readers.labels.files import LabelFile, find_label_files
from tensormachines.app.readers.labels.folders import has_class_folders
from tensormachines.app.readers.labels.label_table import LabelTable
from tensormachines.app.readers.labels.losses import check_nothing_is_lost
from tensormachines.app.readers.labels.paths import label_by_paths
from tensormachines.app.readers.labels.splits import mark_splits, parts_of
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
    elif found := [one for one in found if _counts(contents, one)]:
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


def _counts(contents: Contents, file: LabelFile) -> bool:
    """Beside class folders, only a table counts, and only if it says that it holds labels."""
    fields = contents.options.fields
    if isinstance(file, LabelTable) and not file.others:
        return False
    if fields.labels_from or fields.label_file or not has_class_folders(contents.samples):
        return True
    if not isinstance(file, LabelTable):
        return file.is_array
    describes_defects = "mask" in file.keys and not file.splits  # VisA's image_anno.csv
    declared = file.named or names_labels(stem(file.name))
    return fields.label_column is not None or bool(declared and not describes_defects)
