"""Training: fit a machine, or score held-out samples for several specs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensormachines.core.compute import DEFAULT_MEMORY_BUDGET
from tensormachines.core.errors import TooLargeError
from tensormachines.core.machines.machine import Machine, MachineSpec
from tensormachines.core.machines.multiclass import Scheme
from tensormachines.core.samples import Array
from tensormachines.core.solvers.alternation import Solved
from tensormachines.core.solvers.batches import FoldedPart, TrainingPart
from tensormachines.core.solvers.cost import Route, estimate
from tensormachines.core.solvers.fitting import Progress, solve_planes
from tensormachines.core.solvers.nystroem import NystroemMap
from tensormachines.core.solvers.spaces import ColumnSpace, ExplicitSpace, GramSpace, Space

# Below this variance, single precision cannot tell a wide kernel's values apart.
FAINT_VARIANCE = 1e-2


@dataclass(frozen=True)
class Fit:
    """objective: the sum over planes, after the first step and after each sweep.

    approximate: a sentence on the Nyström map, where the kernel is not exact.
    variance: kernels.total_variance of the samples, the unit of `ridge`.
    rho: the one-class machine's ρ, which its scores leave out.
    held_out: (sample, class) as from held_out_scores, if folds were given.
    """

    machine: Machine
    converged: bool
    objective: list[float]
    variance: float
    rho: float = 0.0
    approximate: str | None = None
    held_out: Array | None = None

    @property
    def iterations(self) -> int:
        return max(1, len(self.objective) - 1)


@dataclass(frozen=True)
class _SpacePlan:
    """Specs with equal plans share one space."""

    route: Route
    sigma: float | None
    centred: bool
    landmarks: int | None
    shared_landmarks: bool
    seed: int


def fit(
    tensors: Array,
    classes: Array | None,
    spec: MachineSpec,
    *,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
    progress: Progress | None = None,
    folds: Array | None = None,
) -> Fit:
    """tensors: finite (sample, *modes). classes: (sample,) with all of 0..k-1, or None.

    float32 tensors give a float32 machine, any others float64. `progress` is told the share done.
    """
    classes = np.zeros(len(tensors), int) if classes is None else classes
    spec = replace(spec, rank=spec.binding_rank(tensors.shape[1:]))
    plan = _plan(tensors, classes, spec, memory_budget)
    space = _build(tensors, plan)
    tell = progress or _ignore
    if spec.loss.one_class:
        fitted = _fit_one_class(space, spec, np.full(len(tensors), -1) if folds is None else folds)
    else:
        everything, share = (
            TrainingPart(classes, np.ones(len(classes), bool)),
            1 if folds is None else 0.5,
        )
        fitted = _fit_part(space, everything, spec, lambda done: tell(share * done))
        if folds is not None:
            fitted = replace(fitted, held_out=_held_out(space, tensors, classes, spec, folds))
    tell(1.0)
    if plan.landmarks is None:
        return fitted
    note = (
        f"The exact kernel of {len(tensors):,} samples would take too much time or memory, so it "
        f"was approximated by a Nyström map of each column on {plan.landmarks} landmarks."
    )
    return replace(fitted, approximate=note)


def held_out_scores(
    tensors: Array,
    classes: Array | None,
    specs: Sequence[MachineSpec],
    folds: Array,
    *,
    memory_budget: int = DEFAULT_MEMORY_BUDGET,
) -> Array:
    """(spec, sample, class): each sample's scores from a machine fitted without its fold.

    Samples of fold -1 always train, and their scores are NaN. A class that is absent from a fold's
    training part scores below all others there. One class in a single fold is scored as it trained.
    """
    classes = np.zeros(len(tensors), int) if classes is None else classes
    specs = [replace(spec, rank=spec.binding_rank(tensors.shape[1:])) for spec in specs]
    sharing = defaultdict(list)
    for place, spec in enumerate(specs):
        sharing[_plan(tensors, classes, spec, memory_budget)].append(place)
    scores = np.empty((len(specs), len(tensors), classes.max() + 1))
    for plan, places in sharing.items():
        space = _build(tensors, plan)
        for place in places:
            scores[place] = _held_out(space, tensors, classes, specs[place], folds)
        del space  # before the next is built
    return scores


def _ignore(done: float) -> None:
    pass


def _plan(tensors: Array, classes: Array, spec: MachineSpec, memory_budget: int) -> _SpacePlan:
    count, itemsize = int(classes.max()) + 1, 4 if tensors.dtype == np.float32 else 8
    cost = estimate(spec, len(tensors), tensors.shape[1:], count, memory_budget, itemsize)
    if cost.bytes > memory_budget:
        raise TooLargeError(
            f"Training on {len(tensors):,} samples in {count:,} classes needs about "
            f"{cost.bytes / 2**20:,.0f} MB, and the memory budget is "
            f"{memory_budget / 2**20:,.0f} MB: use smaller samples, fewer, or `multiclass=ovr`."
        )
    centred, mapped = not spec.loss.one_class, cost.landmarks is not None
    shared = mapped and spec.rank is not None
    return _SpacePlan(cost.route, spec.sigma, centred, cost.landmarks, shared, spec.seed)


def _build(tensors: Array, plan: _SpacePlan) -> Space:
    single, sigma = tensors.dtype == np.float32, plan.sigma
    tensors = tensors if single else tensors.astype(np.float64, copy=False)
    space: Space
    if plan.route == "gram":
        space = GramSpace(tensors, sigma, plan.centred)
    elif sigma is None:
        space = ExplicitSpace(tensors, None, plan.centred)
    elif plan.landmarks is None:
        space = ColumnSpace(tensors, sigma)
    else:
        nystroem = NystroemMap(tensors, sigma, plan.landmarks, plan.shared_landmarks, plan.seed)
        space = ExplicitSpace(tensors, nystroem, plan.centred)
    if single and sigma is not None and space.variance < FAINT_VARIANCE:
        del space
        return _build(tensors.astype(np.float64), plan)
    return space


def _assemble(
    space: Space, part: TrainingPart, spec: MachineSpec, scheme: Scheme, solved: Solved
) -> Fit:
    planes = space.planes(solved, part.samples)
    norms = np.sqrt(np.maximum(solved.squared_norms * space.variance, 1e-30))
    machine = Machine(planes, norms.astype(planes.bias.dtype), scheme)
    unit = spec.ridge * space.variance * (1 + scheme.mirrored) if scheme.twin else 1
    objective = unit * solved.objective.sum(axis=0)
    return Fit(machine, bool(solved.converged.all()), objective.tolist(), space.variance)


def _fit_part(space: Space, part: TrainingPart, spec: MachineSpec, progress: Progress) -> Fit:
    scheme = replace(spec.scheme(int(part.all_classes.max()) + 1), n_classes=len(part.present))
    return _assemble(space, part, spec, scheme, solve_planes(space, part, spec, scheme, progress))


def _fit_one_class(space: Space, spec: MachineSpec, folds: Array) -> Fit:
    """Plane 0 sees every sample, and each further plane all but one fold."""
    sizes = np.bincount(folds + 1)[1:]
    left_out = ((sizes > 0) & (sizes < len(folds))).nonzero()[0]
    part = FoldedPart(folds, np.append(-2, left_out))
    scheme = Scheme(len(left_out) + 1, pairwise=False, twin=False)
    solved = solve_planes(space, part, spec, scheme, _ignore)
    first = solved.select(slice(1))
    plane = first._replace(bias=np.zeros(1), arrays=first.arrays[:-1])
    fitted = _assemble(space, part, spec, spec.scheme(1), plane)
    scores = solved.arrays[-1][left_out.searchsorted(folds, "right"), np.arange(len(folds))]
    held_out = np.where(folds < 0, np.nan, scores)[:, None]
    return replace(fitted, rho=-float(solved.bias[0]), held_out=held_out)


def _held_out(
    space: Space, tensors: Array, classes: Array, spec: MachineSpec, folds: Array
) -> Array | None:
    if spec.loss.one_class:
        return _fit_one_class(space, spec, folds).held_out
    scores = np.full((len(tensors), classes.max() + 1), np.nan)
    for fold in np.unique(folds[folds >= 0]):
        part = TrainingPart(classes, folds != fold)
        found = np.zeros((len(part.held_out), len(part.present)))
        if len(part.present) > 1:
            found = _fit_part(space, part, spec, _ignore).machine.scores(tensors[part.held_out])
        scores[part.held_out] = found.min(axis=1, keepdims=True, initial=0) - 1
        scores[np.ix_(part.held_out, part.present)] = found
    return scores
