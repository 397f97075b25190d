"""What both methods for the hinge need: which rows are free, a step for them, and when to stop."""

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.samples import Array
from tensormachines.core.solvers.solution import Solution
from tensormachines.core.solvers.systems import System, solve_rows

# The least rounding, and the error of f for each unit of coefficient, as shares of G's scale.
SHARPEST = 1e-8
_NOISE = 1e-13

# Coefficients, values and bias.
Point = tuple[Array, Array, Array]


def unsettled_rows(problem: Problem, coefficients: Array, values: Array) -> Array:
    """Rows that lie inside their bounds, or would gain by leaving them."""
    may_fall = (coefficients > problem.low) | (values < problem.targets)
    unsettled: Array = may_fall & ((coefficients < problem.high) | (values > problem.targets))
    return unsettled


def newton_step(
    system: System, problem: Problem, free: Array, base: Array, aims: Array, rounding: Array
) -> Point:
    """Where the free rows end when they move from `base` towards the values `aims`."""
    missing, softness = problem.total - base.sum(axis=1), problem.softness + rounding
    some = np.vecdot(free, free)  # as `any` of each plane, but a cheaper call
    if np.count_nonzero(some) < len(free):
        # Only a free row settles the bias: take the nearest, softly enough to reach its margin.
        movable = np.where(missing[:, None] > 0, base < problem.high, base > problem.low)
        distance = np.abs(problem.targets - aims)
        stuck = (~some).nonzero()[0], np.where(movable, distance, np.inf)[~some].argmin(axis=1)
        free = free.copy()
        free[stuck] = True
        sizes = np.abs(missing) + 1e-3 * np.abs(base).max(axis=1) + 1e-200
        softness[stuck] += distance[stuck] / sizes[~some]
    change, bias = solve_rows(system, free, softness, aims - system.apply(base), missing)
    coefficients = base + change
    return coefficients, system.apply(coefficients) + bias[:, None], bias


def judge(problem: Problem, point: Point, scale: Array, tol: float) -> Solution:
    """The point with its primal objective, and whether its duality gap is small enough."""
    coefficients, values, bias = point
    errors, half = problem.targets - values, 0.5 * problem.softness
    best = problem.clip(errors / (problem.softness + 1e-200))
    loss = np.vecdot(best, errors - half * best)
    bounded = problem.clip(coefficients)
    gap = loss - np.vecdot(bounded, errors - half * bounded)
    objective = 0.5 * (np.vecdot(coefficients, values) + problem.total * bias) + loss
    outside, size = coefficients - bounded, np.vecdot(bounded, bounded)
    allowed = tol * np.abs(objective) + _NOISE * values.shape[1] * scale[:, 0] * size
    solved = (gap <= allowed) & (np.vecdot(outside, outside) <= tol**2 * size)
    return Solution(coefficients, values, bias, objective, solved)
