"""Training samples that seem to carry the wrong label."""

from typing import NamedTuple

import numpy as np

from tensormachines.core import priors
from tensormachines.core.model.calibration import softmax
from tensormachines.core.samples import Array

MOST_SUSPECTS = 200


class Mislabelled(NamedTuple):
    """sample: its place in the training set. probability: of the class that it was taken for."""

    sample: int
    predicted: int
    probability: float


def mislabelled(
    samples: Array, scores: Array, classes: Array, sharpness: float
) -> list[Mislabelled]:
    """Those that were firmly taken for another class, the firmest first."""
    wrong = np.flatnonzero(scores.argmax(axis=1) != classes)
    chances = softmax(scores[wrong], sharpness)
    odds = chances[np.arange(len(wrong)), classes[wrong]] / chances.max(axis=1)
    return [
        Mislabelled(int(samples[wrong[at]]), int(chances[at].argmax()), float(chances[at].max()))
        for at in np.argsort(odds, kind="stable")[:MOST_SUSPECTS]
        if odds[at] < priors.SUSPECT_ODDS
    ]
