"""Making sure that no label and no class of an upload is lost in silence."""

import re

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.formats.name_encodings import encoding_question, is_garbled
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.names import name_labels
from tensormachines.app.readers.results import LabelSource
from tensormachines.core.errors import DataError
from tensormachines.core.samples import label_key

_ABOUT_LABELS = re.compile(r"label|annotation|classes|ground_?truth", re.I)
_NAMES_PICTURES = re.compile(rb"\w\.(jpe?g|png|bmp|tiff?|webp|pgm)\b", re.I)


def check_nothing_is_lost(contents: Contents, source: LabelSource) -> None:
    model, fields = contents.options.model, contents.options.fields
    classes = {label_key(label) for file in contents.samples for label in set(file.labels or ())}
    if source in ("folders", "names"):
        _check_encoding(contents, classes)
    if contents.unread and source in ("folders", "names", "none") and fields.labels_from != "none":
        _check_unread(contents, source, classes)
    if fields.labels_from is None and source in ("folders", "none") and len(classes) < 2:
        if classes.isdisjoint(map(label_key, model.classes if model else ())):
            _check_unused(contents)
        if source == "none":
            contents.notes.append(
                "No labels were found: class folders, `labels`, `label_column` or "
                "`labels_from=names` would give them."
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
    if source == "names":
        found = name_labels(paths + unread).labels[len(paths) :]
        lost = {one: path for one, path in zip(found, unread, strict=True) if one != stem(path)}
    else:
        folders = [path.split("/")[:-1] for path in paths]
        depths = {
            tuple(parts[:at])
            for parts in folders
            for at, name in enumerate(parts)
            if name in classes or (not classes and at == len(parts) - 1)
        }
        classes = classes or {name for parts in folders for name in parts}
        lost = {
            parts[at]: path
            for path, parts in ((path, path.split("/")[:-1]) for path in unread)
            for at in range(len(parts))
            if tuple(parts[:at]) in depths
        }
    for label, path in lost.items():
        if label in classes:
            continue
        reason = next(one["reason"] for one in contents.skipped if one["source"] == path)
        fact = f"No file of the class {label} could be read ({path}: {reason.removesuffix('.')})"
        serious = contents.unread[path] or source == "none" or len(classes) < 2
        if serious and not contents.options.fields.skip_damaged:
            message = f"{fact}: mend them, or give `skip_damaged=true` to do without it."
            raise DataError(message, field="skip_damaged", choices=[True])
        contents.notes.append(f"{fact}, so it was left out.")


def _check_unused(contents: Contents) -> None:
    """Is there a file that looks like labels?"""
    stems = {stem(file.path) for file in contents.samples}
    others = [one["source"] for one in contents.skipped if one["reason"] != "A system file."]
    others = [path for path in others if path not in contents.masks.paths] + [
        t.path for t in contents.tables
    ]
    suspects = [
        path
        for path in others
        if path.rpartition("/")[2].rpartition(".")[0] in stems and not contents.unread.get(path)
    ]
    suspects += [path for path in others if _ABOUT_LABELS.search("/".join(path.split("/")[-2:]))]
    suspects += [table.path for table in contents.tables if _NAMES_PICTURES.search(table.content)]
    if suspects:
        raise DataError(
            f"{suspects[0]} looks like labels, but not one label a file: the boxes and outlines of "
            "YOLO, COCO and Pascal VOC are for detection, and are not read. Send class folders or "
            "a table of file names and labels, or give `labels_from=none` to learn all as normal.",
            field="labels_from",
            choices=["none"],
        )
