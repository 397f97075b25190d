"""Pictures and tables with planted answers."""

import numpy as np
from scipy import ndimage

from tensormachines.core.features.inputs import Features
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import train


def subjects(count, each, shape=(40, 32), variation=0.5, seed=0):
    """Smooth pictures (count x each, *shape) as uint8: a pattern a class, disturbed and shifted."""
    rng = np.random.default_rng(seed)

    def patterns(n):
        fields = ndimage.gaussian_filter(
            rng.normal(size=(n, *shape)), (0, 2.5, 2.5, 0)[: 1 + len(shape)]
        )
        return fields / fields.std()

    labels = np.repeat(np.arange(count), each)
    levels = patterns(count)[labels] + variation * patterns(len(labels))
    levels = np.array([np.roll(one, rng.integers(-1, 2, 2), (0, 1)) for one in levels])
    return (128 + 35 * levels).clip(0, 255).astype(np.uint8), labels


def blobs(count, each, length, separation=1.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(count), each)
    rows = separation * rng.normal(size=(count, length))[labels]
    return rows + rng.normal(size=rows.shape), labels


def trained(values, labels=None, groups=None, pictures=False, order=None, **options):
    labels = None if labels is None else np.asarray(labels).tolist()
    return train(Samples(values, pictures, order), labels, Options(**options), groups=groups)


def named(model, values, pictures=False):
    return np.array(model.classes)[model.predict(Samples(values, pictures)).class_index]


def seen(view, frames):
    return view.transform(Features(frames))
