"""The labels that samples get when they join a model, above all a model of one class."""

from collections import Counter
from pathlib import PurePosixPath
from typing import get_args

from tensormachines.app.jobs.draft import Draft
from tensormachines.app.jobs.job import AddAs
from tensormachines.app.store.listing import classes_of
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.metrics import show_labels
from tensormachines.core.samples import Label, label_key

_UNNAMED = "normal"


def labels_for(draft: Draft, given: list[Label] | None, count: int) -> list[Label | None]:
    """For samples that are added or relabelled. A known class keeps the type of its label."""
    assert draft.base
    model, add_as, known = draft.base.model, draft.task.request.add_as, classes_of(draft.before)
    if model.classes and add_as == "normal":
        raise OptionError("`add_as=normal` is for one-class models: leave it out.", "add_as")
    normal = model.normal if known else None
    if given is None:
        if len(known) > 1 and add_as != "normal":
            message = "The new samples have no labels: say what they are with `labels`."
            raise DataError(message, "labels")
        return [normal] * count
    held = classes_of(draft.held)
    keys = list(map(label_key, given))
    labels: list[Label | None] = [held.get(key, one) for key, one in zip(keys, given, strict=True)]
    if model.classes:
        return labels
    distinct = dict.fromkeys(keys)
    ordinary = set() if known else _names_of_unlabelled(draft, set(distinct))
    new = [key for key in distinct if key not in known and key not in ordinary]
    if new and (add_as or _unasked(draft, new)) == "normal":
        ordinary.update(new)
    return [normal if key in ordinary else one for key, one in zip(keys, labels, strict=True)]


def _names_of_unlabelled(draft: Draft, keys: set[str]) -> set[str]:
    """Those that the samples in use go by: as the option `normal`, a folder or a file's name."""
    paths = [PurePosixPath(entry.source) for entry in draft.before.values()]
    names = {path.parent.name for path in paths} | {label_key(_normal_name(draft))}
    if draft.upload and draft.upload.labels_from == "names":
        names.update(key for key in keys if any(path.name.startswith(key) for path in paths))
    return keys & names


def _unasked(draft: Draft, new: list[str]) -> AddAs:
    assert draft.base
    has_name = bool(classes_of(draft.before)) or _normal_name(draft) != _UNNAMED
    is_of_a_person = has_name and draft.base.model.of_people
    if (is_of_a_person or draft.base.had_classes) and "normal" not in draft.options:
        return "class"
    raise OptionError(
        f"The model has one class, and does not know {show_labels(new)}: give `add_as=normal` if "
        "these are more normal samples, or `add_as=class` if they are a second class.",
        "add_as",
        get_args(AddAs),
    )


def _normal_name(draft: Draft) -> Label:
    """For samples that came without a label: the option `normal`, or else their folder."""
    if "normal" in draft.options:
        normal: Label = draft.options["normal"]
        return normal
    unlabelled = (entry for entry in draft.held.values() if entry.label is None)
    folders = Counter(entry.source.rpartition("/")[0].rpartition("/")[2] for entry in unlabelled)
    return next((folder for folder, _ in folders.most_common(1) if folder), _UNNAMED)


def name_the_unlabelled(draft: Draft) -> None:
    """Once any sample in use has a label, all need one."""
    unlabelled = [sample for sample, entry in draft.held.items() if entry.label is None]
    if any(sample in draft.in_use for sample in unlabelled) and classes_of(draft.listing()):
        name = _normal_name(draft)
        for sample in unlabelled:
            draft.relabel(sample, name)
        draft.notes.append(f"The samples that had no label are now the class {name!r}.")
