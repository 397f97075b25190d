"""Selecting a machine's own settings by refitting it on folds, one setting at a time.

Work is rationed by estimates and never by the clock, so the same data gives the same model.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tensormachines.core import priors
from tensormachines.core.machines.kernels import typical_column_distance
from tensormachines.core.machines.losses import loss_of
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.multiclass import usual_multiclass
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.trials import Trial, best_of
from tensormachines.core.solvers.cost import estimate
from tensormachines.core.solvers.fit import held_out_scores

Change = dict[str, Any]


def given_settings(options: Options) -> Change:
    """The fields of a MachineSpec that the user fixed. In a twin machine `c` sets c1 and c2."""
    names = ("sigma", "c", "nu", "ridge", "tol", "max_iter", "multiclass", "seed")
    settings = {name: getattr(options, name) for name in names}
    settings |= {"c1": options.c1 or options.c, "c2": options.c2 or options.c}
    if options.c2 not in (None, settings["c1"]):  # only a pair has a second plane
        settings["multiclass"] = options.multiclass or "ovo"
    return {name: value for name, value in settings.items() if value is not None}


def at_rank(spec: MachineSpec, rank: int, options: Options, unit: float) -> MachineSpec:
    """unit: the typical column distance."""
    sigma = spec.sigma and min(spec.sigma, unit)
    low = replace(spec, rank=rank, ridge=priors.LOW_RANK_RIDGE, sigma=sigma)
    return replace(low, **given_settings(options))


def first_spec(options: Options, n_classes: int, screened: MachineSpec, unit: float) -> MachineSpec:
    """The likeliest machine that the options allow."""
    spec = replace(screened, loss=loss_of(options.algorithm))
    if not isinstance(options.rank, int):
        return replace(spec, **given_settings(options))
    spec = replace(spec, multiclass=usual_multiclass(spec.sigma is None, n_classes))
    return at_rank(spec, options.rank, options, unit)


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
        self.data, self.whole, self.options, self.shape = data, whole, options, tensors.shape[1:]
        self.column_distance = typical_column_distance(tensors)
        self._tensors, self._start = tensors, start
        self._memory_budget = data.features.compute.memory_budget
        self._seconds_left, self.n_folds = priors.REFINING_SECONDS, data.n_folds or priors.FOLDS
        if not data.n_folds and 2 * self._seconds(start) > priors.REFINING_SECONDS:
            self.n_folds = priors.FEWEST_FOLDS
        self._folds = data.folds(self.n_folds, options.seed)

    def first(self) -> Trial:
        """The starting point, whatever it costs."""
        self._seconds_left -= self._seconds(self._start)
        return self._try(self._start, [self._start.spec], 0.0)[0]

    def run(self) -> Trial:
        """From the first trial."""
        for changes in self._changes(self._start.spec):
            self._vary(best_of(self.trials), changes)
        return best_of(self.trials)

    def allow(self, seconds: float) -> None:
        self._seconds_left = seconds

    def _vary(self, trial: Trial, changes: Sequence[Change]) -> list[Trial]:
        """Tries those changes that the user left open."""
        given, spec = set(given_settings(self.options)), trial.candidate.spec
        specs = [replace(spec, **change) for change in changes if not given & set(change)]
        return self.attempt(trial.candidate, [other for other in specs if other != spec])

    def attempt(self, candidate: Candidate, specs: Sequence[MachineSpec]) -> list[Trial]:
        """Tries the candidate with those specs that time and memory allow."""
        affordable = [spec for spec in specs if self._afford(replace(candidate, spec=spec))]
        return self._try(candidate, affordable, priors.CHANGE) if affordable else []

    def _changes(self, spec: MachineSpec) -> Iterator[list[Change]]:
        """The settings to vary, those that matter most first."""
        options, is_auto = self.options, self.options.algorithm == "auto"
        if not (spec.loss.quadratic and spec.rank is None):  # screening chose that one's ridge
            yield [spec.loss.penalised(spec, factor) for factor in priors.PENALTY_FACTORS]
        if spec.sigma is not None and spec.rank is not None:
            yield [{"sigma": self.column_distance * width} for width in priors.LOW_RANK_WIDTHS]
        if self.data.n_classes > 2:
            yield [{"multiclass": "ovo"}, {"multiclass": "ovr"}]
        if options.rank == "auto" or (is_auto and options.rank is None):
            ranks = (replace(spec, rank=rank).binding_rank(self.shape) for rank in priors.RANKS)
            yield [{"rank": rank} for rank in ranks if rank]

    def _seconds(self, candidate: Candidate) -> float:
        """For all folds; infinite where one would not fit in memory."""
        count = max(2, len(self.data) * (self.n_folds - 1) // self.n_folds * candidate.copies)
        cost = estimate(candidate.spec, count, self.shape, self.data.n_classes, self._memory_budget)
        return self.n_folds * cost.seconds if cost.bytes <= self._memory_budget else math.inf

    def _afford(self, candidate: Candidate) -> bool:
        sizes = len(self.whole), self.shape, self.whole.n_classes, self._memory_budget
        usual, final = self._start.cost(*sizes), candidate.cost(*sizes)
        seconds = self._seconds(candidate)
        too_slow = final.seconds > 2 * usual.seconds + priors.SECONDS_TO_SPARE
        if seconds > self._seconds_left or too_slow or final.bytes > self._memory_budget:
            return False
        self._seconds_left -= seconds
        return True

    def _try(self, candidate: Candidate, specs: list[MachineSpec], prior: float) -> list[Trial]:
        data, budget = self.data, self._memory_budget
        tensors, classes, folds = candidate.with_copies(
            data.features, self._tensors, data.classes, self._folds
        )
        tables = held_out_scores(tensors, classes, specs, folds, memory_budget=budget)
        trials = [
            Trial.of(
                replace(candidate, spec=spec), table[: len(data)], data, prior + self._dear(spec)
            )
            for spec, table in zip(specs, tables, strict=True)
        ]
        self.trials += trials
        return trials

    def _dear(self, spec: MachineSpec) -> float:
        """The prior against a plane for each pair, which makes every answer slower."""
        many_pairs = spec.multiclass == "ovo" and self.whole.n_classes > priors.FEW_CLASSES
        return many_pairs * priors.ALIKE * len(self.data)
