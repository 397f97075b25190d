"""The quadratic programme of the three hinge machines, for many planes at once.

Each step guesses which samples lie on the margin and solves one linear system for those. Pivoting
trusts each guess, and from a warm start mostly ends after two or three; but it can cycle, the more
so with many rows. The proximal method takes what is left. Among very many rows, either works on
those near the margin only.
"""

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.samples import Array
from tensormachines.core.solvers.cost import batch_capacity
from tensormachines.core.solvers.hinge.optimality import (
    SHARPEST,
    Point,
    judge,
    newton_step,
    unsettled_rows,
)
from tensormachines.core.solvers.hinge.proximal import descend
from tensormachines.core.solvers.solution import Solution
from tensormachines.core.solvers.systems import System

_MOST_ROWS_TO_PIVOT = 48
_MAX_PIVOTS = 10
_SMALLEST_WORKING_SET = 96
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def hinge_step(system: System, problem: Problem, start: Solution | None, tol: float) -> Solution:
    """The solution, to a duality gap of `tol` times the objective."""
    planes, rows = problem.targets.shape
    if start is None:
        even, zeros = np.full((planes, rows), problem.total / rows), np.zeros(planes)
        start = Solution(even, np.zeros(even.shape), zeros, zeros, np.zeros(planes, bool))
    if rows <= _MOST_ROWS_TO_PIVOT:
        return _solve(system, problem, start, tol)
    result, waiting, size = start.select(np.arange(planes)), np.arange(planes), 0
    while True:
        held = (start.coefficients != 0) | (problem.softness > 0)
        size = max(_SMALLEST_WORKING_SET, 2 * size, 3 * held.sum(axis=1).max())
        if 2 * size > rows:
            result.write(waiting, _solve_in_batches(system, problem, start, None, tol))
            return result
        start, complete = _solve_working_set(system, problem, start, held, size, tol)
        result.write(waiting, start)
        if not len(left := (~complete).nonzero()[0]):
            return result
        system, problem, start = system.select(left), problem.select(left), start.select(left)
        waiting = waiting[left]


def _solve_working_set(
    system: System, problem: Problem, start: Solution, held: Array, size: int, tol: float
) -> tuple[Solution, Array]:
    """Solve on the `held` rows and the worst of the rest; also say where that was enough."""
    slopes = np.where(held, 0, problem.low) + np.where(held, 0, problem.high)
    urgency = slopes * (problem.targets - start.values)
    if not start.objective.any():  # nothing is known yet: take from both classes alike
        rivals = (slopes < 0).mean(axis=1, keepdims=True)
        scatter = np.arange(slopes.shape[1]) * _GOLDEN_RATIO % 1
        urgency = -scatter * np.where(slopes < 0, rivals, 1 - rivals)
    urgency[slopes == 0] = -np.inf
    urgency[held] = np.inf
    rows = np.sort(urgency.argpartition(-size, axis=1)[:, -size:], axis=1)
    found = _solve_in_batches(system, problem, start, rows, tol / 2)
    places = np.arange(len(rows))[:, None], rows
    coefficients = np.zeros(slopes.shape)
    coefficients[places], slopes[places] = found.coefficients, 0
    values = system.apply(coefficients) + found.bias[:, None]
    missed = np.maximum(slopes * (problem.targets - values), 0).sum(axis=1)
    solution = Solution(coefficients, values, found.bias, found.objective + missed, found.solved)
    return solution, missed <= tol / 2 * np.abs(found.objective)


def _solve_in_batches(
    system: System, problem: Problem, start: Solution, rows: Array | None, tol: float
) -> Solution:
    """Planes that share a system are small until each needs a matrix of its own."""
    if rows is not None:
        places = np.arange(len(rows))[:, None], rows
        problem = problem.select(places)
        start = start._replace(coefficients=start.coefficients[places], values=start.values[places])
    count, size = problem.targets.shape
    step, found = batch_capacity(system.working_values(size)), []
    for part in (slice(first, first + step) for first in range(0, count, step)):
        own = system.select(part) if rows is None else system.select(part).restrict(rows[part])
        found.append(_solve(own, problem.select(part), start.select(part), tol))
    return Solution._make(map(np.concatenate, zip(*found, strict=True)))


def _solve(system: System, problem: Problem, start: Solution, tol: float) -> Solution:
    system = system.smaller()
    planes, rows = problem.targets.shape
    scale = np.ones((planes, 1))
    np.copyto(scale, diagonal := system.scale(), where=diagonal > 0)
    if rows > _MOST_ROWS_TO_PIVOT:
        return descend(system, problem, start, scale, tol)
    solution = judge(problem, _pivot(system, problem, start, SHARPEST * scale), scale, tol)
    if len(left := (~solution.solved).nonzero()[0]):
        rest = system.select(left), problem.select(left), start.select(left), scale[left]
        solution.write(left, descend(*rest, tol))
    return solution


def _pivot(system: System, problem: Problem, start: Solution, rounding: Array) -> Point:
    """The primal-dual active set method. Its result may be wrong."""
    base = problem.clip(start.coefficients)
    free = unsettled_rows(problem, base, start.values)
    planes = np.arange(len(base))
    result = start[:3]
    for _ in range(_MAX_PIVOTS):
        aims = problem.targets - problem.softness * base
        found = newton_step(system, problem, free, base, aims, rounding)
        if len(planes) < len(result[0]):
            for whole, part in zip(result, found, strict=True):
                whole[planes] = part
        else:
            result = found
        base, guess = problem.clip(found[0]), free
        free = unsettled_rows(problem, base, found[1])
        if not np.count_nonzero(changed := free != guess):
            break
        if len(planes) > 8:  # fewer are cheaper to carry along
            moving = changed.any(axis=1).nonzero()[0]
            system, problem = system.select(moving), problem.select(moving)
            planes, base, free, rounding = (a[moving] for a in (planes, base, free, rounding))
    return result
