"""Seeded samples for the engine's tests."""

import numpy as np

from tensormachines.core.machines.kernels import typical_column_distance
from tensormachines.core.machines.losses import HINGE, ONE_CLASS_HINGE, TWIN_HINGE, TWIN_SQUARES
from tensormachines.core.machines.machine import MachineSpec

CLASSIFIER_LOSSES = (TWIN_SQUARES, TWIN_HINGE, HINGE)
LOSSES = (*CLASSIFIER_LOSSES, ONE_CLASS_HINGE)


def clusters(sizes, shape, spread=1.0, seed=0):
    """Training tensors, their classes, and as many queries of the same classes, all shuffled."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = 2 + rng.standard_normal((len(sizes), *shape))
    tensors, queries = centres[classes] + spread * rng.standard_normal((2, len(classes), *shape))
    return tensors, classes, queries


def spec_for(tensors, loss, rank, kernel, **settings):
    sigma = typical_column_distance(tensors) if kernel == "rbf" else None
    return MachineSpec(loss, rank, sigma, **settings)


def classes_for(spec, classes):
    return None if spec.loss == ONE_CLASS_HINGE else classes
