"""The jobs that change what a model already holds."""

from pathlib import PurePosixPath

from tensormachines.app.jobs.draft import Draft
from tensormachines.app.jobs.job import JobControl
from tensormachines.app.jobs.labels import labels_for
from tensormachines.app.readers.tables.encoding import category_key
from tensormachines.app.store.categories import texts_of
from tensormachines.app.store.changes import Erasure
from tensormachines.app.store.listing import Entry, Listing, classes_of, ids_of_class, key_of
from tensormachines.app.store.thresholds import RATES
from tensormachines.core.options import ONE_CLASS_ALGORITHMS
from tensormachines.core.samples import label_key


def edit_samples(draft: Draft, control: JobControl) -> None:
    request = draft.task.request
    ids = list(dict.fromkeys(request.ids))
    if request.new_label is not None:
        [label] = labels_for(draft, [request.new_label], 1)
        draft.counts["relabelled"] = sum(draft.relabel(sample, label) for sample in ids)
    if request.in_use is not None:
        moving = [sample for sample in ids if (sample in draft.in_use) != request.in_use]
        draft.counts["brought_back" if request.in_use else "set_aside"] = len(moving)
        draft.use(draft.in_use.keys() ^ moving)
        _regain_categories(draft)
        # From now on it is the user's choice, whatever a finder has said.
        draft.held |= {sample: draft.held[sample]._replace(no_face=False) for sample in ids}


def rename_class(draft: Draft, control: JobControl) -> None:
    """Onto a class that exists, it merges them."""
    old, new = draft.task.request.label, draft.task.request.new_label
    assert new is not None
    label = classes_of(draft.held).get(label_key(new), new)
    ids = ids_of_class(draft.held, old)
    draft.counts["relabelled"] = sum(draft.relabel(sample, label) for sample in ids)
    if key_of(draft.options.get("normal")) == old:
        draft.options["normal"] = label


def erase_samples(draft: Draft, control: JobControl) -> None:
    _erase(draft, list(dict.fromkeys(draft.task.request.ids)), None)


def remove_class(draft: Draft, control: JobControl) -> None:
    label = draft.task.request.label
    _erase(draft, ids_of_class(draft.held, label), label)


def _erase(draft: Draft, ids: list[int], label: str | None) -> None:
    """Versions from before the model was trained afresh may hold them under other ids.

    There a picture may be smaller, or a row part of a shorter table, so its source counts too.
    """
    stored, arrivals = draft.samples.digests(), draft.samples.arrivals()
    digests = {stored[sample] for sample in ids if sample in stored}
    came = {arrivals[sample] for sample in ids if sample in arrivals}
    came |= {Entry(draft.held[sample].label, None, draft.held[sample].source) for sample in ids}
    copies = {one for one, digest in stored.items() if digest in digests or arrivals[one] in came}
    if label is not None:  # a lone folder gives its samples no label
        unlabelled = (one for one, entry in arrivals.items() if entry.label is None)
        copies.update(one for one in unlabelled if _folder_key(arrivals[one].source) == label)
    erased = [*ids, *copies - draft.held.keys()]
    draft.counts["erased"] = len(ids)
    for sample in ids:
        del draft.held[sample]
        draft.in_use.pop(sample, None)
    if draft.samples.unreadable(ids):  # their file will go whole
        draft.leave_out_damaged()
    former = [one for one in _former_labels(draft, came, arrivals) if one != label]
    is_in_every_version = _forget_categories(draft, set(ids))
    draft.erasure = Erasure(erased, sorted(digests), label, is_in_every_version, former)


def _folder_key(source: str) -> str:
    return label_key(PurePosixPath(source).parent.name)


def _former_labels(draft: Draft, erased: set[Entry], arrivals: Listing) -> list[str]:
    """Those that erased samples came under, unless a sample that stays has or had one too."""
    staying = [*draft.held.values(), *(arrivals[one] for one in draft.held if one in arrivals)]
    taken = {*(entry.label for entry in staying), draft.options.get("normal"), None}
    keys = {key_of(entry.label) for entry in erased} - set(map(key_of, taken))
    return sorted(filter(None, keys))


def _forget_categories(draft: Draft, ids: set[int]) -> bool:
    """Rid the table's layout of texts that only erased rows had. Says if there were any."""
    if not (draft.columns and draft.in_use and (categories := draft.categories)):
        return False
    kept = draft.samples.categories_met(draft.held, categories)
    has_changed = any(text for _, text in draft.samples.categories_met(ids, categories) - kept)
    for at, encoding in enumerate(draft.columns["encodings"]):
        for code, text in enumerate(encoding.get("categories", ())):
            if (at, text) not in kept and text not in ("", blank := f"(erased {code})"):
                encoding["categories"][code], has_changed = blank, True
    return has_changed


def _regain_categories(draft: Draft) -> None:
    """Rows that a rollback left out may have categories that the served version lacks."""
    assert draft.base
    categories = draft.categories
    if draft.columns and categories and len(draft.base.model.sample_shape) == 1:
        met = draft.samples.categories_met(draft.in_use, categories)
        for at, text in sorted(met - texts_of(categories)):
            known = draft.columns["encodings"][at]["categories"]
            if category_key(text) not in map(category_key, known):
                known.append(text)


def retrain(draft: Draft, control: JobControl) -> None:
    """Of the earlier options, only those stay that say what the samples are or what is wanted."""
    given, kept = draft.task.request.options, ["normal", *RATES]
    if (spec := draft.input_spec) and not spec.from_pictures and len(spec.given_shape) == 1:
        kept.append("shape")  # it says how rows are folded
    if given.get("algorithm", "auto") not in ("auto", *ONE_CLASS_ALGORITHMS):
        kept.remove("normal")
    if given.keys() & RATES:
        kept = [name for name in kept if name not in RATES]
    draft.options = {name: draft.options[name] for name in kept if name in draft.options} | given
    draft.crop = draft.task.request.fields.get("crop", draft.crop)
    # Another finder, or none, may have a use for pictures in which no face was found.
    labels = {entry.label for entry in draft.before.values()}
    faceless = {one for one, entry in draft.held.items() if entry.no_face and entry.label in labels}
    draft.use(draft.in_use.keys() | faceless)
