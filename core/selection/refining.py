"""Selecting a machine's own settings by refitting it on folds, one setting at a time.

Work is rationed by estimates and never by the clock, so the same data gives the same model.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tensormachines.core import priors
from tensormachines.core.machines.kernels import typical_column_distance
from tensormachines.core.machines.losses import HINGE, loss_of
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.multiclass import usual_multiclass
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.splits import make_folds
from tensormachines.core.selection.trials import Candidate, Trial, best_of
from tensormachines.core.solvers.cost import estimate
from tensormachines.core.solvers.fit import held_out_scores


def given_settings(options: Options) -> dict[str, Any]:
    """The fields of a MachineSpec that the user fixed. In a twin machine `c` sets c1 and c2."""
    names = ("sigma", "c", "nu", "ridge", "tol", "max_iter", "multiclass", "seed")
    settings = {name: getattr(options, name) for name in names}
    settings |= {"c1": options.c1 or options.c, "c2": options.c2 or options.c}
    if options.c2 not in (None, settings["c1"]):  # only a pair has a second plane
        settings["multiclass"] = options.multiclass or "ovo"
    return {name: value for name, value in settings.items() if value is not None}


def first_spec(options: Options, n_classes: int, screened: MachineSpec, unit: float) -> MachineSpec:
    """The likeliest machine that the options allow. unit: the typical column distance."""
    rank = options.rank_of()
    spec = replace(screened, loss=loss_of(options.algorithm))
    if isinstance(rank, int):
        spec = replace(spec, rank=rank, multiclass=usual_multiclass(spec.sigma is None, n_classes))
        spec = replace(
            spec, ridge=priors.LOW_RANK_RIDGE, sigma=spec.sigma and min(spec.sigma, unit)
        )
    return replace(spec, **given_settings(options))


class Refining:
    """data: what the trials run on; a part of `whole`, on which the winner will be fitted."""

    def __init__(
        self,
        data: TrainingSet,
        whole: TrainingSet,
        tensors: Array,
        options: Options,
        start: Candidate,
    ) -> None:
        self.trials: list[Trial] = []
        self._data, self._tensors, self._options, self._start = data, tensors, options, start
        self._memory_budget = data.features.compute.memory_budget
        self._whole, self._seconds_left = whole, priors.REFINING_SECONDS
        self.n_folds = priors.FOLDS
        if 2 * self._seconds(start.spec) > priors.REFINING_SECONDS:
            self.n_folds = priors.FEWEST_FOLDS
        self._folds = make_folds(data.classes, data.groups, self.n_folds, options.seed)

    def run(self) -> Trial:
        self._seconds_left -= self._seconds(self._start.spec)
        self._try([self._start.spec], 0.0)
        given = set(given_settings(self._options))
        for changes in self._changes(self._start.spec):
            spec = best_of(self.trials).candidate.spec
            specs = [replace(spec, **change) for change in changes if not given & set(change)]
            self._try(
                [other for other in specs if other != spec and self._afford(other)], priors.CHANGE
            )
        return best_of(self.trials)

    def _changes(self, spec: MachineSpec) -> Iterator[list[dict[str, Any]]]:
        """The settings to vary, those that matter most first."""
        options, shape = self._options, self._tensors.shape[1:]
        if options.algorithm != "auto" or spec.rank is not None:
            yield [spec.loss.penalised(spec, factor) for factor in priors.PENALTY_FACTORS]
        if spec.sigma is not None and spec.rank is not None:
            unit = typical_column_distance(self._tensors)
            yield [{"sigma": unit * width} for width in priors.LOW_RANK_WIDTHS]
        if self._data.n_classes > 2:
            yield [{"multiclass": "ovo"}, {"multiclass": "ovr"}]
        penalties = (options.ridge, options.c, options.c1, options.c2)
        if options.algorithm == "auto" and all(one is None for one in penalties):
            yield [{"loss": HINGE, "relative_c": c} for c in priors.HINGE_WEIGHTS]
        if options.rank_of() == "auto":
            yield [{"rank": r} for r in priors.RANKS if replace(spec, rank=r).binding_rank(shape)]
        if spec.loss.twin:
            yield [{"c1": c, "c2": c} for c in priors.RIVAL_WEIGHTS]

    def _fit_seconds(self, spec: MachineSpec, count: int, n_classes: int) -> float:
        """Infinite where it would not fit in memory."""
        shape, budget = self._tensors.shape[1:], self._memory_budget
        cost = estimate(spec, max(2, count * self._start.copies), shape, n_classes, budget)
        return cost.seconds if cost.bytes <= budget else math.inf

    def _seconds(self, spec: MachineSpec) -> float:
        """For all folds."""
        count = len(self._data) * (self.n_folds - 1) // self.n_folds
        return self.n_folds * self._fit_seconds(spec, count, self._data.n_classes)

    def _afford(self, spec: MachineSpec) -> bool:
        usual, final = (
            self._fit_seconds(one, len(self._whole), self._whole.n_classes)
            for one in (self._start.spec, spec)
        )
        seconds = self._seconds(spec)
        if seconds > self._seconds_left or final > 2 * usual + priors.SECONDS_TO_SPARE:
            return False
        self._seconds_left -= seconds
        return True

    def _try(self, specs: list[MachineSpec], prior: float) -> None:
        if not specs:
            return
        data, budget = self._data, self._memory_budget
        tensors, classes, folds = self._start.with_copies(
            data.features, self._tensors, data.classes, self._folds
        )
        tables = held_out_scores(tensors, classes, specs, folds, memory_budget=budget)
        for spec, scores in zip(specs, tables, strict=True):
            candidate = replace(self._start, spec=spec)
            self.trials.append(Trial.of(candidate, scores[: len(data)], data, prior))
