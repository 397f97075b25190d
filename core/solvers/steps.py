"""One step of the alternation: the vector problem left when all factors but one are fixed."""

from collections.abc import Callable

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.machines.losses import Loss
from tensormachines.core.solvers.hinge.qp import hinge_step
from tensormachines.core.solvers.solution import Solution
from tensormachines.core.solvers.systems import System

# From the system, the problem, the previous step's solution and the relative accuracy wanted.
Step = Callable[[System, Problem, Solution | None, float], Solution]


def squares_step(system: System, problem: Problem, start: Solution | None, tol: float) -> Solution:
    """Weighted ridge regression, which is exact and needs no start."""
    coefficients, bias = system.solve(problem.softness, problem.targets, 0.0)
    values = problem.targets - problem.softness * coefficients
    objective = 0.5 * np.vecdot(coefficients, problem.targets)
    return Solution(coefficients, values, bias, objective, np.isfinite(objective))


def step_for(loss: Loss) -> Step:
    return squares_step if loss.quadratic else hinge_step
