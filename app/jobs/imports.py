"""The job that makes a version of an exported model. Nothing is trained."""

from contextlib import suppress
from dataclasses import replace

from tensormachines.app.errors import DamagedError
from tensormachines.app.exports.archive import Archive, open_archive
from tensormachines.app.exports.layout import SampleForm
from tensormachines.app.exports.reading import read_model
from tensormachines.app.exports.samples import (
    CompressedPicture,
    SampleFile,
    list_samples,
    read_compressed,
    read_samples,
)
from tensormachines.app.jobs.draft import Draft
from tensormachines.app.jobs.job import READ_END, TRAIN_END, JobControl
from tensormachines.app.readers import Upload, deadline
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.store import StoredModel, read_model_file
from tensormachines.app.store.categories import categories_of
from tensormachines.app.store.changes import Change
from tensormachines.app.store.identity import matches
from tensormachines.app.store.originals import Keeper, KeptOriginal
from tensormachines.app.store.packs import Pack, PackRow
from tensormachines.core.model.model import Model
from tensormachines.core.samples import Array

_PACK_BYTES = 32 * 2**20  # gathered before they are written
_WORKING_BYTES = 4 * _PACK_BYTES


def import_model(draft: Draft, control: JobControl) -> Change:
    task = draft.task
    ((name, file, _),) = task.request.uploads
    path, allowance = task.folder / file, Allowance(task.limits, task.memory)
    with deadline.reading([Upload(name, path)]), open_archive(name, path, allowance) as archive:
        stored, threshold, count = read_model(archive, task.memory)
        draft.options, draft.columns, draft.crop = stored.options, stored.columns, stored.crop
        draft.had_classes = stored.had_classes
        _keep_earlier_samples(draft, stored)
        files = [] if count is None else list_samples(archive, count)
        control.hold(min(task.memory, 2 * allowance.kept + _WORKING_BYTES * bool(files)))
        ids = _take_in(draft, files)
        with deadline.paused():
            packs = _write_packs(draft, archive, files, ids, stored.model, control)
    control.progress(TRAIN_END, "storing")
    change = draft.change(_renumbered(stored, draft, ids))
    assert change.version
    return replace(change, version=replace(change.version, threshold=threshold), packs=packs)


def _keep_earlier_samples(draft: Draft, new: StoredModel) -> None:
    """They stay listed, not in use, if they are of the kind that the new version takes."""
    holdings = draft.task.holdings
    with suppress(DamagedError):
        old = holdings.model_file and read_model_file(holdings.model_file, holdings.checksum)
        if old and _sample_kind(old) == _sample_kind(new):
            draft.held = holdings.listings()[1]


def _sample_kind(stored: StoredModel) -> object:
    model, columns = stored.model, stored.columns
    if columns and (categories := categories_of(columns)):  # a table may gain categories
        return columns["names"], [own if isinstance(own, int) else None for own in categories]
    return model.takes_pictures or (model.sample_shape, columns and columns["names"])


def _take_in(draft: Draft, files: list[SampleFile]) -> dict[int, int]:
    """List the samples. Returns the id that each has here, by the one that it came with.

    One that the store holds keeps its id, so that erasing it reaches the earlier versions.
    """
    samples = [sample for file in files for sample in file.samples]
    digests, entries = [one.digest for one in samples], [one.entry for one in samples]
    held = matches(digests, entries, draft.samples.digests_like(None, draft.categories), draft.held)
    if draft.samples.drop_damaged(filter(None, held)):
        held = matches(
            digests, entries, draft.samples.digests_like(None, draft.categories), draft.held
        )
    ids = {one.id: own for one, own in zip(samples, held, strict=True) if own}
    new = sorted(one.id for one in samples if one.id not in ids)
    ids |= {sample: draft.task.holdings.next_id + place for place, sample in enumerate(new)}
    for sample in sorted(samples, key=lambda one: one.id):
        draft.held[ids[sample.id]] = sample.entry
        if sample.in_use:
            draft.in_use[ids[sample.id]] = None
    draft.counts.update(added=len(new), already_held=len(samples) - len(new))
    return ids


def _write_packs(
    draft: Draft,
    archive: Archive,
    files: list[SampleFile],
    ids: dict[int, int],
    model: Model,
    control: JobControl,
) -> list[PackRow]:
    """Pictures of different sizes come in many small files, and are gathered into larger packs."""
    rows: list[PackRow] = []
    pending: list[Pack] = []
    size = 0
    for at, file in enumerate(files):
        control.progress(READ_END + (TRAIN_END - READ_END) * at / len(files), "storing samples")
        if file.form == "compressed pictures":
            pictures = read_compressed(archive, file, model, control.threads())
            pack = _pack_of_compressed(draft, file, pictures, ids)
            size += sum(len(one.content) + one.reduced.nbytes for one in pictures)
        else:
            pack = _pack(draft, file, values := read_samples(archive, file, model), ids)
            size += values.nbytes
        pending.append(pack.only({one for one in pack.ids if one >= draft.task.holdings.next_id}))
        is_run = at + 1 < len(files) and _can_join(file.form, files[at + 1].form)
        if size > _PACK_BYTES or not is_run:
            rows += _joined(pending).write(draft.task.folder)
            pending, size = [], 0
    return rows


def _can_join(first: SampleForm, second: SampleForm) -> bool:
    return first == second != "arrays" or {first, second} == {"pictures", "compressed pictures"}


def _listed_pack(file: SampleFile, values: Array | list[Array], ids: dict[int, int]) -> Pack:
    return Pack(
        [ids[sample.id] for sample in file.samples],
        [sample.digest for sample in file.samples],
        [sample.entry.label for sample in file.samples],
        [sample.entry.source for sample in file.samples],
        values,
    )


def _pack_of_compressed(
    draft: Draft, file: SampleFile, pictures: list[CompressedPicture], ids: dict[int, int]
) -> Pack:
    pack = _listed_pack(file, [one.reduced for one in pictures], ids)
    for sample, one in zip(pack.ids, pictures, strict=True):
        pack.originals[sample] = one.size, one.content
    return replace(pack, side=draft.side)


def _pack(draft: Draft, file: SampleFile, values: Array, ids: dict[int, int]) -> Pack:
    pack = _listed_pack(file, values, ids)
    if file.form == "arrays":
        return replace(pack, categories=draft.categories)
    if file.form != "pictures":
        return replace(pack, values=list(values), side=draft.side, are_faces=file.form == "faces")
    keep, reduced = Keeper(draft.spool, draft.side), []
    for sample, levels in zip(pack.ids, values, strict=True):
        prepared = keep(levels, levels.shape[:2])
        (original,) = prepared.originals
        assert isinstance(original, KeptOriginal)
        reduced += prepared.reduced
        pack.originals[sample] = (original.size, original.blob)
    return replace(pack, values=reduced, side=draft.side)


def _joined(packs: list[Pack]) -> Pack:
    if len(packs) == 1:
        return packs[0]
    return replace(
        packs[0],
        ids=[one for pack in packs for one in pack.ids],
        digests=[one for pack in packs for one in pack.digests],
        labels=[one for pack in packs for one in pack.labels],
        sources=[one for pack in packs for one in pack.sources],
        values=[one for pack in packs for one in pack.read_values()],
        originals={sample: one for pack in packs for sample, one in pack.originals.items()},
    )


def _renumbered(stored: StoredModel, draft: Draft, ids: dict[int, int]) -> Model:
    """With its suspects at their places among the samples in use."""
    places = {sample: place for place, sample in enumerate(draft.in_use)}
    report = stored.report
    found = [(one, places.get(ids.get(one.get("id"), 0))) for one in report["suspects"]]
    suspects = [one | {"index": place} for one, place in found if place is not None]
    draft.notes += report["notes"]  # They may name people, so they stay where erasing reaches.
    return replace(stored.model, report=report | {"suspects": suspects}, left_out=[])
