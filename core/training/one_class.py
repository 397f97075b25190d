"""What the one-class trainers share. With no errors to choose by, fixed rules choose for both."""

from collections.abc import Callable

import numpy as np

from tensormachines.core.features import Standardised, View
from tensormachines.core.machines.machine import Machine
from tensormachines.core.machines.residual import Residual
from tensormachines.core.model.heads import Detector, viewed_by
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.dataset import TrainingSet

FOLDS = 10
_MOST_TO_REFIT = 300


def allowed_sigma(options: Options, algorithm: str, chosen: float) -> float | None:
    return None if options.kernel_of(algorithm) == "linear" else options.sigma or chosen


def spreads_flatter(view: View, data: TrainingSet) -> bool:
    """Whether a sample looks more ordinary than a new one for having helped to set the spreads.

    The gain in each entry falls as 1 / samples, and over all entries the noise as 1 / √entries.
    """
    few = len(data) < min(10 * np.sqrt(data.frames[0].size), _MOST_TO_REFIT)
    return isinstance(view, Standardised) and few and bool(data.testable.any())


def refitted_signals(
    view: View,
    data: TrainingSet,
    seed: int,
    fit_scorer: Callable[[Array], Machine | Residual],
) -> Array:
    """(sample,), each from spreads and a scorer that never saw it."""
    assert isinstance(view, Standardised)
    folds, signals = splits.make_folds(data.classes, data.groups, FOLDS, seed), np.empty(len(data))
    for fold in range(folds.max() + 1):
        rest, held = data.frames[folds != fold], data.frames[folds == fold]
        own = Standardised.fit(rest, view.shape, centred=bool(view.centre.any()))
        head = Detector([(own, fit_scorer(own(rest)))])
        signals[folds == fold] = head.judge([own(held)])[1][:, 0]
    return signals


def stand_in_signals(head: Detector, data: TrainingSet, options: Options) -> Array:
    return head.judge(viewed_by(head, data.stand_ins(options.seed)[0]))[1]
