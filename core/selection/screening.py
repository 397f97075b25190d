"""Choosing the view, σ and ridge with the full-rank least-squares machine.

Its held-out answers come in closed form, so this is cheap, and what suits it suits the others.
"""

import math
from dataclasses import replace

import numpy as np

from tensormachines.core.features import Gradients, Raw, Standardised, View
from tensormachines.core.machines.kernels import mean_kernel, typical_column_distance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection.candidates import further_views, tensors_of
from tensormachines.core.selection.closed_form_cv import held_out_fits
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.trials import Candidate, Trial, best_of

# σ in typical distances between the same column of two samples (None is the linear kernel), each
# with its doubt: the errors that it must save to be preferred.
_GRADIENT_WIDTHS = {2.0: 0.0, 1.0: 0.2, None: 0.2}
_RAW_WIDTHS = {1.0: 0.0, 2.0: 0.0, 0.6: 0.1, 4.0: 0.5, None: 0.25}
_STANDARDISED_WIDTHS = {0.75: 0.0, 2.0: 0.0, 4.0: 0.5, None: 0.25}
_RIDGES = (0.001, 0.01, 0.1, 1.0, 10.0)
_DOUBT_A_DECADE = 0.4
_DOUBT_OF_VIEW, _DOUBT_OF_KIND, _DOUBT_OF_COPIES = 0.1, 1.0, 0.05
_MOST_CLASSES_FOR_DUELS = 6
_NEARLY_FAULTLESS = 0.98


def sigmas_for(view: View, tensors: Array, options: Options) -> dict[float | None, float]:
    """The values of σ that the options allow, the likeliest first, with their doubts."""
    kernel = options.kernel_of(options.algorithm)
    if kernel == "linear" or options.sigma is not None:
        return {options.sigma: 0.0}
    unit = typical_column_distance(tensors)
    by_kind = {Gradients: _GRADIENT_WIDTHS, Raw: _RAW_WIDTHS, Standardised: _STANDARDISED_WIDTHS}
    widths = by_kind[type(view)]
    return {width and width * unit: doubt for width, doubt in widths.items() if width or not kernel}


def likeliest_ridge(view: View) -> float:
    return 0.01 if isinstance(view, Gradients) else 0.1


class Screening:
    def __init__(self, data: TrainingSet, views: list[View], options: Options) -> None:
        self.tensors = dict(zip(views, tensors_of(views, data.frames), strict=True))
        self.trials: list[Trial] = []
        self._data, self._options, self._views = data, options, views
        self._sigmas = {view: sigmas_for(view, self.tensors[view], options) for view in views}

    def run(self, n_samples: int, may_mirror: bool) -> Trial:
        """Views first, then mirrored copies and σ for the best. n_samples: of the whole set."""
        # With few entries, a class that lies between others is hard to part from all the rest.
        duels = not self._data.pictorial and 2 < self._data.n_classes <= _MOST_CLASSES_FOR_DUELS
        duels = duels and self._options.multiclass != "ovr"
        plain = MachineSpec(rank=None, multiclass="ovo" if duels else "ovr")
        # A small view costs little to try at every σ, and its rank depends on σ.
        for view in self._views:
            is_cheap = not self._data.pictorial and self.tensors[view][0].size <= 1000
            for sigma in list(self._sigmas[view])[: None if is_cheap else 1]:
                self._try(Candidate(view, replace(plain, sigma=sigma)))
        self._go_further(n_samples)
        best = best_of(self.trials).candidate
        if may_mirror and isinstance(best.view, Gradients):
            self._try(replace(best, mirrored=True))
            best = best_of(self.trials).candidate
        tried = {trial.candidate.spec.sigma for trial in self.trials}
        for sigma in self._sigmas[best.view]:
            if sigma not in tried:
                self._try(replace(best, spec=replace(best.spec, sigma=sigma)))
        return best_of(self.trials)

    def _go_further(self, n_samples: int) -> None:
        best = best_of(self.trials)
        if best.accuracy >= _NEARLY_FAULTLESS:
            return
        views = further_views(self._views[0], best.candidate.view, self._data.shape, n_samples)
        for view, tensors in zip(views, tensors_of(views, self._data.frames), strict=True):
            self.tensors[view] = tensors
            self._sigmas[view] = sigmas_for(view, tensors, self._options)
            spec = replace(best.candidate.spec, sigma=next(iter(self._sigmas[view])))
            self._try(Candidate(view, spec))

    def with_shifts(self, best: Trial) -> Trial:
        self._try(replace(best.candidate, shifted=True))
        return best_of([best, self.trials[-1]])

    def _try(self, candidate: Candidate) -> None:
        """Records the best ridge for one kernel."""
        data, view, spec = self._data, candidate.view, candidate.spec
        unmirrored = replace(candidate, mirrored=False)
        tensors, classes, groups = unmirrored.with_copies(
            data.frames, self.tensors[view], data.classes, data.groups
        )
        mirrors = (
            view.mirror(tensors) if candidate.mirrored and isinstance(view, Gradients) else None
        )
        gram, variance = _gram(tensors, mirrors, spec.sigma)
        ridges = _RIDGES if self._options.ridge is None else (self._options.ridge,)
        penalties = np.array(ridges) * variance / (1 + candidate.mirrored)
        tables = _held_out_scores(gram, classes, groups, spec, penalties, len(data))
        doubt, trials = self._doubt(candidate), []
        for ridge, scores in zip(ridges, tables, strict=True):
            decades = abs(math.log10(ridge / likeliest_ridge(view))) * (len(ridges) > 1)
            ridged = replace(candidate, spec=replace(spec, ridge=ridge))
            trials.append(Trial.judge(ridged, scores, data, doubt + _DOUBT_A_DECADE * decades))
        self.trials.append(best_of(trials))

    def _doubt(self, candidate: Candidate) -> float:
        view, first = candidate.view, self._views[0]
        alike = isinstance(view, Gradients) and isinstance(first, Gradients)
        doubt = 0.0 if view is first else _DOUBT_OF_VIEW if alike else _DOUBT_OF_KIND
        # Mirrors help more often than not, even where a small set cannot show it.
        copies = _DOUBT_OF_COPIES * (candidate.mirrored - candidate.shifted)
        return doubt + self._sigmas[view][candidate.spec.sigma] - copies


def _held_out_scores(
    gram: Array, classes: Array, groups: Array, spec: MachineSpec, penalties: Array, count: int
) -> list[Array]:
    """For each penalty, the scores (sample, class) of the first `count` samples."""
    n_classes = int(classes.max()) + 1
    scheme = spec.scheme(n_classes)
    if scheme.pairwise:
        duels = [
            held_out_fits(
                gram, (classes == pair[0])[:, None], groups, penalties, np.isin(classes, pair)
            )
            for pair in scheme.pairs
        ]
        first_sides = np.concatenate(duels, axis=2)
        fits = np.concatenate([first_sides, 1 - first_sides], axis=2)[..., : scheme.n_planes]
    else:
        fits = held_out_fits(gram, np.eye(n_classes)[classes], groups, penalties)
    return [scheme.scores(fit[:count] - 1, np.ones(scheme.n_planes)) for fit in fits]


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
    gram = np.asarray(np.mean(grams, axis=0, dtype=np.float64))
    variance = float(grams[0].diagonal().mean(dtype=np.float64) - gram.mean())
    return gram, variance if variance > 1e-14 else 1.0
