"""From samples, labels and options to a trained model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError
from tensormachines.core.features.inputs import Features
from tensormachines.core.model.heads import viewed_by
from tensormachines.core.model.metrics import evaluate
from tensormachines.core.model.model import Model
from tensormachines.core.model.strangers import StrangerCurve
from tensormachines.core.options import (
    FALSE_ALARM_RATE,
    Options,
    multiclass_for_c2,
)
from tensormachines.core.preprocessing.images import is_smooth
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.priors import LEAST_PHOTO_SIDE
from tensormachines.core.samples import (
    Array,
    Label,
    LabelledSamples,
    Samples,
)
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Evidence, Family, Recipe
from tensormachines.core.selection.select import select
from tensormachines.core.training.class_images import response_patterns
from tensormachines.core.training.face_sets import Cropping, FacePlan, best_validated, plan_faces
from tensormachines.core.training.faces import FacelessClassError, cut_to_faces
from tensormachines.core.training.fit import fit
from tensormachines.core.training.labels import encode, family_of, normal_class
from tensormachines.core.training.memory import fitting_bytes, largest_shape
from tensormachines.core.training.people import face_spec, fit_people, people_recipe
from tensormachines.core.training.report import Checks, Provenance, write_report
from tensormachines.core.training.result import Result
from tensormachines.core.training.strangers import (
    check_stranger_rate,
    leave_classes_out,
    stranger_rate_of,
    unheeded_rate,
)

# Where finding faces and selecting end, as shares of the progress.
_PLANNED, _FOUND, _SELECTED = 0.05, 0.2, 0.45
_SAMPLES_FOR_A_MEAN = 64


@dataclass(frozen=True)
class Previous:
    """The version that a change of samples builds on. Its recipe is kept until it is outgrown.

    keeps_view: even then, only its kinds of view are tried. keeps_recipe: False to select at once.
    """

    model: Model
    keeps_view: bool = False
    keeps_recipe: bool = True


def train(
    samples: Samples,
    labels: Sequence[Label] | None,
    options: Options,
    *,
    groups: Sequence[Label] | None = None,
    sources: Sequence[str] | None = None,
    test: LabelledSamples | None = None,
    previous: Previous | None = None,
    cropping: Cropping | None = None,
    provenance: Provenance | None = None,
    compute: Compute | None = None,
) -> Model:
    """The same samples and options give the same model, in whatever order they come."""
    if not len(samples):
        raise DataError("There are no samples: send at least one.")
    cropping, compute = cropping or Cropping(), (compute or Compute()).never_backwards()
    whole = LabelledSamples(samples, labels, groups, sources)
    names, classes = encode(labels, len(samples))
    normal = normal_class(names, options)
    is_learned = _is_learned(classes, normal)
    first, *others = plan_faces(
        samples if normal is None else _only(samples, is_learned),
        classes if normal is None else np.zeros(is_learned.sum(), int),
        options,
        cropping,
        previous.model if previous else None,
        compute.during(0, _PLANNED),
    )
    run = partial(_train, whole, is_learned, options, test, previous, provenance or Provenance())
    end = (1 + _PLANNED) / 2 if others else 1
    models = [run(cropping, first, compute.during(_PLANNED, end))]
    for plan in others:
        with suppress(FacelessClassError):  # then only the whole pictures have every class
            models.append(run(Cropping(cropping.crop), plan, compute.during(end, 1)))
    return best_validated(models)


def _is_learned(classes: Array, normal: int | None) -> Array:
    """(sample,). Those beside the normal class only check the model, and steer nothing."""
    return np.full(len(classes), True) if normal is None else np.asarray(classes == normal)


def _only(samples: Samples, is_learned: Array) -> Samples:
    return samples if is_learned.all() else samples.take(np.flatnonzero(is_learned))


def _train(
    whole: LabelledSamples,
    is_learned: Array,
    options: Options,
    test: LabelledSamples | None,
    previous: Previous | None,
    provenance: Provenance,
    cropping: Cropping,
    plan: FacePlan,
    compute: Compute,
) -> Model:
    cut = cut_to_faces(whole, plan, cropping, compute.during(0, _FOUND), is_learned)
    tested = test and cut_to_faces(
        test, plan, cropping, compute.during(_FOUND, _FOUND), np.full(len(test.samples), False)
    )

    names, classes = encode(cut.usable.labels, len(cut.indices))
    normal = normal_class(names, options)
    family = family_of(options, one_class=normal is not None)
    if options.c2 not in (None, options.c1 or options.c):
        multiclass_for_c2(options.multiclass, len(names))
    is_learned = _is_learned(classes, normal)
    input_spec, data = _arrange(cut.usable, classes * (normal is None), is_learned, options)
    data = replace(data, origin=cut.indices[data.origin])
    if family == "classifier" and not plan.embeds:
        sizes = len(whole.samples), largest_shape(whole.samples), len(names)
        reserved = fitting_bytes(*sizes, options, compute.memory_budget)
        compute = replace(compute, memory_budget=min(reserved, compute.memory_budget))

    selecting, data = (
        _using(data, compute.during(*span)) for span in ((_FOUND, _SELECTED), (_SELECTED, 1))
    )
    stranger_rate = stranger_rate_of(options, plan.of_people)
    strangers: StrangerCurve | None
    if plan.embeds:
        input_spec = face_spec(input_spec)
        recipe = people_recipe(data, options, one_class=normal is not None)
        result, strangers = fit_people(recipe, data, options.seed)
    else:
        if not (previous or plan.warnings):
            check_stranger_rate(options, data.n_classes)
        recipe, evidence = _recipe(family, selecting, options, previous, input_spec)
        result = fit(recipe, data, options.seed, evidence)
        strangers = leave_classes_out(recipe, result, data, options.seed, bool(stranger_rate))

    model = Model(
        input_spec,
        plan.finder,
        result.head,
        result.anomaly,
        options.false_alarm_rate or FALSE_ALARM_RATE,
        names if normal is None else [],
        names[normal] if names and normal is not None else options.normal,
        _mean_tensors(result, data.features),
        response_patterns(result, data),
        recipe.to_dict(),
        np.setdiff1d(np.arange(len(whole.samples)), cut.indices).tolist(),
        report={},
        of_people=plan.of_people,
        strangers=strangers,
        stranger_rate=stranger_rate if strangers else None,
    )
    others = cut.usable.samples.take(np.flatnonzero(~is_learned))
    learned = model.normal if names else None  # a test part need not have samples of it
    checks = _check(model, others, tested and tested.usable, learned, compute.during(1, 1))
    provenance = replace(
        provenance,
        skipped=[*provenance.skipped, *cut.skipped, *(tested.skipped if tested else ())],
        notes=[
            *provenance.notes,
            *cut.notes,
            *unheeded_rate(options, model),
            *_fewer_folds(options, data),
        ],
        warnings=plan.warnings,
        several_faces=cut.several_faces,
    )
    report = write_report(model, options, recipe, result, data, whole.sources, provenance, checks)
    return replace(model, report=report)


def _arrange(
    whole: LabelledSamples, classes: Array, is_learned: Array, options: Options
) -> tuple[InputSpec, TrainingSet]:
    learned, samples = np.flatnonzero(is_learned), _only(whole.samples, is_learned)
    input_spec, frames = InputSpec.fit(samples, options.shape)
    # Matrices are taken for photos where validation can tell whether they are, or the user does.
    as_photos = options.features.startswith("photo") or (
        classes.any() and min(input_spec.shape[:2]) >= LEAST_PHOTO_SIDE and is_smooth(frames)
    )
    originals = input_spec.originals(samples) if as_photos else samples.in_detail()
    features = Features(frames, originals, flat=len(input_spec.given_shape) == 1)
    groups = None
    if whole.groups is not None:
        groups = encode(whole.groups, len(classes), "groups")[1][learned]
    data = TrainingSet.arrange(features, classes[learned], groups)
    if options.folds:
        data = data.in_folds(options.folds, options.seed)
    return input_spec, replace(data, origin=learned[data.origin])


def _fewer_folds(options: Options, data: TrainingSet) -> list[str]:
    """A note and not a refusal, since erasing samples must never fail for it."""
    if not (options.folds and data.n_folds and data.n_folds < options.folds):
        return []
    return [f"The independent samples fill only {data.n_folds} of the {options.folds} folds."]


def _mean_tensors(result: Result, features: Features) -> list[Array]:
    if result.head.parts[0][0].local:  # explained by their own map, with nothing hidden
        return []
    some = slice(None, None, -(-len(features) // _SAMPLES_FOR_A_MEAN))
    if result.tensors is not None:
        return [result.tensors[some].mean(axis=0)]
    return [tensors.mean(axis=0) for tensors in viewed_by(result.head, features.take(some))]


def _using(data: TrainingSet, compute: Compute) -> TrainingSet:
    return replace(data, features=replace(data.features, compute=compute))


def _recipe(
    family: Family,
    data: TrainingSet,
    options: Options,
    previous: Previous | None,
    input_spec: InputSpec,
) -> tuple[Recipe, Evidence | None]:
    if previous is None:
        return select(family, data, options)
    kept = Recipe.of(previous.model)
    same_frames = previous.model.input_spec.frame_shape == input_spec.frame_shape
    fits = previous.keeps_recipe and kept.family == family and same_frames
    if fits and not kept.is_outgrown_by(data):
        return kept.for_set(data, options), None
    names = {part.view.name for part in kept.parts} if previous.keeps_view else None
    return select(family, data, options, names)


def _check(
    model: Model,
    others: Samples,
    test: LabelledSamples | None,
    normal: Label | None,
    compute: Compute,
) -> Checks:
    answers = model.predict(others, compute=compute) if len(others) else None
    if test is None or not test.labels:
        return Checks(answers, None)
    compute.progress(1, "testing")
    metrics = evaluate(model, test.samples, test.labels, normal, compute=compute, masks=test.masks)
    return Checks(answers, metrics)
