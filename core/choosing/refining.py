"""Choosing a machine's own settings by refitting it on folds, one setting at a time.

Work is rationed by estimates and never by the clock, so the same data gives the same model.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tensormachines.core.choosing.screening import best_of
from tensormachines.core.choosing.splits import make_folds
from tensormachines.core.choosing.training_set import Task, TrainingSet
from tensormachines.core.choosing.trials import Candidate, Trial
from tensormachines.core.cost import estimate
from tensormachines.core.kernels import typical_column_distance
from tensormachines.core.machine import Loss, MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.solvers import held_out_scores

FOLDS = 5
_SECONDS = 1.0
_LOSSES: dict[str, Loss] = {"tstm": "twin_hinge", "stm": "hinge", "ocstm": "one_class_hinge"}
_MOST_CLASSES_FOR_DUELS = 100


def given_settings(options: Options) -> dict[str, Any]:
    """The fields of a MachineSpec that the user fixed. `c` stands for c1 and c2 of a twin machine."""
    names = ("sigma", "c", "nu", "ridge", "tol", "max_iter", "multiclass", "seed")
    settings = {name: getattr(options, name) for name in names}
    settings |= {"c1": options.c1 or options.c, "c2": options.c2 or options.c}
    return {name: value for name, value in settings.items() if value is not None}


def first_spec(options: Options, n_classes: int, screened: MachineSpec, unit: float) -> MachineSpec:
    """The likeliest machine that the options allow. unit: the typical column distance."""
    rank = options.rank_of()
    spec = replace(screened, loss=_LOSSES.get(options.algorithm, "twin_squares"))
    if isinstance(rank, int):
        # A linear plane of low rank can part two classes, but hardly one from all the rest.
        duels = spec.sigma is None and n_classes <= _MOST_CLASSES_FOR_DUELS
        spec = replace(spec, rank=rank, multiclass="ovo" if duels else "ovr")
        spec = replace(spec, ridge=0.03, sigma=spec.sigma and min(spec.sigma, unit))
    return replace(spec, **given_settings(options))


def has_closed_form(spec: MachineSpec, n_classes: int) -> bool:
    one_system = spec.multiclass == "ovr" or n_classes == 2
    plain = spec.loss == "twin_squares" and spec.c1 == spec.c2 == 1
    return plain and spec.rank is None and one_system


class Refining:
    def __init__(self, data: TrainingSet, tensors: Array, task: Task) -> None:
        self.trials: list[Trial] = []
        self._data, self._tensors, self._task = data, tensors, task
        self._folds = make_folds(data.classes, data.groups, FOLDS, task.options.seed)
        self._seconds_left = _SECONDS

    def run(self, start: Candidate) -> Trial:
        (best,) = self._try(start, [start.spec])
        given = set(given_settings(self._task.options))
        for changes in self._changes(start.spec):
            spec = best.candidate.spec
            specs = [replace(spec, **change) for change in changes if not given & set(change)]
            specs = [other for other in specs if other != spec and self._afford(start, other)]
            best = best_of([best, *self._try(start, specs)])
        return best

    def _changes(self, spec: MachineSpec) -> Iterator[list[dict[str, Any]]]:
        """The settings to vary, those that matter most first."""
        options, n_classes = self._task.options, self._data.n_classes
        if spec.loss == "hinge":
            yield [{"c": spec.c * factor} for factor in (0.1, 0.01, 10)]
        else:
            yield [{"ridge": spec.ridge * factor} for factor in (10, 0.1, 100)]
        if spec.sigma is not None and spec.rank is not None:
            unit = typical_column_distance(self._tensors)
            yield [{"sigma": unit * width} for width in (0.6, 1.0, 2.0)]
        if n_classes > 2:
            yield [{"multiclass": "ovo"}, {"multiclass": "ovr"}]
        if options.algorithm == "auto" and options.ridge is options.c is options.c1 is options.c2:
            yield [{"loss": "hinge", "c": c} for c in (1.0, 10.0)]
        if options.rank_of() == "auto":
            ranks = [
                rank for rank in (1, 2, 4) if replace(spec, rank=rank).binding_rank(self._shape)
            ]
            yield [{"rank": rank} for rank in ranks]
        if spec.loss != "hinge":
            yield [{"c1": c, "c2": c} for c in (0.2, 3.0)]

    @property
    def _shape(self) -> tuple[int, ...]:
        return self._tensors.shape[1:]

    def _afford(self, candidate: Candidate, spec: MachineSpec) -> bool:
        count, budget = len(self._data) * (1 + candidate.mirrored), self._task.memory_budget
        cost = estimate(
            spec, count * (FOLDS - 1) // FOLDS, self._shape, self._data.n_classes, budget
        )
        if cost.bytes > budget or FOLDS * cost.seconds > self._seconds_left:
            return False
        self._seconds_left -= FOLDS * cost.seconds
        return True

    def _try(self, like: Candidate, specs: list[MachineSpec]) -> list[Trial]:
        data = self._data
        tensors, classes, folds = like.with_copies(self._tensors, data.classes, self._folds)
        tables = held_out_scores(
            tensors, classes, specs, folds, memory_budget=self._task.memory_budget
        )
        trials = [
            Trial.judge(
                replace(like, spec=spec), np.array(scores[: len(data)]), data.classes, data.testable
            )
            for spec, scores in zip(specs, tables, strict=True)
        ]
        self.trials += trials
        return trials
