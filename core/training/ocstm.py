"""Fitting OCSTM, with a threshold from held-out scores."""

from dataclasses import replace

import numpy as np

from tensormachines.core import priors
from tensormachines.core.machines.scorer import PlaneScorer
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Detector
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.solvers.fit import fit
from tensormachines.core.training.one_class import (
    needs_refitting,
    perturbed_signals,
    refitted_signals,
)
from tensormachines.core.training.result import Result


def fit_ocstm(recipe: Recipe, data: TrainingSet, seed: int) -> Result:
    (part,), compute = recipe.parts, data.features.compute
    refits = needs_refitting(part.view, data)
    is_small = refits or len(data) < priors.MOST_FOR_ONE_CLASS_FOLDS
    count = priors.ONE_CLASS_FOLDS if is_small else priors.FOLDS
    folds = data.folds(count, seed)
    if len(data) > priors.MOST_FOR_ALL_FOLDS and not data.n_folds:
        folds[folds > 0] = -1
    tested = np.flatnonzero(folds >= 0)
    fitted = fit(
        part.view.transform(data.features),
        None,
        part.spec,
        memory_budget=compute.memory_budget,
        progress=lambda done: compute.progress(done, "fitting"),
        folds=None if refits else folds,
    )
    scorer = PlaneScorer(fitted.machine, logarithmic=part.spec.sigma is not None)
    head = Detector([(part.view, scorer)])

    def refit(some: Array) -> PlaneScorer:
        machine = fit(some, None, part.spec, memory_budget=compute.memory_budget).machine
        return replace(scorer, machine=machine)

    if refits:
        held_out = refitted_signals(part.view, data, seed, refit)[:, None]
    elif len(tested):
        assert fitted.held_out is not None
        held_out = scorer.signal(fitted.held_out[tested])
    else:
        held_out = perturbed_signals(head, data, seed)
    least_spread = priors.LEAST_OCSTM_SPREAD * np.abs(held_out).mean(axis=0) + 1e-12
    if scorer.logarithmic:
        least_spread = np.array([priors.LEAST_ONE_CLASS_SPREADS[False]])
    anomaly = AnomalyScale.fit(held_out, np.zeros(1), least_spread, tail=priors.OCSTM_TAIL)
    method = {0: "none", 1: "hold-out"}.get(folds.max() + 1, f"{folds.max() + 1}-fold")
    anomaly_scores = anomaly.score(held_out[: len(tested)])
    return Result(head, anomaly, part.params(), method, tested, anomaly_scores, fit=fitted)
