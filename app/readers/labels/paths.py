"""Choosing between the folders and the names of files as their labels."""

import re

from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.choosing import Evidence, choose
from tensormachines.app.readers.labels.folders import folder_labels, lone_folder
from tensormachines.app.readers.labels.names import name_labels
from tensormachines.app.readers.labels.splits import parts_of
from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.labels.words import NORMAL_NAMES
from tensormachines.app.readers.results import LabelSource
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import label_key

_TEACHABLE_MACHINE = re.compile(r"-samples( ?\(\d+\))?$")


def label_by_paths(contents: Contents) -> LabelSource:
    """Each part of a split is read by itself, since a test part may have other labels or none."""
    model, (first, *others) = contents.options.model, parts_of(contents.samples)
    known = set(map(label_key, model.classes if model else ()))
    source, trained = _read(contents, first, known)
    _set(contents, first, source, trained)
    for part in others:
        own_source, labels = _read(contents, part, known.union(trained))
        if len(set(trained)) < 2 or not set(trained).isdisjoint(labels):
            _set(contents, part, own_source, _with_normal_as(trained, labels))
            source = own_source if source == "none" else source
    if source == "none" and contents.options.fields.labels_from:
        raise OptionError(
            f"`labels_from=folders` needs class folders, and {first[0].path} has none."
        )
    return source


def _set(contents: Contents, part: list[FileSamples], source: str, labels: list[str]) -> None:
    if labels and not any(file.labels for file in contents.samples):
        contents.notes.append(
            f"Labels were taken from the {source}: {part[0].path} is {labels[0]}."
        )
    for file, label in zip(part, labels, strict=False):
        file.labels = [text_label(label)] * len(file)


def _with_normal_as(trained: list[str], labels: list[str]) -> list[str]:
    """Beside one folder to train on, whatever it is called, test/ok is no defect."""
    if len(set(trained)) != 1 or trained[0] in labels:
        return labels
    return [trained[0] if label.lower() in NORMAL_NAMES else label for label in labels]


def _read(
    contents: Contents, part: list[FileSamples], known: set[str]
) -> tuple[LabelSource, list[str]]:
    """known: the classes of the model, and of the training part."""
    fields, model = contents.options.fields, contents.options.model
    if fields.labels_from == "names":
        return "names", name_labels([file.path for file in part])[0]
    if labels := folder_labels(part, fields):
        return "folders", labels
    folder = lone_folder(part, () if model else contents.samples)
    if (
        not fields.labels_from
        and folder not in known
        and (labels := _by_names(contents, part, folder, known))
    ):
        return "names", labels
    if folder and (model or part[0].split or fields.labels_from):
        return "folders", [folder] * len(part)
    labels = _by_archives(part)
    return "folders" if labels else "none", labels


def _by_archives(part: list[FileSamples]) -> list[str]:
    names = [_TEACHABLE_MACHINE.sub("", stem(file.archive or "")) for file in part]
    several = all(names) and len(set(names)) > 1
    return names if several and not part[0].split and not any(f.folders for f in part) else []


def _by_names(
    contents: Contents, part: list[FileSamples], folder: str, known: set[str]
) -> list[str]:
    if not all(map(_is_named_by_its_class, part)):
        return []
    labels, evidence = name_labels([file.path for file in part])
    if known.issuperset(labels):
        return labels
    model, split = contents.options.model, part[0].split
    if len(set(labels)) == 1:
        return labels if evidence >= Evidence.SOUND and model and not folder else []
    if folder.lower() in NORMAL_NAMES:
        evidence = min(evidence, Evidence.POSSIBLE)
    needs_no_question = (folder and (model or split)) or split in ("val", "test")
    if evidence == Evidence.POSSIBLE and needs_no_question:
        return []
    question = _names_question(labels, is_split=bool(split))
    return labels if choose({"names": evidence}, lambda _: question) else []


def _is_named_by_its_class(file: FileSamples) -> bool:
    """Loose tables and stacks of arrays are not, nor is a row, as data.parquet[3]."""
    is_whole = file.single or file.archive or isinstance(file.values, list)
    return bool(is_whole) and not file.path.endswith("]")


def _names_question(labels: list[str], *, is_split: bool) -> DataError:
    other = "folders" if is_split else "none"  # which leaves a test part its class folders
    return DataError(
        f"The names of the files could be classes ({', '.join(sorted(set(labels))[:8])}), or say "
        f"how they were taken: give `labels_from=names` to learn them, or `labels_from={other}` to "
        "learn all as normal.",
        field="labels_from",
        choices=["names", other],
    )
