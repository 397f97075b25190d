"""Choosing between the folders and the names of files as their labels."""

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.folders import folder_labels
from tensormachines.app.readers.labels.names import name_labels
from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.labels.words import NORMAL_NAMES, split_of
from tensormachines.app.readers.results import LabelSource
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import label_key


def label_by_paths(contents: Contents) -> LabelSource:
    """Each part of a split is read by itself, since a test part may have other labels or none."""
    fields, model = contents.options.fields, contents.options.model
    parts = [
        [one for one in contents.samples if one.split == s] for s in (None, "train", "val", "test")
    ]
    parts = list(filter(None, parts))
    by_folders = [
        None if fields.labels_from == "names" else folder_labels(p, fields) for p in parts
    ]
    known = {label for labels in by_folders for label in labels or ()}
    known.update(map(label_key, model.classes if model else ()))
    sources: list[LabelSource] = []
    trained: set[str] = set()
    for part, found in zip(parts, by_folders, strict=True):
        source: LabelSource
        source, labels = (
            ("folders", found) if found else _in_one_folder(contents, part, known | trained)
        )
        if not labels or (len(trained) > 1 and trained.isdisjoint(labels)):
            continue
        for file, label in zip(part, labels, strict=True):
            file.labels = [text_label(label)] * len(file)
        if not sources:
            contents.notes.append(
                f"Labels were taken from the {source}: {part[0].path} is {labels[0]}."
            )
        sources.append(source)
        trained = set(labels) if part is parts[0] else trained
    if not sources and fields.labels_from:
        raise OptionError(
            f"`labels_from=folders` needs class folders, and {parts[0][0].path} has none."
        )
    return sources[0] if sources else "none"


def _in_one_folder(
    contents: Contents, part: list[FileSamples], known: set[str]
) -> tuple[LabelSource, list[str]]:
    """known: the classes of the model, and of the other parts."""
    wanted, model, split = (
        contents.options.fields.labels_from,
        contents.options.model,
        part[0].split,
    )
    folder = next(
        (name for name in reversed(part[0].folders) if not (split and split_of(name))), None
    )
    if split and not model and all(folder in file.folders for file in contents.samples):
        folder = None  # it holds the whole set
    is_class = (
        folder in known or wanted == "folders" or (split and str(folder).lower() in NORMAL_NAMES)
    )
    one_each = all(file.single or file.archive or isinstance(file.values, list) for file in part)
    if wanted == "names" or (one_each and not is_class):
        labels, likely, sure = name_labels([file.path for file in part])
        if wanted or (known.issuperset(labels) or (sure and not known.isdisjoint(labels))):
            return "names", labels
        if not (split and known) and likely and (len(set(labels)) > 1 or (model and not folder)):
            if sure and str(folder).lower() not in NORMAL_NAMES:
                return "names", labels
            if not (model and folder):
                raise _names_question(labels)
    archives = [stem(file.archive or "").removesuffix("-samples") for file in part]
    if all(archives) and len(set(archives)) > 1 and not (folder or split):
        return "folders", archives
    if folder and (model or split or wanted):
        return "folders", [file.folders[-1] if not split else folder for file in part]
    return "none", []


def _names_question(labels: list[str]) -> DataError:
    shown = ", ".join(sorted(set(labels))[:8])
    return DataError(
        f"The names of the files could be classes ({shown}), or say how they were taken: give "
        "`labels_from=names` to learn them, or `labels_from=none` to learn all as normal.",
        field="labels_from",
        choices=["names", "none"],
    )
