"""Fitting a classifier, and calibrating it on held-out scores."""

from dataclasses import replace

import numpy as np

from tensormachines.core import priors
from tensormachines.core.chunks import chunks
from tensormachines.core.model.calibration import AnomalyScale, fit_sharpness
from tensormachines.core.model.heads import Classifier, class_signals
from tensormachines.core.samples import Array
from tensormachines.core.selection.classifier import screening_size
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Evidence, Recipe
from tensormachines.core.selection.screening import leave_one_out_scores
from tensormachines.core.solvers.cost import Cost
from tensormachines.core.solvers.kernel_ridge import has_closed_form
from tensormachines.core.solvers.sums import sums_by
from tensormachines.core.training.result import Result
from tensormachines.core.training.suspects import Mislabelled, mislabelled

# Of the progress of a fit.
_SHARE_OF_NETWORK = 0.9


def fit_classifier(
    recipe: Recipe, data: TrainingSet, seed: int, evidence: Evidence | None
) -> Result:
    (candidate,) = recipe.parts
    tensors, method, all_scores, fitted, predicted = evidence or _validate(recipe, data, seed)
    fitted = fitted or candidate.fit(data, tensors)
    data.features.compute.progress(1.0, "calibrating")
    head = Classifier(candidate.view, fitted.machine, _centres(tensors, data), 1.0)
    if all_scores is None:
        copies, classes = data.second_samples(candidate.view, tensors, seed)
        scores, signals, _ = head.outputs([copies])
        assert scores is not None
        tested = np.empty(0, int)
    else:
        tested = np.flatnonzero(data.testable & ~np.isnan(all_scores[:, 0]))
        scores, classes = all_scores[tested], data.classes[tested]
        distances = _held_out_distances(tensors, data, head.centres, tested, scores)
        signals = class_signals(scores, distances)
    head = replace(head, sharpness=fit_sharpness(scores, classes))
    suspects = [] if all_scores is None else _suspects(head, tensors, data, all_scores)
    trusted = ~np.isin(tested, [one.sample for one in suspects]) if suspects else slice(None)
    if not len(signals[trusted]):
        trusted = slice(None)
    anomaly, held = _anomaly_scale(signals[trusted], scores), slice(len(tested))
    return Result(
        head,
        anomaly,
        candidate.params(fitted.variance),
        method,
        tested,
        anomaly.score(signals[held]),
        scores[held],
        fitted,
        predicted=None if predicted is None else predicted[tested],
        tensors=tensors,
        mislabelled=suspects,
    )


def _suspects(
    head: Classifier, tensors: Array, data: TrainingSet, held_out: Array
) -> list[Mislabelled]:
    """Where only a part was held out, the machine has far fewer unknowns than samples and cannot
    learn a wrong label by heart, so its own scores serve for the rest.
    """
    scores, missing = held_out.copy(), np.flatnonzero(data.testable & np.isnan(held_out[:, 0]))
    for part in chunks(len(missing), tensors[0].size):
        scores[missing[part]] = head.machine.scores(tensors[missing[part]])
    checked = np.flatnonzero(data.testable)
    return mislabelled(checked, scores[checked], data.classes[checked], head.sharpness)


def _validate(recipe: Recipe, data: TrainingSet, seed: int) -> Evidence:
    """Held-out scores where selection left none: in closed form if there is one, else on folds."""
    (candidate,), compute = recipe.parts, data.features.compute
    share = _SHARE_OF_NETWORK * candidate.view.costly
    tensors = candidate.view.transform_for_fit(
        replace(data.features, compute=compute.during(0, share))
    )
    if not recipe.validated:
        return Evidence(tensors, "none")
    spec, sizes = (
        candidate.spec,
        (len(data), tensors.shape[1:], data.n_classes, compute.memory_budget),
    )
    if candidate.is_direct(*sizes):
        folds, method = None, data.leaving_out
    elif (
        has_closed_form(spec)
        and data.n_classes <= priors.FEW_CLASSES
        and len(data) <= screening_size(data)
    ):
        (scores,) = leave_one_out_scores(candidate, tensors, data, [spec.ridge])
        return Evidence(tensors, data.leaving_out, scores)
    else:
        folds, method = _folds_for(candidate.cost(*sizes), data, seed)
    fitted = candidate.fit(data, tensors, folds)
    assert fitted.held_out is not None
    return Evidence(tensors, method, fitted.held_out[: len(data)], fitted)


def _folds_for(cost: Cost, data: TrainingSet, seed: int) -> tuple[Array, str]:
    """Only one where refitting is slow, unless an exact kernel may learn wrong labels by heart."""
    is_slow = priors.FOLDS * cost.seconds > priors.MOST_SECONDS_FOR_FOLDS
    if data.n_folds or not is_slow or cost.route != "explicit":
        return data.folds(priors.FOLDS, seed), f"{data.n_folds or priors.FOLDS}-fold"
    parts = max(priors.FOLDS, len(data) // priors.MOST_HELD_OUT)
    return np.where(data.folds(parts, seed) == 0, 0, -1), "hold-out"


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
    least_spread = np.array([priors.LEAST_SCORE_SPREAD * lead, priors.LEAST_DISTANCE_SPREAD])
    return AnomalyScale.fit(
        signals, np.array(priors.CLASS_SIGNAL_HANDICAPS), least_spread, smoothed=True
    )
