"""Selecting for one class. With no errors to go by, fixed rules choose."""

from dataclasses import replace

from tensormachines.core import priors
from tensormachines.core.chunks import probe
from tensormachines.core.features.view import Need
from tensormachines.core.machines.kernels import has_still_column, typical_column_distance
from tensormachines.core.machines.losses import ONE_CLASS_HINGE
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.selection.refining import given_settings
from tensormachines.core.selection.views import (
    Names,
    candidate_views,
    residual_views,
    tensors_of,
)

_STILL_COLUMN = (
    "Full rank was used: a column of the samples hardly varies, and at rank 1 the machine would "
    "watch that column alone."
)


def select_ocstm(data: TrainingSet, options: Options, names: Names) -> tuple[Recipe, None]:
    options = replace(options, algorithm="ocstm")
    view = candidate_views(Need(data.features, options, centred=options.kernel != "linear"), names)[
        0
    ]
    tensors = view.transform(data.features.take(probe(len(data))))
    rank, notes = options.rank or 1, []
    if options.rank is None and options.kernel != "linear" and has_still_column(tensors):
        rank, notes = "full", [_STILL_COLUMN]
    sigma = _sigma(options, priors.OCSTM_WIDTH, tensors)
    spec = MachineSpec(ONE_CLASS_HINGE, rank if isinstance(rank, int) else None, sigma)
    part = Candidate(view, replace(spec, **given_settings(options)))
    return Recipe("ocstm", [part], len(data), 1, bool(data.testable.any()), notes=notes), None


def select_residual(data: TrainingSet, options: Options, names: Names) -> tuple[Recipe, None]:
    options = replace(options, algorithm="residual")
    watched = residual_views(Need(data.features, options), names)
    if options.sigma or options.kernel == "linear":  # a given σ is in the units of one view
        watched = watched[:1]
    some = tensors_of([one.view for one in watched], data.features.take(probe(len(data))))
    parts = []
    for (view, (width, ridge)), tensors in zip(watched, some, strict=True):
        sigma = _sigma(options, width, tensors)
        parts.append(
            Candidate(view, MachineSpec(rank=None, sigma=sigma, ridge=options.ridge or ridge))
        )
    return Recipe("residual", parts, len(data), 1, bool(data.testable.any())), None


def _sigma(options: Options, width: float, tensors: Array) -> float | None:
    if options.kernel_of(options.algorithm) == "linear":
        return None
    return options.sigma or width * typical_column_distance(tensors)
