"""Training on normal samples alone. There is no error to choose by, so fixed rules choose."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from tensormachines.core.calibration import AnomalyScale
from tensormachines.core.choosing import splits
from tensormachines.core.choosing.leave_out import held_out_residuals
from tensormachines.core.choosing.outcome import Outcome
from tensormachines.core.choosing.refining import given_settings
from tensormachines.core.choosing.training_set import Task, TrainingSet
from tensormachines.core.choosing.trials import Candidate
from tensormachines.core.choosing.views import candidate_views
from tensormachines.core.features import Gradients, Standardised, View
from tensormachines.core.heads import Detector, viewed_by
from tensormachines.core.kernels import has_still_column, kernel_variance, typical_column_distance
from tensormachines.core.machine import Machine, MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.residual import Residual
from tensormachines.core.samples import Array
from tensormachines.core.solvers import fit
from tensormachines.core.solvers.shared_squares import cholesky

_MOST_SUPPORT = 2000
_MOST_HELD_OUT = 3000
_MOST_SINGLE_COLUMNS = 128
_MOST_TO_REFIT = 300
_FOLDS = 10
_MANY = 50
_STILL_COLUMN = (
    "Full rank was used: a column of the samples hardly varies, and at rank 1 the machine would "
    "watch that column alone."
)

# A view, its σ in typical column distances, its ridge, and its handicap in the anomaly score.
Recipe = tuple[View, float, float, float]


def train_residual(data: TrainingSet, task: Task) -> Outcome:
    options, signals, settings = task.options, [], []
    parts: list[tuple[View, Machine | Residual]] = []
    recipes = _recipes(data, options)
    support, tested = _support_and_tested(data, options.seed)
    for view, width, ridge, _ in recipes:
        task.progress(0.2 + 0.7 * len(parts) / len(recipes), "fitting")
        tensors = view(data.frames[support])
        sigma = _sigma(options, "residual", width * typical_column_distance(tensors))
        residual, penalty = _fit_residual(tensors, sigma, options.ridge or ridge)
        if len(support) < len(data):
            signals.append(residual.signal(residual(view(data.frames[tested]))))
        elif _spreads_flatter(view, data):
            refit = partial(_residual_alone, sigma=sigma, ridge=options.ridge or ridge)
            signals.append(_refitted_signals(view, data, options.seed, refit))
        elif len(tested):
            inverse = residual.whitening.astype(np.float64) @ residual.whitening.T
            signals.append(residual.signal(held_out_residuals(inverse, penalty, data.groups)))
        parts.append((view, residual))
        settings.append(view.params() | {"sigma": sigma, "ridge": options.ridge or ridge})
    head, notes = Detector(parts), []
    held_out = np.stack(signals, axis=1) if signals else _stand_in_signals(head, data, options)
    handicaps = np.array([recipe[-1] for recipe in recipes])
    anomaly = AnomalyScale.fit(held_out, handicaps, np.ones(len(parts)))
    method = "hold-out" if len(support) < len(data) else "leave-one-out" if signals else "none"
    if len(support) < len(data):
        notes = [f"The kernel was approximated on {len(support):,} of the {len(data):,} samples."]
    kernel = options.kernel_of("residual")
    params = {"algorithm": "residual", "kernel": kernel} | settings[0] | {"also": settings[1:]}
    strangeness = anomaly.score(held_out[: len(tested)])
    return Outcome(head, anomaly, params, method, tested, strangeness, notes=notes)


def _recipes(data: TrainingSet, options: Options) -> list[Recipe]:
    """Nothing says what a fault will look like, so views with different blind spots watch."""
    views = candidate_views(data, replace(options, algorithm="residual"))
    if isinstance(views[0], Gradients):
        edges = [view for view in views if isinstance(view, Gradients) and not view.colour]
        # Many samples show what is normal in finer detail.
        cells = max(edges, key=lambda view: view.cells) if len(data) >= _MANY else edges[0]
        levels = [view for view in views if not isinstance(view, Gradients)][:1]
        recipes: list[Recipe] = [(cells, 4.0, 0.3, 0.0), *((v, 3.0, 0.03, 0.7) for v in levels)]
    elif data.pictorial:
        recipes = [(views[0], 3.0, 0.03, 0.0)]
    elif len(data.shape) == 1:
        recipes = _table_recipes(views)
    else:
        whole = [view for view in views if isinstance(view, Standardised)][-1]
        recipes = [(views[0], 1.0, 0.03, 0.0), (whole, 2.0, 0.3, 0.0)]
    # A given σ is in the units of one view.
    return recipes[:1] if options.sigma or options.kernel == "linear" else recipes


def _table_recipes(views: list[View]) -> list[Recipe]:
    """A row may be odd as a whole, in a few columns together, or in one column alone."""
    whole, folded = views[0], views[-1]
    recipes: list[Recipe] = [(whole, 1.0, 0.1, 0.0), (folded, 0.4, 0.1, 0.0)]
    if isinstance(whole, Standardised) and len(whole.centre) <= _MOST_SINGLE_COLUMNS:
        recipes.append((replace(whole, shape=(1, len(whole.centre))), 0.5, 0.1, 0.0))
    return recipes


def _support_and_tested(data: TrainingSet, seed: int) -> tuple[Array, Array]:
    if len(data) <= _MOST_SUPPORT:
        return np.arange(len(data)), np.flatnonzero(data.testable)
    rng = np.random.default_rng(seed)
    held = splits.make_folds(data.classes, data.groups, _FOLDS, seed) == 0
    support, tested = (rng.permutation(np.flatnonzero(side)) for side in (~held, held))
    return support[:_MOST_SUPPORT], tested[:_MOST_HELD_OUT]


def _spreads_flatter(view: View, data: TrainingSet) -> bool:
    """Whether a sample looks more ordinary than a new one for having helped to set the spreads.

    The gain in each entry falls as 1 / samples, and over all entries the noise as 1 / √entries.
    """
    few = len(data) < min(10 * np.sqrt(data.frames[0].size), _MOST_TO_REFIT)
    return isinstance(view, Standardised) and few and bool(data.testable.any())


def _refitted_signals(
    view: View,
    data: TrainingSet,
    seed: int,
    fit_scorer: Callable[[Array], Machine | Residual],
) -> Array:
    """(sample,), each from spreads and a scorer that never saw it."""
    assert isinstance(view, Standardised)
    folds, signals = splits.make_folds(data.classes, data.groups, _FOLDS, seed), np.empty(len(data))
    for fold in range(folds.max() + 1):
        rest, held = data.frames[folds != fold], data.frames[folds == fold]
        own = Standardised.fit(rest, view.shape, centred=bool(view.centre.any()))
        head = Detector([(own, fit_scorer(own(rest)))])
        signals[folds == fold] = head.judge([own(held)])[1][:, 0]
    return signals


def _stand_in_signals(head: Detector, data: TrainingSet, options: Options) -> Array:
    return head.judge(viewed_by(head, data.stand_ins(options.seed)[0]))[1]


def _sigma(options: Options, algorithm: str, chosen: float) -> float | None:
    return None if options.kernel_of(algorithm) == "linear" else options.sigma or chosen


def _fit_residual(tensors: Array, sigma: float | None, ridge: float) -> tuple[Residual, float]:
    unfitted = Residual(tensors, sigma, tensors.mean(axis=0), np.empty(0))
    gram = unfitted.kernel(tensors)[0]
    penalty = ridge * kernel_variance(gram)
    whitening = solve_triangular(cholesky(gram, penalty), np.eye(len(gram)), lower=True).T
    return replace(unfitted, whitening=np.ascontiguousarray(whitening)), penalty


def _residual_alone(tensors: Array, sigma: float | None, ridge: float) -> Residual:
    return _fit_residual(tensors, sigma, ridge)[0]


def train_ocstm(data: TrainingSet, task: Task) -> Outcome:
    options = replace(task.options, algorithm="ocstm")
    views = candidate_views(data, options, centred=options.kernel != "linear")
    view = views[0]
    tensors, rank, notes = view(data.frames), options.rank_of(), []
    if options.rank is None and options.kernel != "linear" and has_still_column(tensors):
        rank, notes = "full", [_STILL_COLUMN]
    # Rank one degrades quickly with a wider σ.
    sigma = _sigma(options, "ocstm", 0.6 * typical_column_distance(tensors))
    spec = MachineSpec("one_class_hinge", rank if isinstance(rank, int) else None, sigma)
    spec = replace(spec, **given_settings(options))
    refits = _spreads_flatter(view, data)
    folds = splits.make_folds(
        data.classes, data.groups, _FOLDS if refits or len(data) < 100 else 5, options.seed
    )
    if len(data) > _MOST_SUPPORT // 2:
        folds[folds > 0] = -1
    tested = np.flatnonzero(folds >= 0)
    fitted = fit(
        tensors,
        None,
        spec,
        memory_budget=task.memory_budget,
        progress=lambda done: task.progress(0.2 + 0.7 * done, "fitting"),
        folds=None if refits else folds,
    )
    head = Detector([(view, fitted.machine)])

    def refit(some: Array) -> Machine:
        return fit(some, None, spec, memory_budget=task.memory_budget).machine

    if refits:
        held_out = _refitted_signals(view, data, options.seed, refit)[:, None]
    elif len(tested):
        assert fitted.held_out is not None
        held_out = -fitted.held_out[tested]
    else:
        held_out = _stand_in_signals(head, data, options)
    least_spread = 0.1 * np.abs(held_out).mean(axis=0) + 1e-12
    # Its score is bounded, and strangers crowd near the bound: a long tail would pass them all.
    anomaly = AnomalyScale.fit(held_out, np.zeros(1), least_spread, tail=0.1)
    method = {0: "none", 1: "hold-out"}.get(folds.max() + 1, f"{folds.max() + 1}-fold")
    strangeness = anomaly.score(held_out[: len(tested)])
    params = Candidate(view, spec).params()
    return Outcome(head, anomaly, params, method, tested, strangeness, fit=fitted, notes=notes)
