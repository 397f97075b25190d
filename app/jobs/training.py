"""Training the next version of a draft. Options give way where a change requires it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tensormachines.app import networks
from tensormachines.app.errors import DamagedError
from tensormachines.app.jobs.draft import Draft
from tensormachines.app.jobs.job import READ_END, TRAIN_END, JobControl
from tensormachines.app.resources import size_text
from tensormachines.app.store.listing import classes_of
from tensormachines.app.store.thresholds import RATES
from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError, InputError, NetworkError, TooLargeError
from tensormachines.core.model.model import Model
from tensormachines.core.options import ONE_CLASS_ALGORITHMS, Options
from tensormachines.core.samples import LabelledSamples, label_key
from tensormachines.core.training.face_sets import Cropping, plan_faces
from tensormachines.core.training.memory import training_bytes
from tensormachines.core.training.people import people_bytes
from tensormachines.core.training.report import Provenance
from tensormachines.core.training.train import Previous, train

_GENERAL_OPTIONS = ("features", "shape", "seed", *RATES)
_BYTES_PER_SAMPLE = 600  # its id, digest and entry in a listing
_ONE_CLASS_LEFT = (
    "Only one class is left, so this version is a one-class model. The options that it was "
    "first trained with apply again once a second class is added."
)
_ERASED_OFFLINE = (
    "So that the erasure could go ahead, this version was trained without its network: expect "
    "more errors. {} Then retrain."
)
_SECOND_CLASS = "It now has several classes, so its one-class options no longer apply."


def train_version(draft: Draft, control: JobControl, started: float) -> Model:
    try:
        return _train_despite_damage(draft, control, started)
    except InputError as error:
        if draft.erasure is None:
            raise
        raise type(error)(
            f"Nothing was erased, as the rest cannot be trained. {error} To erase everything, use "
            f"DELETE /models/{draft.task.name}."
        ) from None


def _train_despite_damage(draft: Draft, control: JobControl, started: float) -> Model:
    """An erasure does not wait for a backup: it does without what cannot be read."""
    options, notes = draft.options, [*draft.notes]
    try:
        return _train_even_offline(draft, _samples_in_use(draft, control), control, started)
    except DamagedError:
        draft.options, draft.notes = options, notes
        if not (draft.erasure and draft.leave_out_damaged()):
            raise
    return _train_even_offline(draft, _samples_in_use(draft, control), control, started)


def _samples_in_use(draft: Draft, control: JobControl) -> LabelledSamples:
    if not draft.in_use:
        raise DataError(" ".join([*draft.notes, "No sample would be left in use."]))
    spec, upload = draft.input_spec, draft.upload
    if not draft.is_fresh:
        control.hold(min(2 * draft.samples.stored_bytes(), draft.task.memory))
        samples = draft.samples.samples(list(draft.in_use), draft.side, spec, draft.categories)
        order = spec.order if spec and not samples.pictures else None
    else:
        assert upload
        samples, order = upload.samples, upload.samples.order
        if samples.pictures:  # from the packs, which may hold their features
            samples = draft.samples.samples(list(draft.in_use), draft.side)
    labels, groups, sources, _ = map(list, zip(*draft.listing().values(), strict=True))
    # Where only some came with groups, every other sample is a group of its own.
    grouped = [f"\0{at}" if group is None else group for at, group in enumerate(groups)]
    return LabelledSamples(
        replace(samples, order=order),
        None if labels[0] is None else labels,
        grouped if any(group is not None for group in groups) else None,
        sources,
    )


def _train_even_offline(
    draft: Draft, whole: LabelledSamples, control: JobControl, started: float
) -> Model:
    """An erasure does not wait for a network, unless a model would then give strangers a name."""
    try:
        return _train_with_any_classes(draft, whole, control, started)
    except NetworkError as error:
        of_people = draft.base.model.of_people if draft.base else draft.settings.features == "face"
        if not draft.erasure or of_people:
            raise
        warnings = [_ERASED_OFFLINE.format(error)]
    options, draft.keeps_recipe = draft.options, False
    draft.options = options | {"features": "gradients"}
    draft.notes = [note for note in draft.notes if note != _ONE_CLASS_LEFT]
    model = _train_with_any_classes(draft, whole, control, started)
    draft.options = options
    lasting = {"warnings": warnings}
    return replace(model, recipe=model.recipe | lasting, report=model.report | lasting)


def _train_with_any_classes(
    draft: Draft, whole: LabelledSamples, control: JobControl, started: float
) -> Model:
    """Options give way where a change of samples leaves too few classes for them, or too many."""
    n_classes, given = len(classes_of(draft.listing())), draft.options
    general = {name: given[name] for name in _GENERAL_OPTIONS if name in given}
    may_give_way = draft.task.kind not in ("train", "retrain") and "normal" not in given
    if may_give_way and n_classes > 1 and _is_for_one_class(given):
        draft.options = given = general
        draft.notes.append(_SECOND_CLASS)
    try:
        return _train(draft, whole, Options(**given), control, started)
    except InputError:
        if not may_give_way or n_classes > 1 or not _has_own_options(given):
            raise
    draft.notes.append(_ONE_CLASS_LEFT)
    if general.get("features") == "photo+gradients":
        general["features"] = "photo"
    return _train(draft, whole, Options(**general), control, started)


def _has_own_options(options: dict[str, Any]) -> bool:
    """Whether any of them may need two classes."""
    return options.get("features") == "photo+gradients" or bool(options.keys() - _GENERAL_OPTIONS)


def _is_for_one_class(options: dict[str, Any]) -> bool:
    return options.get("algorithm") in ONE_CLASS_ALGORITHMS or "nu" in options


def _train(
    draft: Draft, whole: LabelledSamples, options: Options, control: JobControl, started: float
) -> Model:
    memory, upload, options = draft.task.memory, draft.upload, _with_lost_view(draft, options)
    control.hold(_bytes_to_hold(draft, whole, options, control))
    control.progress(READ_END, "training")
    if upload:
        notes = [*upload.notes, *draft.notes]
        provenance = Provenance(upload.labels_from, upload.skipped, notes, started)
    else:
        provenance = Provenance(draft.settings.labels_from, (), draft.notes, started)
    test = None
    if upload and (part := upload.test):
        test = LabelledSamples(part.samples, part.labels, sources=part.sources, masks=part.masks)
    compute = _compute(memory, control)
    may_drop_classes = draft.task.request.fields.get("skip_damaged", False)
    may_drop_classes |= bool(draft.erasure)
    return train(
        whole.samples,
        whole.labels,
        options,
        groups=whole.groups,
        sources=whole.sources,
        test=test,
        previous=_previous(draft),
        cropping=Cropping(draft.crop, may_drop_classes),
        provenance=provenance,
        compute=compute.during(READ_END, TRAIN_END),
    )


def _compute(memory: int, control: JobControl) -> Compute:
    """A download shows in the job's stage, while the job's progress stands still."""
    reached = READ_END

    def progress(share: float, stage: str) -> None:
        nonlocal reached
        control.progress(reached := share, stage)

    def downloading(stage: str, share: float) -> None:
        control.progress(reached, f"{stage}: {share:.0%}")

    run = partial(networks.run, progress=downloading)
    return Compute(memory, control.threads(), run, progress)


def _with_lost_view(draft: Draft, options: Options) -> Options:
    """A damaged face model stays one, and pictures of format 1 keep their kind of features."""
    features = draft.settings.features
    if draft.base or not features or options.features != "auto" or draft.task.request.options:
        return options
    if features == "face" or _has_small_pictures(draft):
        return replace(options, features=features)
    return options


def _has_small_pictures(draft: Draft) -> bool:
    return not draft.samples.without_originals().isdisjoint(draft.in_use)


def _previous(draft: Draft) -> Previous | None:
    """Pictures of format 1 are small, so their model keeps its view unless another is asked for."""
    if draft.base is None:
        return None
    request, has_small = draft.task.request, _has_small_pictures(draft)
    if draft.task.kind != "retrain":
        return Previous(draft.base.model, has_small, draft.keeps_recipe)
    if has_small and "features" not in request.options and "crop" not in request.fields:
        return Previous(draft.base.model, keeps_view=True, keeps_recipe=False)
    return None


def _bytes_to_hold(
    draft: Draft, whole: LabelledSamples, options: Options, control: JobControl
) -> int:
    """A face model needs far less. Whether a new set will be one is asked only if that decides."""
    memory, previous = draft.task.memory, _previous(draft)
    embeds = previous.model.hides_strangers if previous else options.features == "face"
    try:
        return _training_bytes(whole, options, memory, embeds)
    except TooLargeError:
        if embeds or previous or not whole.samples.pictures:
            raise
        keys = list(map(label_key, whole.labels or [""] * len(whole.samples)))
        classes, compute = np.unique(keys, return_inverse=True)[1], _compute(memory, control)
        cropping, compute = Cropping(draft.crop), compute.during(READ_END, READ_END)
        if not plan_faces(whole.samples, classes, options, cropping, None, compute)[0].embeds:
            raise
    return _training_bytes(whole, options, memory, embeds=True)


def _training_bytes(whole: LabelledSamples, options: Options, memory: int, embeds: bool) -> int:
    values = whole.samples.values
    shapes = {one.shape for one in values} if isinstance(values, list) else {values.shape[1:]}
    shape = max(shapes, key=math.prod)
    n_classes = len(set(whole.labels or ()))
    if embeds:
        needed = people_bytes(len(values), n_classes)
    else:
        needed = training_bytes(len(values), shape, n_classes, options, memory)
    needed += sum(one.nbytes for one in values) if isinstance(values, list) else values.nbytes
    if needed > memory:
        raise TooLargeError(
            f"Training on {len(values):,} samples of shape {list(shape)} needs about "
            f"{size_text(needed)} of memory, and a job may take {size_text(memory)}: send fewer "
            "or smaller samples, or raise the setting `memory_budget`."
        )
    return min(memory, needed + _BYTES_PER_SAMPLE * len(values))
