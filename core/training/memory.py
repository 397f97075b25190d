"""The memory that a training run needs, known before it starts."""

import math

from tensormachines.core import priors
from tensormachines.core.features.gradients import DIRECTIONS, Gradients
from tensormachines.core.features.pooling import grid
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.images import is_picture_shape
from tensormachines.core.samples import Samples
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.refining import first_spec

_SELECTION_BYTES = 48 << 20
# Beyond what the likeliest machine needs, so that selection may try others on a small set.
_SPARE_BYTES = 96 << 20


def largest_shape(samples: Samples) -> tuple[int, ...]:
    if isinstance(samples.values, list):
        return max({one.shape for one in samples.values}, key=math.prod)
    return samples.values.shape[1:]


def training_bytes(
    n_samples: int,
    sample_shape: tuple[int, ...],
    n_classes: int,
    options: Options,
    memory_budget: int,
) -> int:
    """The peak beside the samples themselves. Above the budget, the run cannot fit."""
    held = _held_bytes(n_samples, options.shape or sample_shape, n_classes)
    return held + fitting_bytes(n_samples, sample_shape, n_classes, options, memory_budget)


def fitting_bytes(
    n_samples: int,
    sample_shape: tuple[int, ...],
    n_classes: int,
    options: Options,
    memory_budget: int,
) -> int:
    """The part of that for tensors and solvers. Selection tries nothing that needs more."""
    frame, n_classes = options.shape or sample_shape or (1,), max(1, n_classes)
    room = max(0, memory_budget - _held_bytes(n_samples, frame, n_classes))
    linear = options.kernel_of(options.algorithm) == "linear"
    spec = first_spec(options, n_classes, MachineSpec(rank=None, sigma=None if linear else 1.0), 1)

    def needed(shape: tuple[int, ...], mirrored: bool = False) -> int:
        candidate = Candidate(Gradients((1, 1)), spec, mirrored)  # its cost goes by the shape alone
        return candidate.cost(n_samples, shape, n_classes, room).bytes

    if len(frame) == 1 and (side := math.isqrt(frame[0])) >= priors.GRADIENT_SIDES[0]:
        least = needed(frame)  # a long row may prove to be a flattened picture
        frame = (side, side)
    elif is_picture_shape(frame) and options.features != "raw":
        least = needed((DIRECTIONS, *grid(frame, priors.GRADIENT_SIDES[0])))
    else:
        least = needed(frame)
    ample = least
    if is_picture_shape(frame) and options.features != "raw":
        ample = needed((DIRECTIONS, *grid(frame, max(priors.GRADIENT_SIDES))), mirrored=True)
    return max(least, min(room, max(least, ample) + _SPARE_BYTES))


def _held_bytes(n_samples: int, frame: tuple[int, ...], n_classes: int) -> int:
    """The frames, which are sorted into a copy, and the scores."""
    return 4 * n_samples * (math.prod(frame) + 8 * n_classes) + _SELECTION_BYTES
