"""Labels in the folders of files."""

import re
from collections.abc import Sequence
from itertools import takewhile

from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.labels.names import DATE
from tensormachines.app.readers.labels.words import split_of
from tensormachines.app.readers.options import ReadFields
from tensormachines.core.errors import DataError, OptionError

_CAMERA_FOLDER = re.compile(rf"1\d\d[A-Z_][A-Z\d_]{{4}}|(?=\d+[-.])({DATE})([ T].*)?")  # 100APPLE
_PIECE = re.compile(r"(part|images?|imgs)[-_ ]?\d+", re.I)


def folder_labels(files: Sequence[FileSamples], fields: ReadFields) -> list[str] | None:
    """Each file's class folder, or None unless the files lie in different folders."""
    if fields.folder_level is not None:
        return _at_level(files, fields.folder_level)
    distinct = {tuple(file.folders) for file in files}
    if len(distinct) < 2:
        return None
    depth = shared_depth(files)
    if outside := next((file for file in files if len(file.folders) <= depth), None):
        raise DataError(
            f"{outside.path} lies outside the class folders: move it into one, or give "
            "`labels_from=names` or `labels_from=none`.",
            field="labels_from",
            choices=["names", "none"],
        )
    if below := _rival_level(distinct, depth):
        parts = files[0].path.split("/")
        outer, inner = files[0].folders[depth], files[0].folders[below]
        first = parts.index(outer) + 1
        second = parts.index(inner, first) + 1
        raise DataError(
            f"The class of {files[0].path} could be {outer} or {inner}: give "
            f"`folder_level={first}` for the first, or `folder_level={second}` for the second.",
            field="folder_level",
            choices=[first, second],
        )
    if files[0].split and not fields.labels_from:
        _check_one_copy({parts[depth:] for parts in distinct})
    by_camera = all(_CAMERA_FOLDER.fullmatch(parts[depth]) for parts in distinct)
    return None if by_camera and not fields.labels_from else [one.folders[depth] for one in files]


def _check_one_copy(folders: set[tuple[str, ...]]) -> None:
    """Kaggle's archives often hold the set a second time, one level down."""
    classes = {parts[0] for parts in folders}
    for outer, *inner in sorted(folders):
        if (classes - {outer}).intersection(inner):
            raise DataError(
                f"The folder {outer} lies beside the classes and holds them again: send one copy "
                "of the set, or give `labels_from=folders` if it is a class.",
                field="labels_from",
                choices=["folders"],
            )


def _at_level(files: Sequence[FileSamples], level: int) -> list[str] | None:
    shallow = next((file for file in files if file.path.count("/") < level), None)
    if shallow and shallow.split in (None, "train"):
        raise OptionError(f"`folder_level={level}` is deeper than the folders of {shallow.path}.")
    return None if shallow else [file.path.split("/")[level - 1] for file in files]


def lone_folder(part: Sequence[FileSamples], whole: Sequence[FileSamples]) -> str:
    """The folder that a part lies in, or "". In a split, not one that holds the `whole` set."""
    if part[0].split is None:
        return "".join(part[0].folders[-1:])
    name = next((name for name in reversed(part[0].folders) if not split_of(name)), "")
    return "" if whole and all(name in file.folders for file in whole) else name


def has_class_folders(files: Sequence[FileSamples]) -> bool:
    """Large sets are cut into folders such as images_001 and part_2, which are none."""
    return len({_PIECE.sub("", "/".join(file.folders)) for file in files}) > 1


def shared_depth(files: Sequence[FileSamples]) -> int:
    """How many outer folders all the files have in common."""
    levels = zip(*{tuple(file.folders) for file in files}, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))


def _rival_level(folders: set[tuple[str, ...]], depth: int) -> int | None:
    """The next level at which all paths have folders that differ, unless they repeat the class."""
    for level in range(depth + 1, min(map(len, folders))):
        if len({parts[level] for parts in folders}) > 1:
            return None if all(one[level].startswith(one[depth]) for one in folders) else level
    return None
