"""Fitting the one-class `residual` on several views."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import solve_triangular

from tensormachines.core import priors
from tensormachines.core.features.view import View
from tensormachines.core.machines.kernels import kernel_variance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.residual import Residual
from tensormachines.core.machines.scorer import Scorer
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Detector
from tensormachines.core.samples import Array
from tensormachines.core.selection.closed_form_cv import held_out_residuals
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.solvers.least_squares import cholesky
from tensormachines.core.training.one_class import (
    needs_refitting,
    perturbed_signals,
    refitted_signals,
)
from tensormachines.core.training.result import Result


def fit_residual(recipe: Recipe, data: TrainingSet, seed: int) -> Result:
    parts: list[tuple[View, Scorer]] = []
    support, tested = _support_and_tested(data, seed)
    method, signals, notes = "none", [], []
    for part in recipe.parts:
        data.features.compute.progress(len(parts) / len(recipe.parts), "fitting")
        view, refit = part.view, partial(_scorer, spec=part.spec)
        residual, penalty = _fit(view.transform(data.features.take(support)), part.spec)
        if len(support) < len(data) and data.n_folds:
            method = data.leaving_out
            signals.append(refitted_signals(view, data, seed, refit))
            tested = np.arange(len(data))
        elif len(support) < len(data):
            method = "hold-out"
            signals.append(residual.score(view.transform(data.features.take(tested))).signal)
        elif needs_refitting(view, data):
            method = f"{data.folds(priors.ONE_CLASS_FOLDS, seed).max() + 1}-fold"
            signals.append(refitted_signals(view, data, seed, refit))
        elif len(tested):
            method = data.leaving_out
            inverse = residual.whitening.astype(np.float64) @ residual.whitening.T
            signals.append(residual.signal(held_out_residuals(inverse, penalty, data.groups)))
        parts.append((view, residual))
    head = Detector(parts)
    held_out = np.stack(signals, axis=1) if signals else perturbed_signals(head, data, seed)
    is_other = np.array([view.name != parts[0][0].name for view, _ in parts])
    least_spread = np.array([priors.LEAST_ONE_CLASS_SPREADS[view.learns] for view, _ in parts])
    anomaly = AnomalyScale.fit(held_out, priors.OTHER_VIEW_HANDICAP * is_other, least_spread)
    if len(support) < len(data):
        notes = [f"The kernel was approximated on {len(support):,} of the {len(data):,} samples."]
    first, *others = (
        part.view.params() | {"sigma": part.spec.sigma, "ridge": part.spec.ridge}
        for part in recipe.parts
    )
    kernel = "linear" if first["sigma"] is None else "rbf"
    params = {"algorithm": "residual", "kernel": kernel} | first | {"also": others}
    anomaly_scores = anomaly.score(held_out[: len(tested)])
    return Result(head, anomaly, params, method, tested, anomaly_scores, approximations=notes)


def _support_and_tested(data: TrainingSet, seed: int) -> tuple[Array, Array]:
    if len(data) <= priors.MOST_SUPPORT:
        return np.arange(len(data)), np.flatnonzero(data.testable)
    places = np.random.default_rng(seed).permutation(data.units.max() + 1)[data.units]
    order = np.argsort(places, kind="stable")
    support = order[: min(priors.MOST_SUPPORT, len(data) - len(data) // priors.ONE_CLASS_FOLDS)]
    return support, order[places[order] > places[support[-1]]][: priors.MOST_HELD_OUT]


def _fit(tensors: Array, spec: MachineSpec) -> tuple[Residual, float]:
    """The residual, and the penalty that its ridge came to."""
    unfitted = Residual(tensors, spec.sigma, tensors.mean(axis=0), np.empty(0))
    gram = unfitted.kernel(tensors)[0]
    penalty = spec.ridge * kernel_variance(gram)
    whitening = solve_triangular(cholesky(gram, penalty), np.eye(len(gram)), lower=True).T
    return replace(unfitted, whitening=np.ascontiguousarray(whitening)), penalty


def _scorer(tensors: Array, spec: MachineSpec) -> Residual:
    return _fit(tensors[:: -(-len(tensors) // priors.MOST_SUPPORT)], spec)[0]
