"""The quadratic programme of the three hinge machines, for many planes at once.

Both methods here guess which samples lie on the margin and solve one linear system for those.
Pivoting trusts each guess, and from a warm start mostly ends after two or three; but it can cycle,
the more so with many rows. The proximal method takes what is left: it rounds off the hinge,
descends by Newton steps with a line search, and sharpens the hinge again.
"""

from typing import NamedTuple, Self

import numpy as np

from tensormachines.core.samples import Array
from tensormachines.core.solvers.problems import Problem, Solution
from tensormachines.core.solvers.systems import System, solve_rows

_MOST_ROWS_TO_PIVOT = 48
_MAX_PIVOTS = 10
_MAX_NEWTON_STEPS = 200
_MAX_SEARCHES = 30
# The least rounding, and the error of f for each unit of coefficient, as shares of G's diagonal.
_SHARPEST = 1e-8
_NOISE = 1e-13
_SHARPENING = 0.25
# The width in f over which a warm start rounds the hinge.
_WARM_WIDTH = 0.25

# Coefficients, values and bias.
_Point = tuple[Array, Array, Array]


def hinge_step(system: System, problem: Problem, start: Solution | None, tol: float) -> Solution:
    """The solution, to a duality gap of `tol` times the objective."""
    system = system.smaller()
    planes, rows = problem.targets.shape
    if start is None:
        zeros = np.zeros(planes)
        even = np.full((planes, rows), problem.total / rows)
        start = Solution(even, np.zeros((planes, rows)), zeros, zeros, zeros > 0)
    scale = system.scale()
    scale = np.where(scale > 0, scale, np.ones((planes, 1)))
    if rows > _MOST_ROWS_TO_PIVOT:
        return _descend(system, problem, start, scale, tol)
    found = _pivot(system, problem, start, _SHARPEST * scale)
    solution = _judge(problem, found, scale, tol)
    if not solution.solved.all():
        left = (~solution.solved).nonzero()[0]
        rest = system.select(left), problem.select(left), start.select(left), scale[left]
        for whole, part in zip(solution, _descend(*rest, tol), strict=True):
            whole[left] = part
    return solution


def _bounded(problem: Problem, coefficients: Array) -> Array:
    bounded: Array = np.minimum(np.maximum(coefficients, problem.low), problem.high)
    return bounded


def _unsettled(problem: Problem, coefficients: Array, values: Array) -> Array:
    """Rows that lie inside their bounds, or would gain by leaving them."""
    may_fall = (coefficients > problem.low) | (values < problem.targets)
    unsettled: Array = may_fall & ((coefficients < problem.high) | (values > problem.targets))
    return unsettled


def _newton(
    system: System, problem: Problem, free: Array, base: Array, aims: Array, rounding: Array
) -> _Point:
    """Where the free rows end when they move from `base` towards the values `aims`."""
    missing, softness = problem.total - base.sum(axis=1), problem.softness + rounding
    if np.count_nonzero(some := free.any(axis=1)) < len(free):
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


def _judge(problem: Problem, point: _Point, scale: Array, tol: float) -> Solution:
    """The point with its primal objective, and whether its duality gap is small enough."""
    coefficients, values, bias = point
    errors, half = problem.targets - values, 0.5 * problem.softness
    best = _bounded(problem, errors / (problem.softness + 1e-200))
    loss = np.vecdot(best, errors - half * best)
    bounded = _bounded(problem, coefficients)
    gap = loss - np.vecdot(bounded, errors - half * bounded)
    objective = 0.5 * (np.vecdot(coefficients, values) + problem.total * bias) + loss
    outside, size = coefficients - bounded, np.vecdot(bounded, bounded)
    allowed = tol * np.abs(objective) + _NOISE * values.shape[1] * scale[:, 0] * size
    solved = (gap <= allowed) & (np.vecdot(outside, outside) <= tol**2 * size)
    return Solution(coefficients, values, bias, objective, solved)


def _pivot(system: System, problem: Problem, start: Solution, rounding: Array) -> _Point:
    """The primal-dual active set method. Its result may be wrong."""
    base = _bounded(problem, start.coefficients)
    free = _unsettled(problem, base, start.values)
    planes = np.arange(len(base))
    result = start[:3]
    for _ in range(_MAX_PIVOTS):
        aims = problem.targets - problem.softness * base
        found = _newton(system, problem, free, base, aims, rounding)
        if len(planes) < len(result[0]):
            for whole, part in zip(result, found, strict=True):
                whole[planes] = part
        else:
            result = found
        base, guess = _bounded(problem, found[0]), free
        free = _unsettled(problem, base, found[1])
        if not np.count_nonzero(changed := free != guess):
            break
        if len(planes) > 8:  # fewer are cheaper to carry along
            moving = changed.any(axis=1).nonzero()[0]
            system, problem = system.select(moving), problem.select(moving)
            planes, base, free, rounding = (a[moving] for a in (planes, base, free, rounding))
    return result


class _Round(NamedTuple):
    """One rounded problem: each coefficient is tied to its `centre` by ½·rounding·distance².

    free, base: the rows that the next step moves, and where all rows start from.
    fresh: (plane,) the round has just begun, so that step is taken whole.
    """

    scale: Array
    least_rounding: Array
    centre: Array
    rounding: Array
    free: Array
    base: Array
    fresh: Array

    def select(self, planes: Array) -> Self:
        return self._make(part[planes] for part in self)

    def following(self, problem: Problem, coefficients: Array, wanted: Array, exact: Array) -> Self:
        """A plane that has nearly solved its round moves its centre and sharpens its hinge."""
        base = _bounded(problem, wanted)
        error, progress = coefficients - base, base - self.centre
        # The sharper the hinge, the more an error in the coefficients moves f.
        leeway = 0.1 * np.sqrt(np.minimum(1, self.rounding / self.scale))[:, 0]
        fresh = exact | (np.vecdot(error, error) <= leeway * np.vecdot(progress, progress))
        sharper = np.maximum(_SHARPENING * self.rounding, self.least_rounding)
        centre = np.where(fresh[:, None], base, self.centre)
        rounding = np.where(fresh[:, None], sharper, self.rounding)
        return self._make([*self[:2], centre, rounding, base == wanted, base, fresh])

    def soften(self, problem: Problem, coefficients: Array, values: Array, planes: Array) -> None:
        """Begin again where errors of rounding in G have hidden the way down."""
        self.least_rounding[planes] = self.rounding[planes] = 8 * self.rounding[planes]
        self.centre[planes] = self.base[planes] = _bounded(problem, coefficients)[planes]
        self.free[planes] = _unsettled(problem, self.base, values)[planes]
        self.fresh[planes] = True


def _first_round(problem: Problem, start: Solution, scale: Array) -> _Round:
    """Rounding is a width in f over a size of coefficient; a warm start knows that size."""
    centre, hinge = _bounded(problem, start.coefficients), problem.softness == 0
    span = np.where(hinge, problem.high - problem.low, 0).max(axis=1, keepdims=True) + 1e-200
    rounding = scale if problem.total else np.maximum(scale, 1 / span)
    if start.objective.any():
        sizes = np.abs(centre) * hinge + 1e-100
        width = _WARM_WIDTH * (start.values.std(axis=1) if problem.total else 1)
        warm = width * sizes.sum(axis=1) / np.vecdot(sizes, sizes)
        rounding = warm[:, None].clip(1e-5 * scale, rounding)
    free = _unsettled(problem, centre, start.values)
    return _Round(
        scale, _SHARPEST * scale, centre, rounding, free, centre, np.ones(len(free), bool)
    )


def _descend(
    system: System, problem: Problem, start: Solution, scale: Array, tol: float
) -> Solution:
    """The proximal point method on the dual, each round solved by semismooth Newton steps."""
    planes = np.arange(len(scale))
    result, current, round_ = start.select(planes), start, _first_round(problem, start, scale)
    for steps_left in reversed(range(_MAX_NEWTON_STEPS)):
        point, round_ = _advance(system, problem, current[:3], round_)
        current = _judge(problem, point, round_.scale, tol)
        if not (done := current.solved | (steps_left == 0)).any():
            continue
        for whole, part in zip(result, current, strict=True):
            whole[planes[done]] = part[done]
        if not len(left := (~done).nonzero()[0]):
            break
        system, problem, planes = system.select(left), problem.select(left), planes[left]
        current, round_ = current.select(left), round_.select(left)
    return result


def _advance(
    system: System, problem: Problem, point: _Point, round_: _Round
) -> tuple[_Point, _Round]:
    """One damped Newton step."""
    coefficients, values, bias = point
    _, _, centre, rounding, free, base, fresh = round_
    aims = np.where(fresh[:, None], problem.targets - problem.softness * base, values)
    end = _newton(system, problem, free, base, aims, rounding)
    firmness = 1 / (problem.softness + rounding)
    wanted = (problem.targets - end[1] + rounding * centre) * firmness
    exact = (_bounded(problem, wanted) == np.where(free, wanted, base)).all(axis=1)
    exact &= free.any(axis=1)
    if (whole := fresh | exact).all():
        return end, round_.following(problem, end[0], wanted, exact)
    move, shift = end[0] - coefficients, end[1] - values
    pace = shift * firmness
    back = _retreat(problem, end[0], wanted, move, shift, pace, whole)[:, None]
    end = end[0] - back * move, end[1] - back * shift, end[2] - back[:, 0] * (end[2] - bias)
    round_ = round_.following(problem, end[0], wanted + back * pace, exact)
    if (stalled := back[:, 0] > 1 - 1e-6).any():
        round_.soften(problem, end[0], end[1], stalled)
    return end, round_


def _retreat(
    problem: Problem,
    end: Array,
    wanted: Array,
    move: Array,
    shift: Array,
    pace: Array,
    whole: Array,
) -> Array:
    """The share of a step to take back: near the root of the piecewise linear slope along it.

    Over the step the coefficients change by `move` to `end`, the values by `shift`, and the
    coefficients that those values call for by -`pace` to `wanted`.
    """
    level, curve = np.vecdot(end, shift), np.vecdot(move, shift)
    enough = 0.2 * np.abs(level - curve - np.vecdot(_bounded(problem, wanted + pace), shift))
    back, least, most = np.zeros(len(end)), np.zeros(len(end)), np.ones(len(end))
    for _ in range(_MAX_SEARCHES):
        trial = wanted + back[:, None] * pace
        bounded = _bounded(problem, trial)
        slope = level - back * curve - np.vecdot(bounded, shift)
        found = whole | ((slope <= 0) & ((slope >= -enough) | (back == 0)))
        if found.all():
            return back
        least, most = np.where(slope > 0, back, least), np.where(slope < 0, back, most)
        steepness = curve + np.vecdot(pace * (bounded == trial), shift) + 1e-200
        guess = back + (slope + enough / 2) / steepness
        guess = np.where((least < guess) & (guess < most), guess, (least + most) / 2)
        back = np.where(found, back, guess)
    return np.where(found, back, most)
