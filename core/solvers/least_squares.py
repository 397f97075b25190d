"""Twin least squares at full rank, each class against the rest, from one factorisation.

A plane weighs its own class by 1 and the rest by c. That is the system in which every sample has
weight c, corrected by the rows of one class. Planes are fitted to 1 on their class and 0 elsewhere
and then lowered by 1, which the free bias allows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import cho_solve, get_lapack_funcs, solve_triangular
from scipy.linalg.lapack import dtrtri

from tensormachines.core.chunks import chunks
from tensormachines.core.samples import Array
from tensormachines.core.solvers.alternation import Solved
from tensormachines.core.solvers.cost import STREAM_VALUES


def cholesky(matrix: Array, ridge: Array | float, dtype: DTypeLike = np.float64) -> Array:
    """The lower factor of matrix + diag(ridge), with more ridge only where rounding demands it."""
    extra = 0.0
    while True:
        shifted = np.array(matrix, dtype, order="C")
        shifted.flat[:: len(matrix) + 1] += ridge + extra
        factor, failed = get_lapack_funcs("potrf", (shifted,))(
            shifted.T, lower=True, overwrite_a=True
        )
        if not failed:
            return np.asarray(factor)
        extra = 10 * extra or 1e-7 * float(np.abs(matrix.diagonal()).mean()) or 1.0
        if not np.isfinite(extra):
            raise np.linalg.LinAlgError("The samples' inner products are not finite.")


def _corrected_targets(rows: Array, strength: float) -> Array:
    """What a class's targets of 1 become when its weight changes: Woodbury's identity."""
    return np.linalg.solve(np.eye(len(rows)) + strength * (rows @ rows.T), np.ones(len(rows)))


def solve_dual(gram: Array, members: list[Array], c: float, ridge: float) -> Solved:
    """members: each plane's own rows. The result's array is the coefficients (plane, row)."""
    factor = cholesky(gram, ridge / c)
    indicator = np.zeros((len(gram), len(members) + 1), order="F")
    for plane, rows in enumerate(members):
        indicator[rows, plane] = 1
    indicator[:, -1] = 1
    targets = indicator.copy(order="F")
    if c != 1:
        inverse = dtrtri(factor, lower=True)[0]
        ones = inverse.sum(axis=1)
        ones /= np.linalg.norm(ones)
        for plane, rows in enumerate(members):
            own = inverse[:, rows].T
            own -= np.outer(own @ ones, ones)  # the part that the bias takes
            targets[rows, plane] = _corrected_targets(own, ridge - ridge / c)
    solved = cho_solve((factor, True), targets, check_finite=False).T
    bias = solved[:-1].sum(axis=1) / solved[-1].sum()
    coefficients = solved[:-1] - bias[:, None] * solved[-1]
    fitted = targets.T[:-1] - ridge / c * coefficients
    objective = 0.5 * np.vecdot(coefficients, indicator.T[:-1])
    return _solved(coefficients, bias, np.vecdot(coefficients, fitted), objective)


def _solved(array: Array, bias: Array, squared_norms: Array, objective: Array) -> Solved:
    return Solved(bias - 1, squared_norms, np.ones(len(bias), bool), objective[:, None], [array])


class Moments(NamedTuple):
    """Sums over samples z, each extended by a 1: z zᵀ as (size, size) and z as (class, size)."""

    scatter: Array
    class_sums: Array


def moments(
    features: Callable[[Array], Array], size: int, samples: Array, classes: Array, n_classes: int
) -> Moments:
    """Streamed, so that only a chunk of the samples is ever mapped."""
    scatter, sums = np.zeros((size + 1, size + 1)), np.zeros((n_classes, size + 1))
    for part in chunks(len(samples), size + n_classes, STREAM_VALUES):
        rows = features(samples[part])
        scatter[:-1, :-1] += rows.T @ rows
        sums[:, :-1] += (classes[part] == np.arange(n_classes)[:, None]).astype(rows.dtype) @ rows
    sums[:, -1] = np.bincount(classes, minlength=n_classes)
    scatter[-1] = scatter[:, -1] = sums.sum(axis=0)
    return Moments(scatter, sums)


def solve_primal(
    summed: Moments,
    features: Callable[[Array], Array],
    members: list[Array],
    c: float,
    ridge: float,
) -> Solved:
    """members: each plane's own samples. The result's array is W as (plane, 1, size)."""
    scatter, sums = summed
    penalty = np.append(np.full(len(scatter) - 1, ridge / c), 0.0)
    factor = cholesky(scatter, penalty)
    sides = sums.copy()
    large = [plane for plane, own in enumerate(members) if c != 1 and len(own) > len(scatter)]
    for plane, own in enumerate(members if c != 1 else []):
        if plane not in large:
            rows = np.column_stack([features(own), np.ones(len(own))])
            whitened = solve_triangular(factor, rows.T, lower=True, check_finite=False).T
            sides[plane] = _corrected_targets(whitened, 1 / c - 1) @ rows / c
    solved = cho_solve((factor, True), sides.T, check_finite=False).T
    for plane in large:  # a correction with more rows than unknowns is dearer than a new system
        own = members[plane]
        extra = moments(features, len(scatter) - 1, own, np.zeros(len(own), int), 1).scatter
        factor = cholesky(scatter + (1 / c - 1) * extra, penalty)
        solved[plane] = cho_solve((factor, True), sums[plane] / c, check_finite=False)
    weights = solved[:, :-1]
    objective = 0.5 * (sums[:, -1] - np.vecdot(solved, sums)) / ridge
    return _solved(weights[:, None], solved[:, -1], np.vecdot(weights, weights), objective)
