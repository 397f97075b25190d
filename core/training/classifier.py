"""Training a classifier: choose, fit, and calibrate on held-out scores."""

from dataclasses import replace

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.features import Gradients, View
from tensormachines.core.machines.kernels import column_distances, typical_column_distance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.model.calibration import AnomalyScale, fit_sharpness
from tensormachines.core.model.heads import Classifier, class_signals
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.candidates import candidate_views, tensors_of
from tensormachines.core.selection.dataset import Task, TrainingSet
from tensormachines.core.selection.refining import FOLDS, Refining, first_spec
from tensormachines.core.selection.screening import Screening, likeliest_ridge, sigmas_for
from tensormachines.core.selection.trials import Candidate, Trial
from tensormachines.core.solvers.cost import estimate
from tensormachines.core.solvers.fit import Fit, fit
from tensormachines.core.training.result import Outcome

# Settings are chosen on at most about this many samples, and fewer if they are very large.
_CHOOSING_SIZE, _CHOOSING_VALUES = 600, 30_000_000
# Below this accuracy, `auto` also tries other machines, and shifts of more than a few pictures.
_GOOD_ENOUGH = 0.97
_MOST_TO_SHIFT, _MOST_VALUES_TO_SHIFT = 300, 600_000
_ASYMMETRY = 1.5
_MOST_SECONDS_FOR_FOLDS = 3.0
_HELD_OUT_OF_LARGE_SET = 3000
# The planes speak first; distance from the class's centre catches what is unlike everything.
_HANDICAPS = np.array([0.0, 1.0])


def train_classifier(data: TrainingSet, task: Task) -> Outcome:
    size = int(np.clip(_CHOOSING_VALUES // data.frames[0].size, 60, _CHOOSING_SIZE))
    sample = data.take(splits.subset(data.classes, size, task.options.seed))
    views = candidate_views(data, task.options)
    if not sample.testable.any():
        return _without_validation(data, views, task)
    best, trials, tensors, method = _choose(sample, data, views, task)
    candidate = best.candidate
    task.progress(0.3, "fitting")
    if sample is data:
        fitted, scores, tested = _fit(candidate, tensors, data, task), best.scores, data.testable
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
        _rank_advice(
            candidate, float((scores.argmax(axis=1) == data.classes[tested]).mean()), trials
        ),
    )


def _rank_advice(candidate: Candidate, accuracy: float, trials: list[Trial]) -> list[str]:
    unbound = max(trial.accuracy for trial in trials if trial.candidate.spec.rank is None)
    if candidate.spec.rank is None or unbound < accuracy + 0.1:
        return []
    return [
        f"Rank {candidate.spec.rank} is too low for this data: it validated at {accuracy:.0%}, and "
        f"full rank at {unbound:.0%}. Leave `algorithm` and `rank` out, or give `rank=full`."
    ]


def _choose(
    data: TrainingSet, whole: TrainingSet, views: list[View], task: Task
) -> tuple[Trial, list[Trial], Array, str]:
    """The best trial on `data`, all trials, the best view's tensors, and the validation method."""
    options = task.options
    screening = Screening(data, views, options)
    best = screening.run(len(whole), may_mirror=not isinstance(options.rank_of(), int))
    screened, tensors = best.candidate.spec, screening.tensors[best.candidate.view]
    spec = first_spec(options, whole.n_classes, screened, typical_column_distance(tensors))
    refining = Refining(data, whole, tensors, task, replace(best.candidate, spec=spec))
    is_screened = _same_planes(spec, screened, whole.n_classes)
    if not is_screened or (options.rank_of() == "auto" and best.accuracy < _GOOD_ENOUGH):
        task.progress(0.15, "choosing the machine")
        refined = refining.run()
        if not is_screened or _clearly_better(refined, refining.trials[0], len(data)):
            return refined, screening.trials + refining.trials, tensors, f"{refining.n_folds}-fold"
    worthwhile = _MOST_TO_SHIFT if best.accuracy < _GOOD_ENOUGH else _MOST_TO_SHIFT // 3
    cheap = len(whole) <= worthwhile and tensors.size <= _MOST_VALUES_TO_SHIFT
    if cheap and isinstance(best.candidate.view, Gradients):
        best = screening.with_shifts(best)
    chosen = replace(best.candidate, spec=replace(spec, ridge=best.candidate.spec.ridge))
    return (
        replace(best, candidate=chosen),
        screening.trials + refining.trials,
        tensors,
        "leave-one-out",
    )


def _same_planes(spec: MachineSpec, screened: MachineSpec, n_classes: int) -> bool:
    """Whether the closed form's held-out scores are those of this machine."""
    plain = spec.loss == "twin_squares" and spec.rank is None and spec.c1 == spec.c2 == 1
    return plain and spec.scheme(n_classes) == screened.scheme(n_classes)


def _clearly_better(trial: Trial, first: Trial, count: int) -> bool:
    """Among many trials one wins by luck, so it must win by more than luck would."""
    errors_saved = min(trial.accuracy - first.accuracy, first.loss - trial.loss) * count
    return bool(errors_saved > 0.7 * np.sqrt(first.loss * count + 1))


def _fit(
    candidate: Candidate, tensors: Array, data: TrainingSet, task: Task, folds: Array | None = None
) -> Fit:
    tensors, classes = candidate.with_copies(data.frames, tensors, data.classes)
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
    count, seed = len(data) * candidate.copies, task.options.seed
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
    if isinstance(views[0], Gradients):
        # One picture a class cannot show that colour misleads, and leaving it out can be fatal.
        first = replace(views[0], colour=len(data.shape) == 3)
        views = [first, *(view for view in views if not isinstance(view, Gradients))]
    best: tuple[float, Candidate, Fit, Classifier] | None = None
    for view, tensors in zip(views, tensors_of(views, data.frames), strict=True):
        sigma = next(iter(sigmas_for(view, tensors, task.options)))
        plain = MachineSpec(rank=None, sigma=sigma, ridge=likeliest_ridge(view))
        spec = first_spec(task.options, data.n_classes, plain, typical_column_distance(tensors))
        candidate = Candidate(view, spec)
        if spec.rank is None and isinstance(view, Gradients):
            mirrored = _is_symmetric(view, tensors, data)
            candidate = Candidate(view, spec, mirrored, shifted=len(data) <= _MOST_TO_SHIFT)
        fitted = _fit(candidate, tensors, data, task)
        head = Classifier(view, fitted.machine, _centres(tensors, data), 1.0)
        accuracy = float((head.judge([head.view(frames)])[0].argmax(axis=1) == classes).mean())
        if best is None or accuracy > best[0] + 0.25:
            best = accuracy, candidate, fitted, head
        if best[0] >= 0.75:
            break
    assert best is not None
    _, candidate, fitted, head = best
    scores, signals = head.judge([head.view(frames)])
    head = replace(head, sharpness=fit_sharpness(scores, classes))
    nothing = np.empty(0, int)
    anomaly = _anomaly_scale(signals, scores)
    return Outcome(head, anomaly, candidate.params(), "none", nothing, nothing, scores[:0], fitted)


def _is_symmetric(view: Gradients, tensors: Array, data: TrainingSet) -> bool:
    """Whether pictures look like themselves when flipped, and none like another class."""
    some = tensors[:_CHOOSING_SIZE]
    flipped, plain = (column_distances(one, some).sum(axis=0) for one in (view.mirror(some), some))
    rivals = data.classes[: len(some), None] != data.classes[: len(some)]
    if not rivals.any():
        return False
    swaps_classes = (flipped[rivals] < 0.25 * plain[rivals]).any()
    return bool(flipped.diagonal().mean() < _ASYMMETRY * plain[rivals].mean() and not swaps_classes)
