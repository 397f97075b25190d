"""Training OCSTM, with a threshold from held-out scores."""

from dataclasses import replace

import numpy as np

from tensormachines.core.machines.kernels import has_still_column, typical_column_distance
from tensormachines.core.machines.machine import Machine, MachineSpec
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Detector
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.candidates import candidate_views
from tensormachines.core.selection.dataset import Task, TrainingSet
from tensormachines.core.selection.refining import given_settings
from tensormachines.core.selection.trials import Candidate
from tensormachines.core.solvers.fit import fit
from tensormachines.core.training.one_class import (
    FOLDS,
    allowed_sigma,
    refitted_signals,
    spreads_flatter,
    stand_in_signals,
)
from tensormachines.core.training.result import Outcome

_MOST_FOR_ALL_FOLDS = 1000
_STILL_COLUMN = (
    "Full rank was used: a column of the samples hardly varies, and at rank 1 the machine would "
    "watch that column alone."
)


def train_ocstm(data: TrainingSet, task: Task) -> Outcome:
    options = replace(task.options, algorithm="ocstm")
    views = candidate_views(data, options, centred=options.kernel != "linear")
    view = views[0]
    tensors, rank, notes = view(data.frames), options.rank_of(), []
    if options.rank is None and options.kernel != "linear" and has_still_column(tensors):
        rank, notes = "full", [_STILL_COLUMN]
    # Rank one degrades quickly with a wider σ.
    sigma = allowed_sigma(options, "ocstm", 0.6 * typical_column_distance(tensors))
    spec = MachineSpec("one_class_hinge", rank if isinstance(rank, int) else None, sigma)
    spec = replace(spec, **given_settings(options))
    refits = spreads_flatter(view, data)
    folds = splits.make_folds(
        data.classes, data.groups, FOLDS if refits or len(data) < 100 else 5, options.seed
    )
    if len(data) > _MOST_FOR_ALL_FOLDS:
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
        held_out = refitted_signals(view, data, options.seed, refit)[:, None]
    elif len(tested):
        assert fitted.held_out is not None
        held_out = -fitted.held_out[tested]
    else:
        held_out = stand_in_signals(head, data, options)
    least_spread = 0.1 * np.abs(held_out).mean(axis=0) + 1e-12
    # Its score is bounded, and strangers crowd near the bound: a long tail would pass them all.
    anomaly = AnomalyScale.fit(held_out, np.zeros(1), least_spread, tail=0.1)
    method = {0: "none", 1: "hold-out"}.get(folds.max() + 1, f"{folds.max() + 1}-fold")
    strangeness = anomaly.score(held_out[: len(tested)])
    params = Candidate(view, spec).params()
    return Outcome(head, anomaly, params, method, tested, strangeness, fit=fitted, notes=notes)
