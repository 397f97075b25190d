"""The memory that a training run needs, known before it starts."""

import math

from tensormachines.core.features.gradients import DIRECTIONS
from tensormachines.core.features.pooling import grid
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.images import is_picture_shape
from tensormachines.core.solvers.cost import estimate

_CHOOSING_BYTES = 48 << 20


def training_bytes(
    n_samples: int,
    sample_shape: tuple[int, ...],
    n_classes: int,
    options: Options,
    memory_budget: int,
) -> int:
    """Roughly the peak beside the samples themselves. Above the budget, the run cannot fit."""
    frame = options.shape or sample_shape or (1,)
    tensor = frame
    if is_picture_shape(frame) and options.features != "raw":
        tensor = (DIRECTIONS, *grid(frame, 9))
    # Frames are sorted into a copy; tensors may be mirrored, and are summed by group.
    held = 4 * n_samples * (math.prod(frame) + 3 * math.prod(tensor) + 8 * n_classes)
    held += _CHOOSING_BYTES
    rank, linear = options.rank_of(), options.kernel_of(options.algorithm) == "linear"
    spec = MachineSpec(
        rank=rank if isinstance(rank, int) else None,
        sigma=None if linear else 1.0,
        multiclass=options.multiclass or "ovr",
    )
    room = max(0, memory_budget - held)
    return held + estimate(spec, n_samples, tensor, max(1, n_classes), room).bytes
