"""The one loop of all five machines: solve for one factor at a time until the objective rests."""

from dataclasses import dataclass

import numpy as np

from tensormachines.core.machine import MachineSpec
from tensormachines.core.samples import Array
from tensormachines.core.solvers.iterates import Iterate
from tensormachines.core.solvers.problems import Problem, Solution
from tensormachines.core.solvers.steps import step_for


@dataclass
class Solved:
    """Planes as the solvers leave them.

    arrays: what defines W, each with planes on its first axis.
    bias, squared_norms: (plane,)
    objective: the sum over planes, after the first step and after each sweep.
    """

    arrays: list[Array]
    bias: Array
    squared_norms: Array
    objective: list[float]
    converged: bool = True


def alternate(iterate: Iterate, problem: Problem, spec: MachineSpec) -> Solved:
    """A plane leaves the batch when it is finished, so that its result depends on no other."""
    step, step_tol = step_for(spec.loss), 0.1 * spec.tol

    def sweep(modes: list[int], solution: Solution | None) -> Solution:
        for mode in modes:
            solution = step(iterate.system(mode), problem, solution, step_tol)
            iterate.update(mode, solution.coefficients)
        assert solution is not None
        return solution

    solution = sweep(iterate.modes[-1:], None)
    best = [part.copy() for part in (*solution, *iterate.arrays())]
    coefficients, values, bias, objective, *arrays = best
    history = [float(objective.sum())]
    planes = np.arange(len(bias) if len(iterate.modes) > 1 else 0)
    while len(planes) and len(history) <= spec.max_iter:
        solution = sweep(iterate.modes, solution)
        gain = objective[planes] - solution.objective
        # An inexact step can end a little above where it began: the plane then stays as it was.
        better = gain > 0
        improved = planes[better]
        for kept, found in zip(best, (*solution, *iterate.arrays()), strict=True):
            kept[improved] = found[better]
        history.append(float(objective.sum()))
        moving = np.flatnonzero(gain > spec.tol * np.abs(solution.objective))
        if 0 < len(moving) < len(planes):
            iterate.keep(moving)
            problem, solution = problem.select(moving), solution.select(moving)
        planes = planes[moving]
    squared_norms = np.vecdot(coefficients, values - bias[:, None])
    return Solved(arrays, bias, squared_norms, history, converged=not len(planes))
