"""The proximal method for the hinge: round it off, descend by Newton steps, sharpen it again."""

from typing import NamedTuple

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.samples import Array
from tensormachines.core.solvers.hinge.optimality import (
    SHARPEST,
    Point,
    judge,
    newton_step,
    unsettled_rows,
)
from tensormachines.core.solvers.solution import Solution
from tensormachines.core.solvers.systems import System

_MAX_NEWTON_STEPS = 200
_MAX_SEARCHES = 30
_SHARPENING = 0.25
# The width in f over which a warm start rounds the hinge.
_WARM_WIDTH = 0.25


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

    def select(self, planes: Array) -> "_Round":
        return _Round(*(part[planes] for part in self))

    def following(
        self, problem: Problem, coefficients: Array, wanted: Array, exact: Array
    ) -> "_Round":
        """A plane that has nearly solved its round moves its centre and sharpens its hinge."""
        base = problem.clip(wanted)
        error, progress = coefficients - base, base - self.centre
        # The sharper the hinge, the more an error in the coefficients moves f.
        leeway = 0.1 * np.sqrt(np.minimum(1, self.rounding / self.scale))[:, 0]
        fresh = exact | (np.vecdot(error, error) <= leeway * np.vecdot(progress, progress))
        sharper = np.maximum(_SHARPENING * self.rounding, self.least_rounding)
        centre = np.where(fresh[:, None], base, self.centre)
        rounding = np.where(fresh[:, None], sharper, self.rounding)
        return _Round(*self[:2], centre, rounding, base == wanted, base, fresh)

    def soften(self, problem: Problem, coefficients: Array, values: Array, planes: Array) -> None:
        """Begin again where errors of rounding in G have hidden the way down."""
        self.least_rounding[planes] = self.rounding[planes] = 8 * self.rounding[planes]
        self.centre[planes] = self.base[planes] = problem.clip(coefficients)[planes]
        self.free[planes] = unsettled_rows(problem, self.base, values)[planes]
        self.fresh[planes] = True


def _first_round(problem: Problem, start: Solution, scale: Array) -> _Round:
    """Rounding is a width in f over a size of coefficient; a warm start knows that size."""
    centre, hinge = problem.clip(start.coefficients), problem.softness == 0
    span = np.where(hinge, problem.high - problem.low, 0).max(axis=1, keepdims=True) + 1e-200
    rounding = scale if problem.total else np.maximum(scale, 1 / span)
    if start.objective.any():
        sizes = np.abs(centre) * hinge + 1e-100
        width = _WARM_WIDTH * (start.values.std(axis=1) if problem.total else 1)
        warm = width * sizes.sum(axis=1) / np.vecdot(sizes, sizes)
        rounding = warm[:, None].clip(1e-5 * scale, rounding)
    free = unsettled_rows(problem, centre, start.values)
    fresh = np.ones(len(free), bool)
    return _Round(scale, SHARPEST * scale, centre, rounding, free, centre, fresh)


def descend(
    system: System, problem: Problem, start: Solution, scale: Array, tol: float
) -> Solution:
    """The proximal point method on the dual, each round solved by semismooth Newton steps."""
    planes = np.arange(len(scale))
    result, current, round_ = start.select(planes), start, _first_round(problem, start, scale)
    for steps_left in reversed(range(_MAX_NEWTON_STEPS)):
        point, round_ = _advance(system, problem, current[:3], round_)
        current = judge(problem, point, round_.scale, tol)
        if not (done := current.solved | (steps_left == 0)).any():
            continue
        result.write(planes[done], current.select(done))
        if not len(left := (~done).nonzero()[0]):
            break
        system, problem, planes = system.select(left), problem.select(left), planes[left]
        current, round_ = current.select(left), round_.select(left)
    return result


def _advance(
    system: System, problem: Problem, point: Point, round_: _Round
) -> tuple[Point, _Round]:
    """One damped Newton step."""
    coefficients, values, bias = point
    _, _, centre, rounding, free, base, fresh = round_
    aims = np.where(fresh[:, None], problem.targets - problem.softness * base, values)
    end = newton_step(system, problem, free, base, aims, rounding)
    precision = 1 / (problem.softness + rounding)
    wanted = (problem.targets - end[1] + rounding * centre) * precision
    exact = (problem.clip(wanted) == np.where(free, wanted, base)).all(axis=1)
    exact &= free.any(axis=1)
    if (whole := fresh | exact).all():
        return end, round_.following(problem, end[0], wanted, exact)
    move, shift = end[0] - coefficients, end[1] - values
    pace = shift * precision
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
    enough = 0.2 * np.abs(level - curve - np.vecdot(problem.clip(wanted + pace), shift))
    back, least, most = np.zeros(len(end)), np.zeros(len(end)), np.ones(len(end))
    for _ in range(_MAX_SEARCHES):
        trial = wanted + back[:, None] * pace
        bounded = problem.clip(trial)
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
