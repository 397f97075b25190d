"""Fitting a one-class model on the patches of good photos, with a threshold from held-out ones."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.ndimage import rotate

from tensormachines.core.features.inputs import Features
from tensormachines.core.features.patches import photo_patches
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.patches import PatchScorer, Scale, Term
from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Detector
from tensormachines.core.originals import Original
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.solvers.fit import Fit
from tensormachines.core.training.patch_fits import Fitter, GoodPatches, PlaneFitter, nearest_fitter
from tensormachines.core.training.result import Result

_FOLDS = {"residual": 20, "ocstm": 5}
# Most patches kept at each scale. They bound the model's size and its time to answer.
_BANKS: dict[Scale, int] = {"fine": 3072, "coarse": 6144, "whole": 512, "layout": 512}
# Of the coarse patches, so that what few good photos show is not lost among thousands.
_RAREST_COARSE = 2048
# For the patches, the whole picture and its layout. The patches speak first, by this many spreads,
# since the others also react to harmless changes.
_HANDICAPS = np.array([0.0, 1.25, 3.0])
_LEAST_SPREADS = np.array([0.5, 1.0, 2.5])
# Past the highest held-out score, the spreads that make a false alarm e times rarer.
_TAIL = 0.4
_TURNED_COPIES, _MOST_DEGREES = 8, 20
# Another good part is odder than a copy, by about one spread of the signals. With it, one photo
# gives about 6% false alarms over eight sets where 5% are asked for.
_COPY_MARGIN = 0.5
# Where extracting and fitting end, as shares of the progress.
_EXTRACTED, _FITTED = 0.75, 0.85

# The terms of one scorer, each with the way to fit its distance.
Plan = list[tuple[Scale, float, Fitter]]


def fit_inspection(recipe: Recipe, data: TrainingSet, seed: int) -> Result:
    first, features, compute = recipe.parts[0], data.features, data.features.compute
    # The results go to the originals' caches, which may be on disk, and are not gathered here.
    compute.during(0, _EXTRACTED).map(
        lambda index: len(photo_patches(features, index).whole),
        range(len(data)),
        "looking at photos",
    )
    fitting = _at(features, _EXTRACTED)
    folds = splits.make_folds(data.classes, data.groups, _FOLDS[recipe.family], seed)
    plans = _plans(first.spec, partial(GoodPatches, fitting, folds=folds.clip(0), seed=seed))
    count = folds.max() + 1
    signals = _held_out_signals(plans, features, folds) if count else None
    scorers = _scorers(plans, None)
    if signals is None:
        signals = _signals(scorers, _turned_copies(fitting), np.arange(_TURNED_COPIES))
        signals += _COPY_MARGIN

    head, tested = Detector([(first.view, one) for one in scorers]), np.flatnonzero(folds >= 0)
    anomaly = AnomalyScale.fit(
        signals, _HANDICAPS[: len(plans)], _LEAST_SPREADS[: len(plans)], _TAIL
    )
    anomaly = replace(anomaly, shrunk=True)
    is_each_alone = count == len(np.unique(data.groups))
    method = "none" if not count else "leave-one-out" if is_each_alone else f"{count}-fold"
    return Result(
        head,
        anomaly,
        _params(recipe),
        method,
        tested,
        anomaly.score(signals[: len(tested)]),
        fit=_latest_fit(plans),
    )


def _at(features: Features, share: float) -> Features:
    """For a step that reports no progress of its own, but can be stopped."""
    return replace(features, compute=features.compute.during(share, share))


def _plans(spec: MachineSpec, good: Callable[[Scale], GoodPatches]) -> list[Plan]:
    """The scorer of patches and, for `residual`, those of the whole picture and its layout."""
    fine, coarse = good("fine"), good("coarse")
    # The fine scale finds more defects; the coarse one raises fewer alarms where the light varies.
    if spec.loss.one_class:
        return [
            [("fine", 1.0, PlaneFitter(fine, spec)), ("coarse", 0.4, PlaneFitter(coarse, spec))]
        ]
    patches: Plan = [
        ("fine", 0.8, partial(fine.mahalanobis, spec.ridge)),
        ("fine", 0.3, nearest_fitter(fine, _BANKS["fine"])),
        ("coarse", 0.8, nearest_fitter(coarse, _BANKS["coarse"], _RAREST_COARSE)),
    ]
    others: tuple[Scale, ...] = ("whole", "layout")
    return [patches, *([(one, 1.0, nearest_fitter(good(one), _BANKS[one]))] for one in others)]


def _scorers(plans: list[Plan], without: int | None) -> list[PatchScorer]:
    return [
        PatchScorer([Term(scale, weight, fitter(without)) for scale, weight, fitter in plan])
        for plan in plans
    ]


def _held_out_signals(plans: list[Plan], features: Features, folds: Array) -> Array:
    """(sample, scorer), each from scorers that never saw its group."""
    signals, count = np.empty((len(folds), len(plans))), folds.max() + 1
    for fold in range(count):
        held = np.flatnonzero(folds == fold)
        share = _FITTED + (1 - _FITTED) * fold / count
        features.compute.progress(share, "validating")
        signals[held] = _signals(_scorers(plans, fold), _at(features, share), held)
    return signals


def _signals(scorers: list[PatchScorer], features: Features, indices: Array) -> Array:
    def of_one(index: int) -> list[float]:
        photo = photo_patches(features, index)
        return [scorer.map_of(photo).signal for scorer in scorers]

    return np.array(features.compute.map(of_one, indices.tolist(), "validating"))


def _turned_copies(features: Features) -> Features:
    """Where nothing can be held out: copies stand for other good parts."""
    assert features.originals is not None
    copies = []
    for at, degrees in enumerate(np.linspace(-_MOST_DEGREES, _MOST_DEGREES, _TURNED_COPIES)):
        picture = features.originals[at % len(features)].picture()
        mirrored = picture[:: (-1) ** (at // 2), :: (-1) ** at]
        copies.append(Original.of(rotate(mirrored, degrees, reshape=False, mode="reflect")))
    return replace(features, originals=copies)


def _latest_fit(plans: list[Plan]) -> Fit | None:
    """OCSTM's at the fine scale, whose convergence is reported."""
    _, _, fitter = plans[0][0]
    return fitter.latest if isinstance(fitter, PlaneFitter) else None


def _params(recipe: Recipe) -> dict[str, Any]:
    part = recipe.parts[0]
    if recipe.family == "ocstm":
        return part.params()
    return {"algorithm": "residual", "ridge": part.spec.ridge} | part.view.params()
