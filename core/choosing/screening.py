"""Choosing the view, σ and ridge with the full-rank least-squares machine.

Its held-out answers come in closed form, so this is cheap, and what suits it suits the others.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormachines.core.choosing.leave_out import batches_by_size, held_out_fits
from tensormachines.core.choosing.training_set import TrainingSet
from tensormachines.core.choosing.trials import Candidate, Trial
from tensormachines.core.choosing.views import tensors_of
from tensormachines.core.features import Gradients, View
from tensormachines.core.kernels import mean_kernel, typical_column_distance
from tensormachines.core.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array

# σ in typical distances between the same column of two samples; None is the linear kernel.
GRADIENT_WIDTHS = (2.0, 1.0, None)
RAW_WIDTHS = (1.0, 0.6, 2.0, 4.0, None)
RIDGES = (0.03, 0.003, 0.3, 3.0)

# Validation on few samples is noisy: to displace a likelier candidate, another must save this
# many errors.
_TO_CHANGE_KIND, _TO_CHANGE_SETTING = 1.0, 0.1


def better(trial: Trial, best: Trial) -> bool:
    same_kind = type(trial.candidate.view) is type(best.candidate.view)
    errors_saved = (best.loss - trial.loss) * trial.tested.sum()
    return bool(errors_saved > (_TO_CHANGE_SETTING if same_kind else _TO_CHANGE_KIND))


def best_of(trials: Sequence[Trial]) -> Trial:
    """The best trial, where the first is what would be chosen without evidence."""
    winners = [trial for trial in trials[1:] if better(trial, trials[0])]
    return min(winners, key=lambda trial: trial.loss, default=trials[0])


def sigmas_for(view: View, tensors: Array, options: Options) -> list[float | None]:
    """The values of σ that the options allow, the likeliest first."""
    kernel = options.kernel_of(options.algorithm)
    if kernel == "linear" or options.sigma is not None:
        return [options.sigma]
    unit = typical_column_distance(tensors)
    widths = GRADIENT_WIDTHS if isinstance(view, Gradients) else RAW_WIDTHS
    return [width and width * unit for width in widths if width or kernel is None]


class Screening:
    def __init__(self, data: TrainingSet, views: list[View], options: Options) -> None:
        self.tensors = dict(zip(views, tensors_of(views, data.frames), strict=True))
        self.trials: list[Trial] = []
        self._data, self._options = data, options
        self._batches = batches_by_size(data.groups)
        self._targets = np.eye(data.n_classes)[data.classes]

    def run(self, may_mirror: bool) -> Trial:
        """Views first, then mirrored copies and σ for the best of them."""
        views = list(self.tensors)
        sigmas = {view: sigmas_for(view, self.tensors[view], self._options) for view in views}
        # Without edges to go by there are few views, and the best of them depends on σ.
        first = 1 if isinstance(views[0], Gradients) else None
        best = best_of([self._try(view, sigma) for view in views for sigma in sigmas[view][:first]])
        view = best.candidate.view
        if may_mirror and isinstance(view, Gradients):
            best = best_of([best, self._try(view, best.candidate.spec.sigma, mirrored=True)])
        others = sigmas[view][first:] if first else []
        return best_of([best, *(self._try(view, s, best.candidate.mirrored) for s in others)])

    def _try(self, view: View, sigma: float | None, mirrored: bool = False) -> Trial:
        """The best ridge for one kernel."""
        tensors, data = self.tensors[view], self._data
        mirrors = view.mirror(tensors) if mirrored and isinstance(view, Gradients) else None
        gram, variance = _gram(tensors, mirrors, sigma)
        ridges = RIDGES if self._options.ridge is None else (self._options.ridge,)
        penalties = [ridge * variance / (1 + mirrored) for ridge in ridges]
        fits = held_out_fits(gram, self._targets, self._batches, penalties)
        trials = []
        for ridge, values in zip(ridges, fits, strict=True):
            spec = replace(MachineSpec(), rank=None, sigma=sigma, ridge=ridge)
            scores = spec.scheme(data.n_classes).scores(values - 1, np.ones(data.n_classes))
            candidate = Candidate(view, spec, mirrored)
            trials.append(Trial.judge(candidate, scores, data.classes, data.testable))
        self.trials.append(best_of(trials))
        return self.trials[-1]


def _gram(tensors: Array, mirrors: Array | None, sigma: float | None) -> tuple[Array, float]:
    """The kernel matrix, and the variance that ridge is measured in.

    Training on mirrored copies too is the same as averaging the kernel over both forms of a
    sample, at half the penalty. That keeps the system small and the copy with its original.
    """
    others = [tensors] if mirrors is None else [tensors, mirrors]
    if sigma is None:
        centre = np.mean([some.mean(axis=0, dtype=np.float64) for some in others], axis=0)
        rows = [(some - centre).reshape(len(some), -1) for some in others]
        grams = [rows[0] @ some.T for some in rows]
    else:
        grams = [mean_kernel(tensors, some, sigma) for some in others]
    gram = np.mean(grams, axis=0, dtype=np.float64)
    variance = float(grams[0].diagonal().mean(dtype=np.float64) - gram.mean())
    return gram, variance if variance > 1e-14 else 1.0
