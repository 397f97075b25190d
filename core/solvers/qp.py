"""The quadratic programme of the three hinge machines, for many planes at once.

Both methods here guess which samples lie on the margin and solve one linear system for those.
Pivoting trusts each guess, and from a warm start mostly ends after one or two; it can cycle where
the Gram matrix is singular. The proximal method rounds off the hinge, descends by Newton steps
with a line search, and sharpens the hinge again; it always converges.
"""

import numpy as np

from tensormachines.core.samples import Array
from tensormachines.core.solvers.problems import Problem, Solution
from tensormachines.core.solvers.systems import System, solve_rows

_MAX_PIVOTS = 12
_MAX_NEWTON_STEPS = 300
_MAX_SEARCHES = 12
_SHARPEST = 1e-8
_SHARPENING = 0.2
_WARM = 0.03
STATS = {"pivot": 0, "newton": 0, "search": 0, "steps": 0, "fail": 0, "work": 0}


def hinge_step(system: System, problem: Problem, start: Solution | None, tol: float) -> Solution:
    """The solution to a duality gap of `tol` times the objective."""
    STATS["steps"] += 1
    scale = system.scale()
    scale = np.where(scale > 0, scale, 1.0) + np.zeros((len(problem.targets), 1))
    if start is None:
        start = _cold_start(problem)
        warm = 1.0
    else:
        warm = _WARM
    if system.is_singular:
        return _descend(system, problem, start, scale, warm, tol)
    solution, open_ = _pivot(system, problem, start, scale, tol)
    if len(open_):
        rest = system.select(open_), problem.select(open_), start.select(open_), scale[open_]
        _write(solution, open_, _descend(*rest, warm, tol))
    return solution


def _cold_start(problem: Problem) -> Solution:
    planes, rows = problem.targets.shape
    coefficients = np.full((planes, rows), problem.total / rows)
    return Solution(coefficients, np.zeros((planes, rows)), np.zeros(planes), np.zeros(planes))


def _write(into: Solution, planes: Array, found: Solution) -> None:
    for whole, part in zip(into, found, strict=True):
        whole[planes] = part


def _bounded(problem: Problem, coefficients: Array) -> Array:
    return np.asarray(np.minimum(np.maximum(coefficients, problem.low), problem.high))


def _unsettled(problem: Problem, coefficients: Array, values: Array) -> Array:
    """Rows that lie inside their bounds, or would gain by leaving them."""
    pull = problem.targets - values
    above, below = coefficients > problem.low, coefficients < problem.high
    return np.asarray((above | (pull > 0)) & (below | (pull < 0)))


def _newton(
    system: System, problem: Problem, free: Array, base: Array, aims: Array, rounding: Array
) -> tuple[Array, Array, Array]:
    """Coefficients, values and bias when the free rows move from `base` towards values `aims`."""
    stuck = ~free.any(axis=1)
    if stuck.any():  # some row must be free to settle the bias
        distance = np.where(problem.low < problem.high, np.abs(problem.targets - aims), np.inf)
        free[stuck, distance[stuck].argmin(axis=1)] = True
    missing = problem.total - base.sum(axis=1)
    softness = problem.softness + rounding
    change, bias = solve_rows(system, free, softness, aims - system.apply(base), missing)
    coefficients = base + change
    return coefficients, system.apply(coefficients) + bias[:, None], bias


def _judge(
    problem: Problem, coefficients: Array, values: Array, bias: Array, tol: float
) -> tuple[Solution, Array]:
    """The solution with its primal objective, and which planes it solves."""
    errors = problem.targets - values
    best = _bounded(problem, errors / (problem.softness + 1e-100))
    loss = np.vecdot(best, errors - 0.5 * problem.softness * best)
    bounded = _bounded(problem, coefficients)
    gap = loss - np.vecdot(bounded, errors - 0.5 * problem.softness * bounded)
    objective = 0.5 * (np.vecdot(coefficients, values) + problem.total * bias) + loss
    outside = np.abs(coefficients - bounded).sum(axis=1)
    solved = (gap <= tol * np.abs(objective)) & (outside <= tol * np.abs(bounded).max(axis=1))
    return Solution(coefficients, values, bias, objective), solved


def _pivot(
    system: System, problem: Problem, start: Solution, scale: Array, tol: float
) -> tuple[Solution, Array]:
    """The primal-dual active set method. Also returns the planes that it left unsolved."""
    planes, current, result = np.arange(len(scale)), start, None
    rounding = _SHARPEST * scale
    for _ in range(_MAX_PIVOTS):
        STATS["pivot"] += 1
        base = _bounded(problem, current.coefficients)
        free = _unsettled(problem, base, current.values)
        aims = problem.targets - problem.softness * base
        current, solved = _judge(
            problem, *_newton(system, problem, free, base, aims, rounding), tol
        )
        if result is None:
            result = current
        else:
            _write(result, planes, current)
        if solved.all():
            return result, planes[:0]
        if solved.any():
            left = np.flatnonzero(~solved)
            system, problem, current = (
                system.select(left),
                problem.select(left),
                current.select(left),
            )
            planes, rounding = planes[left], rounding[left]
    assert result is not None
    return result, planes


def _descend(
    system: System, problem: Problem, start: Solution, scale: Array, warm: float, tol: float
) -> Solution:
    """The proximal point method on the dual, each round solved by semismooth Newton steps."""
    planes = np.arange(len(scale))
    result = start.select(planes)
    coefficients, values, bias, _ = start
    span = np.where(problem.softness > 0, 0, problem.high - problem.low).max(axis=1, keepdims=True)
    rounding = warm * (scale if problem.total else np.maximum(scale, 1 / np.maximum(span, 1e-30)))
    centre = base = _bounded(problem, coefficients)
    free, aims = _unsettled(problem, centre, values), problem.targets - problem.softness * centre
    fresh = np.ones(len(planes), bool)
    for _ in range(_MAX_NEWTON_STEPS):
        STATS["newton"] += 1
        STATS["work"] += len(planes)
        ends = _newton(system, problem, free, base, aims, rounding)
        moves = ends[0] - coefficients, ends[1] - values
        firmness = 1 / (problem.softness + rounding)
        wanted = (problem.targets - values + rounding * centre) * firmness
        length = _search(problem, coefficients, wanted, firmness, *moves, fresh)
        coefficients = np.where(length == 1, ends[0], coefficients + length * moves[0])
        values, bias = values + length * moves[1], bias + length[:, 0] * (ends[2] - bias)
        wanted -= length * moves[1] * firmness
        base = _bounded(problem, wanted)
        current, solved = _judge(problem, coefficients, values, bias, tol)
        _write(result, planes, current)
        if solved.all():
            break
        error, progress = coefficients - base, base - centre
        fresh = np.vecdot(error, error) <= 0.1 * np.vecdot(progress, progress)
        free, aims = base == wanted, values.copy()
        centre = np.where(fresh[:, None], base, centre)
        aims[fresh] = (problem.targets - problem.softness * base)[fresh]
        rounding = np.maximum(
            rounding * np.where(fresh, _SHARPENING, 1)[:, None], _SHARPEST * scale
        )
        if solved.any():
            left = np.flatnonzero(~solved)
            system, problem = system.select(left), problem.select(left)
            state = (
                planes,
                coefficients,
                values,
                bias,
                scale,
                rounding,
                centre,
                base,
                free,
                aims,
                fresh,
            )
            planes, coefficients, values, bias, scale, rounding, centre, base, free, aims, fresh = (
                part[left] for part in state
            )
    else:
        STATS["fail"] += 1
    return result


def _search(
    problem: Problem,
    coefficients: Array,
    wanted: Array,
    firmness: Array,
    move: Array,
    shift: Array,
    whole: Array,
) -> Array:
    """How far (plane, 1) to go along a Newton step: near the root of a piecewise linear slope."""
    pace = shift * firmness
    level, curve = np.vecdot(coefficients, shift), np.vecdot(move, shift)
    enough = 0.1 * np.abs(level - np.vecdot(_bounded(problem, wanted), shift))
    length, short, long = np.ones(len(level)), np.zeros(len(level)), np.ones(len(level))
    for _ in range(_MAX_SEARCHES):
        STATS["search"] += 1
        trial = wanted - length[:, None] * pace
        bounded = _bounded(problem, trial)
        slope = level + length * curve - np.vecdot(bounded, shift)
        found = whole | (np.abs(slope) <= enough) | ((slope < 0) & (length == 1))
        if found.all():
            break
        short, long = np.where(slope < 0, length, short), np.where(slope > 0, length, long)
        guess = length - slope / (curve + np.vecdot(pace * (bounded == trial), shift) + 1e-300)
        guess = np.where((short < guess) & (guess < long), guess, (short + long) / 2)
        length = np.where(found, length, guess)
    return length[:, None]
