"""Giving each sample its label, group and part of a split, from wherever the upload has them."""

from collections.abc import Sequence

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.assigning import (
    assign,
    assign_files,
    read_uploaded,
    rival_files,
)
from tensormachines.app.readers.labels.files import LabelFile, find_label_files
from tensormachines.app.readers.labels.label_table import LabelTable
from tensormachines.app.readers.labels.losses import check_nothing_is_lost
from tensormachines.app.readers.labels.paths import label_by_paths
from tensormachines.app.readers.labels.splits import folder_count, mark_splits
from tensormachines.app.readers.labels.words import names_labels
from tensormachines.app.readers.results import LabelSource, Upload
from tensormachines.core.errors import DataError, OptionError


def label_samples(
    contents: Contents, arrays: Sequence[LabelFile], uploads: Sequence[Upload]
) -> LabelSource:
    """arrays: vectors of labels that were among the files."""
    fields = contents.options.fields
    given, groups = (
        read_uploaded(contents, [one for one in uploads if one.field == role])
        for role in ("labels", "groups")
    )
    found = [] if given or fields.labels is not None else [*arrays, *find_label_files(contents)]
    tables = [file for file in given or found if isinstance(file, LabelTable)]
    stated = {pair for table in tables for pair in table.splits.items() if all(pair)}
    if len(dict(stated)) < len(stated):
        raise rival_files(
            [table for table in tables if table.splits], "split the files differently"
        )
    mark_splits(contents, tables)
    source = _label(contents, given, found)
    used = {file.name for file in found if source == "table" or getattr(file, "splits", None)}
    contents.tables = [table for table in contents.tables if table.path not in used]
    check_nothing_is_lost(contents, source)
    if groups:
        assign_files(contents, "groups", groups)
    elif isinstance(fields.groups, list):
        assign(contents, "groups", "`groups`", fields.groups)
    elif fields.groups is not None and contents.samples[0].columns is None:
        raise OptionError("`groups` is a single value: give one for each sample.")
    for table in contents.tables:
        contents.skip(table.path, "Neither samples nor their labels.")
    return source


def _label(contents: Contents, given: list[LabelFile], found: list[LabelFile]) -> LabelSource:
    fields, files = contents.options.fields, contents.samples
    wanted = fields.labels_from
    if given and wanted in (None, "table"):
        assign_files(contents, "labels", given)
        return "table"
    if given or fields.labels is not None:
        if wanted is not None:
            raise OptionError(f"`labels` and `labels_from={wanted}` disagree: give one of them.")
        assign(contents, "labels", "`labels`", fields.labels)
        return "field"
    if wanted in (None, "table") and any(file.labels for file in files):
        training = [file for file in files if file.split in (None, "train")]
        lacking = [file.path for file in training if file.labels is None]
        if 0 < len(lacking) < len(training):
            raise DataError(
                f"{lacking[0]} has no labels, unlike other files: add them, or leave it out."
            )
        return "table" if files[0].columns else "array"
    for file in files:
        file.labels = None
    if wanted in (None, "table") and (found := [one for one in found if _counts(contents, one)]):
        assign_files(contents, "labels", found)
        return "table"
    if wanted == "table":
        raise OptionError(
            "`labels_from=table` needs a CSV or other table of file names and labels."
        )
    return "none" if wanted == "none" else label_by_paths(contents)


def _counts(contents: Contents, file: LabelFile) -> bool:
    """Beside class folders, only a table counts, and only if it says that it holds labels."""
    fields = contents.options.fields
    if isinstance(file, LabelTable) and not file.others:
        return False
    if fields.labels_from or fields.label_file or folder_count(contents.samples) < 2:
        return True
    if not isinstance(file, LabelTable):
        return file.is_array
    describes_defects = "mask" in file.keys and not file.splits  # VisA's image_anno.csv
    declared = file.named or names_labels(stem(file.name))
    return fields.label_column is not None or bool(declared and not describes_defects)
