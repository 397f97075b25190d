"""All the planes of one machine, from a space and a training part."""

from collections.abc import Callable, Iterator

import numpy as np

from tensormachines.core.machines.dual import Problem
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.multiclass import Scheme
from tensormachines.core.samples import Array
from tensormachines.core.solvers.alternation import Solved, alternate, warm_start
from tensormachines.core.solvers.batches import PlaneBatch, TrainingPart, make_batches
from tensormachines.core.solvers.cost import batch_capacity, shares_one_system
from tensormachines.core.solvers.spaces import ColumnSpace, ExplicitSpace, Space

Progress = Callable[[float], None]


def solve_planes(
    space: Space, part: TrainingPart, spec: MachineSpec, scheme: Scheme, progress: Progress
) -> Solved:
    rival_weights = np.full(scheme.n_planes, float(spec.c1))
    if scheme.pairwise:
        rival_weights[scheme.n_planes // 2 :] = spec.c2
    solve = _shared if shares_one_system(spec, spec.rank, scheme.n_classes) else _batched
    pieces, done = [], 0
    for planes, solved in solve(space, part, spec, scheme, rival_weights):
        pieces.append((planes, solved))
        done += len(planes)
        progress(done / scheme.n_planes)
    return _joined(pieces) if len(pieces) > 1 else pieces[0][1]


def _shared(
    space: Space, part: TrainingPart, spec: MachineSpec, scheme: Scheme, rival_weights: Array
) -> Iterator[tuple[Array, Solved]]:
    assert not isinstance(space, ColumnSpace)
    for c in sorted(set(rival_weights.tolist())):
        planes = np.flatnonzero(rival_weights == c)
        yield planes, space.squares(part, planes, c, spec.ridge * space.variance)


def _batched(
    space: Space, part: TrainingPart, spec: MachineSpec, scheme: Scheme, rival_weights: Array
) -> Iterator[tuple[Array, Solved]]:
    blocks = part.blocks(scheme)
    start = space.starter(spec, blocks)

    def capacity(rows: int) -> int:
        return batch_capacity(rows * space.values_a_row(spec, rows, len(blocks) > 1))

    for batch in make_batches(scheme, part, blocks, capacity):
        problem = spec.loss.dual(
            spec, batch.signs, rival_weights[batch.planes, None], space.variance
        )
        iterate = start(batch)
        if spec.rank and not scheme.pairwise and not (spec.loss.quadratic or spec.loss.one_class):
            warm_start(iterate, _squares_like(spec, batch, scheme, space.variance))
        solved = alternate(iterate, problem, spec)
        if len(blocks) > 1 and not isinstance(space, ExplicitSpace):
            solved.arrays[0] = _over_all_rows(solved.arrays[0], batch, part)
        yield batch.planes, solved


def _squares_like(spec: MachineSpec, batch: PlaneBatch, scheme: Scheme, variance: float) -> Problem:
    """With the rest weighing as much as a few classes."""
    squares = MachineSpec(ridge=spec.loss.ridge(spec, variance))
    weights = np.full((len(batch.planes), 1), min(1, 5 / scheme.n_classes))
    return squares.loss.dual(squares, batch.signs, weights, variance)


def _over_all_rows(coefficients: Array, batch: PlaneBatch, part: TrainingPart) -> Array:
    """Pairs' coefficients, spread over the rows of the whole training part."""
    spread = np.zeros((len(coefficients), len(part.samples)))
    planes, rows = batch.signs.nonzero()
    spread[planes, part.samples.searchsorted(batch.rows[planes, rows])] = coefficients[planes, rows]
    return spread


def _joined(pieces: list[tuple[Array, Solved]]) -> Solved:
    places, parts = zip(*pieces, strict=True)
    sweeps = np.arange(max(part.objective.shape[1] for part in parts))
    rows = ((*p[:3], p.objective.take(sweeps, axis=1, mode="clip"), *p.arrays) for p in parts)
    order = np.concatenate(places).argsort()
    joined = [np.concatenate(column)[order] for column in zip(*rows, strict=True)]
    return Solved._make([*joined[:4], joined[4:]])
