"""Held-out signals for the one-class fits, where no closed form gives them."""

from collections.abc import Callable

import numpy as np

from tensormachines.core import priors
from tensormachines.core.features.view import View
from tensormachines.core.machines.scorer import Scorer
from tensormachines.core.model.heads import Detector, viewed_by
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet


def needs_refitting(view: View, data: TrainingSet) -> bool:
    """Whether a sample looks more ordinary than a new one for having helped to fit the view.

    The gain in each entry falls as 1 / samples, and over all entries the noise as 1 / √entries.
    """
    few = len(data) < min(10 * np.sqrt(data.features.frames[0].size), priors.MOST_TO_REFIT)
    return view.learns and few and bool(data.testable.any())


def refitted_signals(
    view: View, data: TrainingSet, seed: int, fit_scorer: Callable[[Array], Scorer]
) -> Array:
    """(sample,), each from a view and a scorer that never saw it."""
    folds = data.folds(priors.ONE_CLASS_FOLDS, seed)
    signals = np.empty(len(data))
    for fold in range(folds.max() + 1):
        rest, held = data.features.take(folds != fold), data.features.take(folds == fold)
        own = view.refit(rest)
        signals[folds == fold] = fit_scorer(own.transform(rest)).score(own.transform(held)).signal
    return signals


def perturbed_signals(head: Detector, data: TrainingSet, seed: int) -> Array:
    return head.outputs(viewed_by(head, data.perturbed(seed)[0])).signals
