"""Training a classifier: choose, fit, and calibrate on held-out scores."""

from dataclasses import replace

import numpy as np

from tensormachines.core.calibration import AnomalyScale, fit_sharpness
from tensormachines.core.choosing import splits
from tensormachines.core.choosing.outcome import Outcome
from tensormachines.core.choosing.refining import FOLDS, Refining, first_spec, has_closed_form
from tensormachines.core.choosing.screening import RIDGES, Screening, sigmas_for
from tensormachines.core.choosing.training_set import Task, TrainingSet
from tensormachines.core.choosing.trials import Candidate, Trial
from tensormachines.core.choosing.views import candidate_views, tensors_of
from tensormachines.core.cost import estimate
from tensormachines.core.features import Gradients, View
from tensormachines.core.heads import Classifier, class_signals
from tensormachines.core.kernels import chunks, column_distances, typical_column_distance
from tensormachines.core.machine import MachineSpec
from tensormachines.core.samples import Array
from tensormachines.core.solvers import Fit, fit

# Settings are chosen on at most about this many samples.
_CHOOSING_SIZE = 600
# Other machines are tried for `auto` only while the first makes more errors than this.
_GOOD_ENOUGH = 0.98
_MOST_SECONDS_FOR_FOLDS = 3.0
_HELD_OUT_OF_LARGE_SET = 3000
# The planes speak first; distance from the class's centre catches what is unlike everything.
_HANDICAPS = np.array([0.0, 1.0])


def train_classifier(data: TrainingSet, task: Task) -> Outcome:
    sample = data.take(splits.subset(data.classes, _CHOOSING_SIZE, task.options.seed))
    views = candidate_views(data, task.options)
    if not sample.testable.any():
        return _without_validation(data, views, task)
    best, trials, tensors, method = _choose(sample, data.n_classes, views, task)
    candidate = best.candidate
    task.progress(0.3, "fitting")
    if sample is data:
        fitted, scores, tested = _fit(candidate, tensors, data, task), best.scores, best.tested
    else:
        tensors = candidate.view(data.frames)
        folds, method = _folds_for(candidate, tensors, data, task)
        fitted = _fit(candidate, tensors, data, task, folds)
        assert fitted.held_out is not None
        scores, tested = fitted.held_out[: len(data)], data.testable & (folds >= 0)
    task.progress(0.9, "calibrating")
    scores, indices = scores[tested], np.flatnonzero(tested)
    centres = _centres(tensors, data)
    signals = class_signals(scores, _held_out_distances(tensors, data, centres, indices, scores))
    sharpness = fit_sharpness(scores, data.classes[tested])
    anomaly = _anomaly_scale(signals, scores)
    return Outcome(
        Classifier(candidate.view, fitted.machine, centres, sharpness),
        anomaly,
        candidate.params(),
        method,
        indices,
        anomaly.score(signals),
        scores,
        fitted,
        [trial.summary() for trial in trials],
    )


def _choose(
    data: TrainingSet, n_classes: int, views: list[View], task: Task
) -> tuple[Trial, list[Trial], Array, str]:
    """The best trial, all trials, the best view's tensors, and how they were validated."""
    options = task.options
    screening = Screening(data, views, options)
    best = screening.run(may_mirror=not isinstance(options.rank_of(), int))
    tensors = screening.tensors[best.candidate.view]
    spec = first_spec(options, n_classes, best.candidate.spec, typical_column_distance(tensors))
    start = replace(best.candidate, spec=spec)
    refining, closed_form = Refining(data, tensors, task), has_closed_form(spec, n_classes)
    if not closed_form or (options.rank_of() == "auto" and best.accuracy < _GOOD_ENOUGH):
        task.progress(0.15, "choosing the machine")
        refined = refining.run(start)
        if not closed_form or _clearly_better(refined, refining.trials[0]):
            return refined, screening.trials + refining.trials, tensors, f"{FOLDS}-fold"
    trials = screening.trials + refining.trials
    return replace(best, candidate=start), trials, tensors, "leave-one-out"


def _clearly_better(trial: Trial, first: Trial) -> bool:
    """Among many trials one wins by luck, so it must win by more than luck would."""
    count = trial.tested.sum()
    return bool((first.accuracy - trial.accuracy) * count > 0.7 * np.sqrt(first.loss * count + 1))


def _fit(
    candidate: Candidate, tensors: Array, data: TrainingSet, task: Task, folds: Array | None = None
) -> Fit:
    tensors, classes = candidate.with_copies(tensors, data.classes)
    return fit(
        tensors,
        classes,
        candidate.spec,
        memory_budget=task.memory_budget,
        progress=lambda done: task.progress(0.35 + 0.55 * done, "fitting"),
        folds=None if folds is None else np.resize(folds, len(classes)),
    )


def _folds_for(
    candidate: Candidate, tensors: Array, data: TrainingSet, task: Task
) -> tuple[Array, str]:
    """All folds while refitting is cheap, and then only one."""
    count, seed = len(data) * (1 + candidate.mirrored), task.options.seed
    cost = estimate(candidate.spec, count, tensors.shape[1:], data.n_classes, task.memory_budget)
    if FOLDS * cost.seconds <= _MOST_SECONDS_FOR_FOLDS:
        return splits.make_folds(data.classes, data.groups, FOLDS, seed), f"{FOLDS}-fold"
    parts = max(FOLDS, len(data) // _HELD_OUT_OF_LARGE_SET)
    return np.where(
        splits.make_folds(data.classes, data.groups, parts, seed) == 0, 0, -1
    ), "hold-out"


def _centres(tensors: Array, data: TrainingSet) -> Array:
    sums = splits.sums_by(data.classes, tensors.reshape(len(tensors), -1))
    return np.asarray(sums / np.bincount(data.classes)[:, None], np.float32)


def _held_out_distances(
    tensors: Array, data: TrainingSet, centres: Array, tested: Array, scores: Array
) -> Array:
    """Squared distances to the centre of the predicted class, less the sample's own group."""
    rows, predicted = tensors.reshape(len(tensors), -1), scores.argmax(axis=1)
    cells = np.unique(data.groups * data.n_classes + data.classes, return_inverse=True)[1]
    cell_sums, cell_sizes = splits.sums_by(cells, rows), np.bincount(cells)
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
    return AnomalyScale.fit(signals, _HANDICAPS, np.array([0.3 * lead, 0.5]))


def _without_validation(data: TrainingSet, views: list[View], task: Task) -> Outcome:
    """Fixed rules choose, unless disturbed copies show that the view cannot tell classes apart."""
    frames, classes = data.stand_ins(task.options.seed)
    one_of_each_kind = {(type(view), getattr(view, "colour", None)): view for view in views[::-1]}
    views = [view for view in views if view in one_of_each_kind.values()]
    best: tuple[float, Candidate, Fit, Classifier] | None = None
    for view, tensors in zip(views, tensors_of(views, data.frames), strict=True):
        sigma = sigmas_for(view, tensors, task.options)[0]
        plain = MachineSpec(rank=None, sigma=sigma, ridge=RIDGES[0])
        spec = first_spec(task.options, data.n_classes, plain, typical_column_distance(tensors))
        candidate = Candidate(view, spec, spec.rank is None and _is_symmetric(view, tensors, data))
        fitted = _fit(candidate, tensors, data, task)
        head = Classifier(view, fitted.machine, _centres(tensors, data), 1.0)
        accuracy = float((head(frames)[0].argmax(axis=1) == classes).mean())
        if best is None or accuracy > best[0] + 0.25:
            best = accuracy, candidate, fitted, head
        if best[0] >= 0.75:
            break
    assert best is not None
    _, candidate, fitted, head = best
    scores, signals = head(frames)
    head = replace(head, sharpness=fit_sharpness(scores, classes))
    nothing = np.empty(0, int)
    anomaly = _anomaly_scale(signals, scores)
    return Outcome(head, anomaly, candidate.params(), "none", nothing, nothing, scores[:0], fitted)


def _is_symmetric(view: View, tensors: Array, data: TrainingSet) -> bool:
    """Whether nearly every picture, flipped, still looks most like its own class."""
    if not isinstance(view, Gradients):
        return False
    some = slice(0, _CHOOSING_SIZE)
    distances = column_distances(view.mirror(tensors[some]), tensors[some]).sum(axis=0)
    return bool((data.classes[distances.argmin(axis=1)] == data.classes[some]).mean() >= 0.7)
