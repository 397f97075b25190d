"""Which part of a split each file is in: train, val or test."""

import re
from collections.abc import Iterable

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.folders import shared_depth
from tensormachines.app.readers.labels.label_table import LabelTable
from tensormachines.app.readers.labels.words import split_of
from tensormachines.core.errors import DataError

_NO_CLASS = re.compile(r"test(ing)?[-_ ]?(\d|set|data|images)?|unlabell?ed.*|to_predict", re.I)


def mark_splits(contents: Contents, tables: list[LabelTable]) -> None:
    """Sets `split`, and `folders` without the part's own. Leaves out what is in no part."""
    files, level = contents.samples, contents.options.fields.folder_level
    shared = shared_depth(files)
    several = len({file.archive for file in files}) > 1
    stated = {path: part for table in tables for path, part in table.splits.items()}
    listed = {path: t.split for t in tables if t.split for path in t.paths if path}
    for file in files:
        by_archive = split_of(stem(file.archive)) if several and file.archive else None
        places = [at for at in range(shared, len(file.folders)) if at + 1 != level]
        at = next((at for at in places if split_of(file.folders[at])), None)
        by_folder = None if by_archive or at is None else split_of(file.folders.pop(at))
        by_name = None if file.single else split_of(stem(file.path))
        found = stated.get(file.path), file.split, by_archive, by_folder, by_name
        file.split = next(filter(None, found), listed.get(file.path))
    train, rest = ([one for one in files if one.split == part] for part in ("train", None))
    if train and len(train) + len(rest) < len(files):
        return _leave_out_strays(contents, rest, train)
    if folder_count(train) > 1 == folder_count(rest):  # classes under train, and one more folder
        _leave_out_strays(contents, rest, train)
    for file in files:
        file.split, file.folders = None, file.path.split("/")[:-1]
    return None if level else _set_apart(contents, shared)


def _set_apart(contents: Contents, depth: int) -> None:
    """A folder called test or unlabelled beside class folders is no class."""
    files = contents.samples
    apart = [file for file in files if _NO_CLASS.fullmatch("".join(file.folders[depth:][:1]))]
    if apart and folder_count(files) - folder_count(apart) > 1:
        if folder_count(apart) == 1:
            return leave_out(contents, apart, "has no classes; `folder_level` would make it one")
        for file in files:
            file.split = "train"
        for file in apart:
            file.split = "test"
            del file.folders[depth]
    return None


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


def held_out_part(files: list[FileSamples]) -> list[FileSamples]:
    """The test part, or the validation part if that is missing or has no labels."""
    test, val = ([file for file in files if file.split == part] for part in ("test", "val"))
    return test if test and (not val or all(file.labels for file in test)) else val
