"""Making sure that no label and no class of an upload is lost in silence."""

import re
from pathlib import PurePosixPath

from tensormachines.app.readers.contents import Contents, TableFile
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.name_encodings import encoding_question, is_garbled
from tensormachines.app.readers.formats.registry import is_system_file, stem
from tensormachines.app.readers.labels.file_names import FileNames
from tensormachines.app.readers.labels.files import read_label_file
from tensormachines.app.readers.labels.folders import shared_depth
from tensormachines.app.readers.labels.names import name_labels
from tensormachines.app.readers.labels.words import names_labels
from tensormachines.app.readers.results import LabelSource
from tensormachines.core.errors import DataError
from tensormachines.core.samples import label_key

_ABOUT_LABELS = re.compile(r"(?<!un)label|annotation|classes|ground_?truth", re.I)
_NAMES_PICTURES = re.compile(rb"\w\.(jpe?g|png|bmp|tiff?|webp|pgm)\b", re.I)


def check_nothing_is_lost(contents: Contents, source: LabelSource) -> None:
    model, fields = contents.options.model, contents.options.fields
    classes = {label_key(label) for file in contents.samples for label in set(file.labels or ())}
    if source in ("folders", "names"):
        _check_encoding(contents, classes)
    if source in ("folders", "names", "none") and fields.labels_from != "none":
        _check_unread(contents, source, classes)
    if source == "names" and not fields.labels_from:
        _check_boxes(contents)
    known = map(label_key, model.classes if model else ())
    if (
        not fields.labels_from
        and source in ("folders", "none")
        and len(classes) < 2
        and classes.isdisjoint(known)
    ):
        _check_unused(contents)
        if source == "none":
            _check_left_out(contents)
        if source == "none" and model is None:
            contents.notes.append(
                "No labels were found, so all samples count as normal. For classes, give class "
                "folders, `labels`, `label_column` or `labels_from=names`."
            )


def _check_encoding(contents: Contents, classes: set[str]) -> None:
    names = contents.legacy_names
    for file in contents.samples:
        label = str(file.labels[0]) if file.labels else ""
        if file.path in names and not label.isascii():
            if is_garbled(label):
                raise encoding_question(str(file.archive), names[file.path])
            note = "Names in the zip were read as code page 437; `encoding` gives another."
            contents.notes += [note] if note not in contents.notes else []


def _check_unread(contents: Contents, source: LabelSource, classes: set[str]) -> None:
    """Is there a class of which no file could be read?"""
    paths, unread = [file.path for file in contents.samples], list(contents.unread)
    find = _unread_names if source == "names" else _unread_folders
    reasons = {one["source"]: one["reason"].removesuffix(".") for one in contents.skipped}
    for label, path in find(paths, unread, classes).items() if unread else ():
        fact = f"No file of the class {label} could be read ({path}: {reasons[path]})"
        # A folder of unknown files may well be no class, if the others make a classifier.
        if (contents.unread[path] or len(classes) < 2) and not contents.options.fields.skip_damaged:
            message = f"{fact}: mend them, or give `skip_damaged=true` to do without it."
            raise DataError(message, field="skip_damaged", choices=[True])
        contents.notes.append(f"{fact}, so it was left out.")


def _unread_names(paths: list[str], unread: list[str], classes: set[str]) -> dict[str, str]:
    """A file for each class that only unread files are named after."""
    labels = name_labels(paths + unread)[0][len(paths) :]
    pairs = zip(labels, unread, strict=True)
    return {label: path for label, path in pairs if label not in classes and label != stem(path)}


def _unread_folders(paths: list[str], unread: list[str], classes: set[str]) -> dict[str, str]:
    """A file for each folder without samples beside the class folders, or beside the only one."""
    folders = {folder for path in set(map(PurePosixPath, paths)) for folder in path.parents}
    classes = classes or {PurePosixPath(paths[0]).parent.name}
    homes = {folder.parent for folder in folders if folder.name and folder.name in classes}
    return {
        folder.name: path
        for path in unread
        for folder in PurePosixPath(path).parents
        if folder.parent in homes and folder not in folders and folder.name not in classes
    }


def _check_left_out(contents: Contents) -> None:
    """Folders called train, test and something else may all be classes."""
    kept = {file.path for file in contents.samples}
    files = [FileSamples(file.path, []) for file in contents.in_order if len(file)]
    if stray := next((file.path for file in files if file.path not in kept), None):
        level = shared_depth(files) + 1
        raise DataError(
            f"{stray} lies outside train and test: move it into one of them, or give "
            f"`folder_level={level}` if those folders are classes.",
            field="folder_level",
            choices=[level],
        )


def _check_boxes(contents: Contents) -> None:
    """The names of a detection set's pictures are those of its raw photos, not its classes."""
    stems = {stem(file.path) for file in contents.samples}
    for table in contents.tables:
        if "labels" in table.path.split("/") and stem(table.path) in stems:
            raise DataError(
                f"{table.path} looks like YOLO's boxes, which are not read: give "
                "`labels_from=names` if the names of the pictures are their classes, or "
                "`labels_from=none` to learn all as normal.",
                field="labels_from",
                choices=["names", "none"],
            )


def _check_unused(contents: Contents) -> None:
    """Is there a file that looks like labels: by its name, by its text, or as one a picture?"""
    stems = {stem(file.path) for file in contents.samples}
    others = [one["source"] for one in contents.skipped] + [one.path for one in contents.tables]
    suspects = [path for path in others if _may_hold_labels(contents, path, stems)]
    for table in contents.tables:
        if _NAMES_PICTURES.search(table.content) and not suspects:
            _raise_if_unreadable(contents, table)
            suspects.append(table.path)
    if suspects:
        raise DataError(
            f"{suspects[0]} looks like labels, but not like one for each file. The boxes and "
            "outlines of YOLO, COCO and Pascal VOC are for detection, and are not read: send class "
            "folders or a table of file names and labels, or give `labels_from=none` to learn all "
            "as normal.",
            field="labels_from",
            choices=["none"],
        )


def _raise_if_unreadable(contents: Contents, table: TableFile) -> None:
    """That is the better reason, unless it is sound JSON that is just no table, as COCO's."""
    names = FileNames([file.path for file in contents.samples])
    try:
        read_label_file(table, names, contents, declared=False)
    except DataError as error:
        if table.kind != "json" or "not valid JSON" in str(error):
            raise


def _may_hold_labels(contents: Contents, path: str, stems: set[str]) -> bool:
    file = PurePosixPath(path)
    if is_system_file(path) or not file.suffix:
        return False
    if path in contents.unread:
        return names_labels(file.stem)
    return file.stem in stems or bool(_ABOUT_LABELS.search(f"{file.parent.name}/{file.name}"))
