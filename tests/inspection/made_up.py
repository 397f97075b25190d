"""Textures with planted faults, and a network that needs no weights."""

import numpy as np
from scipy.ndimage import gaussian_filter

from tensormachines.core.compute import Compute
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import train

SIZE = (72, 108)
# Top, left, height and width.
FAULT = (44, 76, 10, 6)
_PROJECTION = np.random.default_rng(0).normal(size=(14 * 14 * 3, 16)).astype(np.float32) / 24


def random_features(name, picture):
    """In DINOv2's place: each patch's own pixels, projected, and their mean as the class token."""
    rows, columns = (side // 14 for side in picture.shape[:2])
    patches = picture.reshape(rows, 14, columns, 14, 3).swapaxes(1, 2).reshape(rows * columns, -1)
    tokens = (patches / np.float32(64) - 2) @ _PROJECTION + 1
    return [np.vstack([tokens.mean(axis=0), tokens])[None]]


COMPUTE = Compute(networks=random_features)


def textures(count, seed, size=SIZE):
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(count, *size)), (0, 1, 1))
    return list((150 + 30 * noise).astype(np.uint8))


def fault_mask():
    mask, (top, left, height, width) = np.zeros(SIZE, bool), FAULT
    mask[top : top + height, left : left + width] = True
    return mask


def with_fault(picture):
    return np.where(fault_mask(), 20, picture).astype(np.uint8)


def trained(pictures, labels=None, compute=COMPUTE, **options):
    return train(Samples(pictures, True), labels, Options(**options), compute=compute)


def answers(model, pictures):
    return model.predict(Samples(pictures, True), compute=COMPUTE)
