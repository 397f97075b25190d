"""Which part of a split each file is in: train, val or test."""

import re
from collections.abc import Iterable

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.folders import shared_depth
from tensormachines.app.readers.labels.label_table import LabelTable, rival_tables
from tensormachines.app.readers.labels.words import NORMAL_NAMES, split_of
from tensormachines.core.errors import DataError

_TEST = re.compile(r"test(ing)?[-_ ]?(\d|set|data|images)?|(to_|single_)?pred(ict(ions?)?)?", re.I)
_Splits = dict[str | None, str | None]


def mark_splits(contents: Contents, tables: list[LabelTable]) -> None:
    """Sets `split`, and `folders` without the part's own. Leaves out what is in no part."""
    files, level = contents.samples, contents.options.fields.folder_level
    shared, several = shared_depth(files), len({file.archive for file in files}) > 1
    if level is None and _split_normal_folders(files):
        return
    by_column, by_table = _listed_splits(tables)
    for file in files:
        by_path = split_of(stem(file.archive or "")) if several else None
        by_path = by_path or _split_by_path(file, shared, level)
        file.split = by_column.get(file.path) or file.split or by_path or by_table.get(file.path)
    if not _keep_split(contents):
        contents.notes += [
            f"The column `split` of {table.name} was not used: it needs train, and test or val."
            for table in tables
            if "split" in table.sheet.keys
        ]
        for file in files:
            file.split, file.folders = None, file.path.split("/")[:-1]
        if level is None:
            _set_apart(contents, shared)


def _split_normal_folders(files: list[FileSamples]) -> bool:
    """In anomalib's layout, normal_test beside normal makes all else the test part."""
    folders = {name for file in files for name in file.folders}
    normal = next((name for name in NORMAL_NAMES if {name, f"{name}_test"} <= folders), None)
    for file in files if normal else ():
        file.split = "train" if normal in file.folders else "test"
        file.folders = [name.removesuffix("_test") for name in file.folders]
    return normal is not None


def _listed_splits(tables: list[LabelTable]) -> tuple[_Splits, _Splits]:
    """By a column of a table, and by the name of a table, as test.csv."""
    pairs = {pair for table in tables for pair in table.splits.items() if all(pair)}
    if len(dict(pairs)) < len(pairs):
        raise rival_tables([one for one in tables if one.splits], "split the files differently")
    by_name = sorted(tables, key=lambda table: table.split != "train")  # val.txt after trainval.txt
    return dict(pairs), {path: one.split for one in by_name if one.split for path in one.paths}


def _split_by_path(file: FileSamples, shared: int, class_level: int | None) -> str | None:
    for at in range(shared, len(file.folders)):
        if at + 1 != class_level and split_of(file.folders[at]):
            return split_of(file.folders.pop(at))
    return None if file.single else split_of(stem(file.path))


def _keep_split(contents: Contents) -> bool:
    """Is there a training part and another? If there is only the first, it may still stand out."""
    files = contents.samples
    train, rest = ([one for one in files if one.split == part] for part in ("train", None))
    is_split = 0 < len(train) < len(files) - len(rest)
    if is_split or folder_count(train) > 1 == folder_count(rest):
        _leave_out_strays(contents, rest, train)
    return is_split


def _set_apart(contents: Contents, depth: int) -> None:
    """A folder called test or predict beside class folders is no class."""
    files = contents.samples
    apart = [file for file in files if _TEST.fullmatch("".join(file.folders[depth:][:1]))]
    if not apart or folder_count(files) - folder_count(apart) < 2:
        return
    if folder_count(apart) == 1:
        leave_out(contents, apart, "has no classes; `folder_level` would make it one")
        return
    for file in files:
        file.split = "test" if _TEST.fullmatch("".join(file.folders[depth:][:1])) else "train"
    for file in apart:
        del file.folders[depth]


def leave_out_unlabelled(contents: Contents) -> None:
    """A folder or a column called `Unlabeled`, as Roboflow writes it, is no class."""
    fields, model, files = contents.options.fields, contents.options.model, contents.samples
    labels = {str(file.labels[0]) for file in files if file.single and file.labels}
    empty = {label for label in labels if label.lower().startswith(("unlabeled", "unlabelled"))}
    if model and (files[0].split or not empty.isdisjoint(model.classes)):
        return
    if empty and not (fields.labels_from or fields.folder_level):
        unlabelled = [file for file in files if file.labels and file.labels[0] in empty]
        if any(file.labels and file.labels[0] not in empty for file in parts_of(files)[0]):
            leave_out(contents, unlabelled, "has no class; `labels_from` would make it one")


def _leave_out_strays(
    contents: Contents, strays: list[FileSamples], train: list[FileSamples]
) -> None:
    known = {name for file in train for name in file.folders}
    known -= set.intersection(*(set(file.folders) for file in train))
    for file in strays:
        if file.labels or known.intersection(file.folders):
            raise DataError(f"{file.path} lies outside train and test: move it into one of them.")
    leave_out(contents, strays, "is in neither train nor test")


def folder_count(files: Iterable[FileSamples]) -> int:
    return len({tuple(file.folders) for file in files})


def leave_out(contents: Contents, files: list[FileSamples], reason: str) -> None:
    paths = {file.path for file in files}
    contents.samples = [file for file in contents.samples if file.path not in paths]
    places = sorted({path.rpartition("/")[0] or path for path in paths})
    for place in places:
        contents.skip(place, f"It {reason}.")
    if places:
        contents.notes.append(f"{len(paths):,} files were not used: {places[0]} {reason}.")


def parts_of(files: list[FileSamples]) -> list[list[FileSamples]]:
    """Those that there are, the training part first."""
    parts = ([one for one in files if one.split == part] for part in (None, "train", "val", "test"))
    return list(filter(None, parts))


def held_out_part(files: list[FileSamples]) -> list[FileSamples]:
    """The test part, or the validation part if that is missing or has no labels."""
    test, val = ([file for file in files if file.split == part] for part in ("test", "val"))
    return test if test and (not val or all(file.labels for file in test)) else val
