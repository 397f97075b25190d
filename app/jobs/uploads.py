"""The jobs that bring samples: training afresh, and adding."""

from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from tensormachines.app import networks
from tensormachines.app.jobs.draft import Draft
from tensormachines.app.jobs.job import ALREADY_HELD, READ_END, JobControl
from tensormachines.app.jobs.labels import labels_for
from tensormachines.app.readers import Dataset, ReadFields, ReadOptions, Upload, read_training
from tensormachines.app.store.identity import digest_of, in_grown_files, is_known_by_place, matches
from tensormachines.app.store.listing import Entry, key_of
from tensormachines.app.store.originals import Keeper
from tensormachines.app.store.sample_set import upload_digests
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.samples import Label, Samples, label_key

_NAMED_IN_A_NOTE = 5


def train_afresh(draft: Draft, control: JobControl) -> None:
    start_from(draft, _read(draft, control))


def start_from(draft: Draft, upload: Dataset) -> None:
    """Make these the model's only samples. Those that its packs hold are not stored again."""
    draft.upload, draft.columns = upload, upload.columns
    entries = _entries(upload, upload.labels)
    digests = upload_digests(upload.samples, upload.sources)

    def reusable() -> list[int | None]:
        stored = draft.samples.digests_like(upload.samples, draft.categories)
        return matches(digests, entries, stored, {})

    if any(ids := reusable()) and draft.samples.drop_damaged(filter(None, ids)):
        ids = reusable()
    draft.take_in(upload.samples, entries, digests, ids)
    draft.counts["added"] = len(entries)
    _note_contradictions(draft, digests, entries)


def add_samples(draft: Draft, control: JobControl) -> None:
    assert draft.base and draft.input_spec
    if draft.task.request.fields.get("crop") == ("none" if draft.base.model.finder else "face"):
        raise OptionError("`crop` must stay as the model was trained: leave it out.", "crop")
    upload = draft.upload = _read(draft, control)
    samples = draft.input_spec.conform(upload.samples)
    entries = _entries(upload, labels_for(draft, upload.labels, len(samples)))
    digests = _digests(draft, samples, upload.sources)
    ids = _unless_damaged(draft, _held_as(draft, samples, digests, entries), entries)
    known = [place for place, sample in enumerate(ids) if sample in draft.held]
    changes = [_meet_again(draft, ids[place] or 0, entries, place) for place in known]
    draft.counts["added"] = len(ids) - len(known)
    draft.take_in(samples, entries, digests, ids)
    if relabelled := list(filter(None, changes)):
        draft.notes.append(f"Already held, and now relabelled: {_some(relabelled)}.")
    if count := draft.counts["already_held"]:
        draft.notes.append(ALREADY_HELD.format(count))
    _note_contradictions(draft, digests, entries)


def _digests(draft: Draft, samples: Samples, sources: list[str]) -> list[bytes]:
    digests = upload_digests(samples, sources)
    if not is_known_by_place(samples):
        return digests
    values = np.asarray(samples.values)
    held = draft.samples.rows(draft.held, values.shape[1:], draft.categories)
    earlier = in_grown_files(values, sources, *held)
    return [earlier.get(place, digest) for place, digest in enumerate(digests)]


def _meet_again(draft: Draft, sample: int, entries: list[Entry], place: int) -> str | None:
    """For a sample that is sent again. Returns how its label changes, if it does."""
    held, sent = draft.held[sample], entries[place]
    group = held.group if sent.group is None else sent.group
    entries[place] = held._replace(label=sent.label, group=group)
    if key_of(held.label) != key_of(sent.label):
        draft.counts["relabelled"] += 1
        return f"{sent.source} from {held.label!r} to {sent.label!r}"
    draft.counts["already_held" if sample in draft.in_use or held.no_face else "brought_back"] += 1
    return None


def check_faces_found(draft: Draft, model: Model) -> None:
    """An addition that brings no face at all is refused, though the model knows its class."""
    ids = list(draft.in_use)
    if {ids[index] for index in model.left_out}.issuperset(draft.uploaded):
        raise DataError(
            f"No face was found in {draft.held[draft.uploaded[0]].source} or any other picture of "
            "the upload: send clearer pictures."
        )


def _held_as(
    draft: Draft, samples: Samples, digests: list[bytes], entries: list[Entry]
) -> list[int | None]:
    assert draft.base
    stored = draft.samples.digests_like(samples, draft.categories)
    ids = matches(digests, entries, stored, draft.held)
    if samples.pictures and (reduced := draft.samples.without_originals() & draft.held.keys()):
        old = {one: digest for one, digest in draft.samples.digests().items() if one in reduced}
        as_reduced = _digests_of_format_1(draft.base.model, samples)
        found = matches(as_reduced, entries, old, draft.held)
        ids = [first or second for first, second in zip(ids, found, strict=True)]
    return ids


def _unless_damaged(draft: Draft, ids: list[int | None], entries: list[Entry]) -> list[int | None]:
    """A sample that is sent again takes the place of its damaged copy."""
    damaged = draft.samples.unreadable(list(filter(None, ids)))
    for place, sample in enumerate(ids):
        if sample in damaged and (held := draft.held.pop(sample, None)):
            draft.in_use.pop(sample, None)
            if entries[place].group is None:
                entries[place] = entries[place]._replace(group=held.group)
    return [None if sample in damaged else sample for sample in ids]


def _digests_of_format_1(model: Model, samples: Samples) -> list[bytes]:
    """Of what format 1 would have kept: the reduced picture, or its largest face."""
    if model.finder is None:
        return list(map(digest_of, samples.values))
    photos = samples.in_detail() or []
    found = [model.finder.faces(photo, networks.run, largest_only=True) for photo in photos]
    return [digest_of(faces[0].cut.picture()) if faces else b"" for faces in found]


def _entries(upload: Dataset, labels: list[Label] | list[Label | None] | None) -> list[Entry]:
    nothing = [None] * len(upload.samples)
    return list(map(Entry, labels or nothing, upload.groups or nothing, upload.sources))


def _note_contradictions(draft: Draft, digests: list[bytes], entries: list[Entry]) -> None:
    if len(set(digests)) == len(digests):
        return
    alike: dict[bytes, dict[str | None, str]] = defaultdict(dict)
    for digest, entry in zip(digests, entries, strict=True):
        alike[digest].setdefault(key_of(entry.label), f"{entry.source} ({entry.label!r})")
    if found := [" and ".join(copies.values()) for copies in alike.values() if len(copies) > 1]:
        draft.notes.append(
            f"The same sample came under different labels, and every copy was kept: {_some(found)}."
        )


def _some(phrases: list[str]) -> str:
    more = len(phrases) - _NAMED_IN_A_NOTE
    return "; ".join(phrases[:_NAMED_IN_A_NOTE]) + (f"; and {more} more" if more > 0 else "")


def _read(draft: Draft, control: JobControl) -> Dataset:
    task, base = draft.task, draft.base
    uploads = [Upload(name, task.folder / file, how) for name, file, how in task.request.uploads]
    needs_pictures = "face" in (draft.crop, draft.options.get("features"))
    if base:
        needs_pictures = base.model.takes_pictures and base.model.preprocessor.needs_pictures
    reading = ReadOptions(
        fields=ReadFields(**task.request.fields),
        model=base.model_input() if base else None,
        prepare=Keeper(draft.spool, draft.side, needs_pictures),
        shape=Options(**draft.options).shape,
        memory=task.memory,
        threads=control.threads(),
        gains_categories=bool(base and len(base.model.sample_shape) == 1),
    )
    upload = read_training(
        uploads,
        reading,
        task.limits,
        lambda share, stage: control.progress(share * READ_END, stage),
    )
    draft.named.update(map(label_key, (upload.test and upload.test.labels) or ()))
    if upload.labels_from == "folders":
        folders = {PurePosixPath(one["source"]).parent.name for one in upload.skipped}
        draft.named.update(map(label_key, folders - {""}))
    return upload
