"""Fitting a classifier, and calibrating it on held-out scores."""

from dataclasses import replace

import numpy as np

from tensormachines.core import priors
from tensormachines.core.chunks import chunks
from tensormachines.core.model.calibration import AnomalyScale, fit_sharpness
from tensormachines.core.model.heads import Classifier, class_signals
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.classifier import screening_size
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Evidence, Recipe
from tensormachines.core.selection.screening import leave_one_out_scores
from tensormachines.core.selection.trials import Candidate
from tensormachines.core.solvers.cost import estimate
from tensormachines.core.solvers.kernel_ridge import has_closed_form
from tensormachines.core.solvers.sums import sums_by
from tensormachines.core.training.result import Result


def fit_classifier(
    recipe: Recipe, data: TrainingSet, seed: int, evidence: Evidence | None
) -> Result:
    (candidate,) = recipe.parts
    tensors, method, scores, fitted = evidence or _validate(recipe, data, seed)
    fitted = fitted or candidate.fit(data, tensors)
    data.features.compute.progress(1.0, "calibrating")
    head = Classifier(candidate.view, fitted.machine, _centres(tensors, data), 1.0)
    if scores is None:
        copies, classes = data.perturbed(seed)
        scores, signals, _ = head.outputs([candidate.view.transform(copies)])
        assert scores is not None
        tested = np.empty(0, int)
    else:
        tested = np.flatnonzero(data.testable & ~np.isnan(scores[:, 0]))
        scores, classes = scores[tested], data.classes[tested]
        distances = _held_out_distances(tensors, data, head.centres, tested, scores)
        signals = class_signals(scores, distances)
    head = replace(head, sharpness=fit_sharpness(scores, classes))
    anomaly, held = _anomaly_scale(signals, scores), slice(len(tested))
    anomaly_scores = anomaly.score(signals[held])
    params = candidate.params(fitted.variance)
    return Result(head, anomaly, params, method, tested, anomaly_scores, scores[held], fitted)


def _validate(recipe: Recipe, data: TrainingSet, seed: int) -> Evidence:
    """Held-out scores where selection left none: in closed form if that is cheap, else on folds."""
    (candidate,) = recipe.parts
    spec, tensors = candidate.spec, candidate.view.transform(data.features)
    if not recipe.validated:
        return Evidence(tensors, "none")
    few_systems = (
        spec.multiclass == "ovr" or data.n_classes <= priors.MOST_CLASSES_TO_SCREEN_IN_PAIRS
    )
    if has_closed_form(spec) and few_systems and len(data) <= screening_size(data):
        (scores,) = leave_one_out_scores(candidate, tensors, data, [spec.ridge])
        return Evidence(tensors, "leave-one-out", scores)
    folds, method = _folds_for(candidate, tensors, data, seed)
    fitted = candidate.fit(data, tensors, folds)
    assert fitted.held_out is not None
    return Evidence(tensors, method, fitted.held_out[: len(data)], fitted)


def _folds_for(
    candidate: Candidate, tensors: Array, data: TrainingSet, seed: int
) -> tuple[Array, str]:
    """All folds while refitting is cheap, and then only one."""
    count, budget = len(data) * candidate.copies, data.features.compute.memory_budget
    cost = estimate(candidate.spec, count, tensors.shape[1:], data.n_classes, budget)
    if priors.FOLDS * cost.seconds <= priors.MOST_SECONDS_FOR_FOLDS:
        folds = splits.make_folds(data.classes, data.groups, priors.FOLDS, seed)
        return folds, f"{priors.FOLDS}-fold"
    parts = max(priors.FOLDS, len(data) // priors.MOST_HELD_OUT)
    is_held = splits.make_folds(data.classes, data.groups, parts, seed) == 0
    return np.where(is_held, 0, -1), "hold-out"


def _centres(tensors: Array, data: TrainingSet) -> Array:
    sums = sums_by(data.classes, tensors.reshape(len(tensors), -1))
    return np.asarray(sums / np.bincount(data.classes)[:, None], np.float32)


def _held_out_distances(
    tensors: Array, data: TrainingSet, centres: Array, tested: Array, scores: Array
) -> Array:
    """Squared distances to the centre of the predicted class, less the sample's own group."""
    rows, predicted = tensors.reshape(len(tensors), -1), scores.argmax(axis=1)
    cells = np.unique(data.groups * data.n_classes + data.classes, return_inverse=True)[1]
    cell_sums, cell_sizes = sums_by(cells, rows), np.bincount(cells)
    sizes, distances = np.bincount(data.classes), np.empty(len(tested))
    for part in chunks(len(tested), rows.shape[1]):
        some, classes = tested[part], predicted[part]
        own = (classes == data.classes[some])[:, None]
        removed = own * cell_sizes[cells[some], None]
        sums = centres[classes] * sizes[classes, None] - own * cell_sums[cells[some]]
        offsets = rows[some] - sums / (sizes[classes, None] - removed)
        distances[part] = np.vecdot(offsets, offsets)
    return distances


def _anomaly_scale(signals: Array, scores: Array) -> AnomalyScale:
    lead = float(np.ptp(scores, axis=1).mean()) or 1.0
    least_spread = np.array([priors.LEAST_SCORE_SPREAD * lead, priors.LEAST_LOG_SPREAD])
    return AnomalyScale.fit(
        signals, np.array(priors.CLASS_SIGNAL_HANDICAPS), least_spread, smoothed=True
    )
