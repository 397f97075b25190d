"""Selecting the view, σ and ridge with the full-rank least-squares machine.

Its held-out answers come in closed form, so this is cheap, and what suits it suits the others.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormachines.core import priors
from tensormachines.core.features.view import View
from tensormachines.core.machines.kernels import typical_column_distance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.closed_form_cv import held_out_fits
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.refining import first_spec
from tensormachines.core.selection.trials import Trial, best_of
from tensormachines.core.selection.views import tensors_of
from tensormachines.core.solvers.kernel_ridge import gram_and_variance

# Samples. A larger kernel keeps several BLAS threads busy by itself, and its memory counts.
_MOST_SIDE_BY_SIDE = 400


def sigmas_for(view: View, tensors: Array, options: Options) -> dict[float | None, float]:
    """The values of σ that the options allow, the likeliest first, with their priors."""
    kernel = options.kernel_of(options.algorithm)
    if kernel == "linear" or options.sigma is not None:
        return {options.sigma: 0.0}
    unit, widths = typical_column_distance(tensors), view.priors.widths
    return {width and width * unit: prior for width, prior in widths.items() if width or not kernel}


class Screening:
    """data: what the trials run on; a part of `whole`, on which the winner will be fitted.

    trials: the best ridge for each kernel. all_trials: every ridge.
    """

    def __init__(self, data: TrainingSet, whole: TrainingSet, options: Options) -> None:
        self.tensors: dict[View, Array] = {}
        self.trials: list[Trial] = []
        self.all_trials: list[Trial] = []
        self._data, self._whole, self._options = data, whole, options
        self._sigmas: dict[View, dict[float | None, float]] = {}
        self._view_priors: dict[View, float] = {}

    def run(self, views: Sequence[View], may_mirror: bool) -> Trial:
        """Views first, then mirrored copies and σ for the best. It may be run on more views."""
        pictorial, n_classes = self._data.features.pictorial, self._data.n_classes
        in_pairs = not pictorial and 2 < n_classes <= priors.FEW_CLASSES
        in_pairs = in_pairs and self._options.multiclass != "ovr"
        plain, first = MachineSpec(rank=None, multiclass="ovo" if in_pairs else "ovr"), views[0]
        self._transform(views, first)
        self._try(*(self._likeliest(view, plain) for view in views))
        self._go_further(first)
        best = best_of(self.trials).candidate
        if may_mirror and best.view.augments and not best.mirrored:
            self._try(replace(best, mirrored=True))
            best = best_of(self.trials).candidate
        tried = {
            trial.candidate.spec.sigma for trial in self.trials if trial.candidate.view == best.view
        }
        others = (sigma for sigma in self._sigmas[best.view] if sigma not in tried)
        self._try(*(replace(best, spec=replace(best.spec, sigma=sigma)) for sigma in others))
        return best_of(self.trials)

    def _likeliest(self, view: View, spec: MachineSpec) -> Candidate:
        return Candidate(view, replace(spec, sigma=next(iter(self._sigmas[view]))))

    def _transform(self, views: Sequence[View], first: View) -> None:
        costly = float(np.interp(len(self._data), *priors.COSTLY))
        for view, tensors in zip(views, tensors_of(views, self._data.features), strict=True):
            self.tensors[view] = tensors
            self._sigmas[view] = sigmas_for(view, tensors, self._options)
            is_alike = view.kind == first.kind or view.costly
            prior = view.priors.variant if is_alike else priors.OTHER_VIEW
            self._view_priors[view] = prior * (view is not first) + view.costly * costly

    def _go_further(self, first: View) -> None:
        best = best_of(self.trials)
        if best.accuracy >= priors.GOOD_ENOUGH:
            return
        leader = best.candidate.view if best.candidate.view.kind == first.kind else first
        self._transform(views := leader.further(self._data.features), first)
        self._try(*(self._likeliest(view, best.candidate.spec) for view in views))

    def with_shifts(self, best: Trial) -> Trial:
        self._try(replace(best.candidate, shifted=True))
        return best_of([best, self.trials[-1]])

    def _try(self, *candidates: Candidate) -> None:
        """Those with which the whole set would fit in memory, and always a first."""
        wanted = [
            candidate
            for at, candidate in enumerate(candidates)
            if not (at or self.trials) or self._fits(candidate)
        ]
        compute = self._data.features.compute
        if len(self._data) > _MOST_SIDE_BY_SIDE:
            compute = replace(compute, threads=1)
        for trials in compute.quietly(self._each_ridge, wanted):
            self.trials.append(best_of(trials))
            self.all_trials += trials

    def _each_ridge(self, candidate: Candidate) -> list[Trial]:
        data, view = self._data, candidate.view
        ridges = priors.RIDGES if self._options.ridge is None else (self._options.ridge,)
        tables = leave_one_out_scores(candidate, self.tensors[view], data, ridges)
        copies = priors.MIRRORED * candidate.mirrored + priors.SHIFTED * candidate.shifted
        prior = self._view_priors[view] + self._sigmas[view][candidate.spec.sigma] + copies
        trials = []
        for ridge, scores in zip(ridges, tables, strict=True):
            decades = abs(math.log10(ridge / view.priors.ridge)) * (len(ridges) > 1)
            ridged = replace(candidate, spec=replace(candidate.spec, ridge=ridge))
            trials.append(Trial.of(ridged, scores, data, prior + priors.RIDGE_DECADE * decades))
        return trials

    def _fits(self, candidate: Candidate) -> bool:
        """As the machine that the options name."""
        n_samples, n_classes = len(self._whole), self._whole.n_classes
        tensors, budget = self.tensors[candidate.view], self._data.features.compute.memory_budget
        spec = first_spec(self._options, n_classes, candidate.spec, 1.0)
        cost = replace(candidate, spec=spec).cost(n_samples, tensors.shape[1:], n_classes, budget)
        return cost.bytes <= budget


def leave_one_out_scores(
    candidate: Candidate, tensors: Array, data: TrainingSet, ridges: Sequence[float]
) -> list[Array]:
    """For each ridge, the scores (sample, class) of a machine that never saw the sample's group."""
    tensors, classes, groups = replace(candidate, mirrored=False).with_copies(
        data.features, tensors, data.classes, data.groups
    )
    mirrors = candidate.view.mirror(tensors) if candidate.mirrored else None
    gram, variance = gram_and_variance(tensors, mirrors, candidate.spec.sigma)
    gram = gram.astype(np.float64, copy=False)
    penalties = np.array(ridges) * variance / (1 + candidate.mirrored)
    return _held_out_scores(gram, classes, groups, candidate.spec, penalties, len(data))


def _held_out_scores(
    gram: Array, classes: Array, groups: Array, spec: MachineSpec, penalties: Array, count: int
) -> list[Array]:
    """For each penalty, the scores (sample, class) of the first `count` samples."""
    n_classes = int(classes.max()) + 1
    scheme = spec.scheme(n_classes)
    if scheme.pairwise:
        pairs = [
            held_out_fits(
                gram, (classes == pair[0])[:, None], groups, penalties, np.isin(classes, pair)
            )
            for pair in scheme.pairs
        ]
        first_sides = np.concatenate(pairs, axis=2)
        fits = np.concatenate([first_sides, 1 - first_sides], axis=2)[..., : scheme.n_planes]
    else:
        fits = held_out_fits(gram, np.eye(n_classes)[classes], groups, penalties)
    norms = np.ones(scheme.n_planes)
    return [scheme.scores(fit[:count] - 1, norms).astype(np.float32) for fit in fits]
