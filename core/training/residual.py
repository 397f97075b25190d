"""Training the one-class `residual` on several views."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from tensormachines.core.features import Gradients, Standardised, View
from tensormachines.core.machines.kernels import kernel_variance, typical_column_distance
from tensormachines.core.machines.machine import Machine
from tensormachines.core.machines.residual import Residual
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Detector
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.candidates import candidate_views
from tensormachines.core.selection.closed_form_cv import held_out_residuals
from tensormachines.core.selection.dataset import Task, TrainingSet
from tensormachines.core.solvers.least_squares import cholesky
from tensormachines.core.training.one_class import (
    FOLDS,
    allowed_sigma,
    refitted_signals,
    spreads_flatter,
    stand_in_signals,
)
from tensormachines.core.training.result import Outcome

_MOST_SUPPORT = 2000
_MOST_HELD_OUT = 3000
_MOST_SINGLE_COLUMNS = 128
_MANY = 50

# A view, its σ in typical column distances, its ridge, and its handicap in the anomaly score.
Recipe = tuple[View, float, float, float]


def train_residual(data: TrainingSet, task: Task) -> Outcome:
    options, signals, settings = task.options, [], []
    parts: list[tuple[View, Machine | Residual]] = []
    recipes = _recipes(data, options)
    support, tested = _support_and_tested(data, options.seed)
    method = "none"
    for view, width, ridge, _ in recipes:
        task.progress(0.2 + 0.7 * len(parts) / len(recipes), "fitting")
        tensors = view(data.frames[support])
        sigma = allowed_sigma(options, "residual", width * typical_column_distance(tensors))
        residual, penalty = _fit_residual(tensors, sigma, options.ridge or ridge)
        if len(support) < len(data):
            method = "hold-out"
            signals.append(residual.signal(residual(view(data.frames[tested]))))
        elif spreads_flatter(view, data):
            method = f"{min(FOLDS, len(np.unique(data.groups)))}-fold"
            refit = partial(_residual_alone, sigma=sigma, ridge=options.ridge or ridge)
            signals.append(refitted_signals(view, data, options.seed, refit))
        elif len(tested):
            method = "leave-one-out"
            inverse = residual.whitening.astype(np.float64) @ residual.whitening.T
            signals.append(residual.signal(held_out_residuals(inverse, penalty, data.groups)))
        parts.append((view, residual))
        settings.append(view.params() | {"sigma": sigma, "ridge": options.ridge or ridge})
    head, notes = Detector(parts), []
    held_out = np.stack(signals, axis=1) if signals else stand_in_signals(head, data, options)
    handicaps = np.array([recipe[-1] for recipe in recipes])
    anomaly = AnomalyScale.fit(held_out, handicaps, np.ones(len(parts)))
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
    held = splits.make_folds(data.classes, data.groups, FOLDS, seed) == 0
    support, tested = (rng.permutation(np.flatnonzero(side)) for side in (~held, held))
    return support[:_MOST_SUPPORT], tested[:_MOST_HELD_OUT]


def _fit_residual(tensors: Array, sigma: float | None, ridge: float) -> tuple[Residual, float]:
    unfitted = Residual(tensors, sigma, tensors.mean(axis=0), np.empty(0))
    gram = unfitted.kernel(tensors)[0]
    penalty = ridge * kernel_variance(gram)
    whitening = solve_triangular(cholesky(gram, penalty), np.eye(len(gram)), lower=True).T
    return replace(unfitted, whitening=np.ascontiguousarray(whitening)), penalty


def _residual_alone(tensors: Array, sigma: float | None, ridge: float) -> Residual:
    return _fit_residual(tensors, sigma, ridge)[0]
