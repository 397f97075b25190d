"""The one loop of all five machines: solve for one factor at a time until the objective rests."""

from typing import NamedTuple

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.samples import Array
from tensormachines.core.solvers.iterates import Iterate
from tensormachines.core.solvers.solution import Solution, middle_bias
from tensormachines.core.solvers.steps import squares_step, step_for

_WARM_START_SWEEPS = 4


class Solved(NamedTuple):
    """Planes as the solvers leave them. Every array has planes on its first axis.

    objective: (plane, sweep), after the first step and after each sweep.
    arrays: what defines W; each space knows its own. One-class planes add <W, φ(X)> of every row.
    """

    bias: Array
    squared_norms: Array
    converged: Array
    objective: Array
    arrays: list[Array]

    def select(self, planes: Array | slice) -> "Solved":
        return Solved._make([*(a[planes] for a in self[:4]), [a[planes] for a in self.arrays]])


def warm_start(iterate: Iterate, problem: Problem) -> None:
    """Move the factors by least squares. From all ones, a hinge on a rare class often ends at 0."""
    for mode in (iterate.modes[-1:] + iterate.modes * _WARM_START_SWEEPS)[:-1]:
        iterate.update(mode, squares_step(iterate.system(mode), problem, None, 0.0).coefficients)


def alternate(iterate: Iterate, problem: Problem, spec: MachineSpec) -> Solved:
    """A plane leaves the batch when it is finished, so that its result depends on no other."""
    step, alternates = step_for(spec.loss), len(iterate.modes) > 1
    step_tol = spec.tol * (0.1 if alternates else 0.01)

    def sweep(modes: list[int], solution: Solution | None) -> Solution:
        for mode in modes:
            solution = step(iterate.system(mode), problem, solution, step_tol)
            iterate.update(mode, solution.coefficients)
        assert solution is not None
        return solution

    whole_problem, solution = problem, sweep(iterate.modes[-1:], None)
    best = [part.copy() for part in (*solution, *iterate.arrays())]
    coefficients, values, bias, objective, converged, *arrays = best
    history = [objective.copy()]
    planes = np.arange(len(bias) if alternates else 0)
    while len(planes) and len(history) <= spec.max_iter:
        solution = sweep(iterate.modes, solution)
        gain = objective[planes] - solution.objective
        # An inexact step can end a little above where it began: the plane then stays as it was.
        better = slice(None) if gain.min() > 0 else gain > 0
        improved = planes[better]
        for kept, found in zip(best, (*solution, *iterate.arrays()), strict=True):
            kept[improved] = found[better]
        history.append(objective.copy())
        moving = (gain > spec.tol * np.abs(solution.objective)).nonzero()[0]
        if 0 < len(moving) < len(planes):
            iterate.keep(moving)
            problem, solution = problem.select(moving), solution.select(moving)
        planes = planes[moving]
    converged[planes] = False
    values -= bias[:, None]
    if spec.loss.piecewise_linear:
        bias = middle_bias(whole_problem, values)
    if spec.loss.one_class:
        arrays.append(values)
    return Solved(bias, np.vecdot(coefficients, values), converged, np.array(history).T, arrays)
