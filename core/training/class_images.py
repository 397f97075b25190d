"""Pictures of what the planes have learned."""

import numpy as np

from tensormachines.core.chunks import in_chunks
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import grid
from tensormachines.core.features.raw import Raw, Standardised
from tensormachines.core.preprocessing.reshape import near_square
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.training.result import Result

_MOST_PLANES = 64
_MOST_SAMPLES = 1000
_SIDE = 32


def response_patterns(result: Result, data: TrainingSet) -> Array:
    """(class, row, column) in -1..1: how each entry varies with each class's held-out score.

    Unlike weights, this lives in the samples' own space for kernels and gradients too. Without
    scores to go by, it is each class's mean against the mean of all.
    """
    if result.scores is not None and len(result.tested):
        chosen, scores = result.tested, result.scores
    else:
        chosen, scores = np.arange(len(data)), data.classes[:, None] == np.arange(data.n_classes)
    some = slice(None, None, -(-len(chosen) // _MOST_SAMPLES))
    matrices, weights = (
        _as_matrices(data.features.frames[chosen[some]]),
        scores[some, :_MOST_PLANES] * 1.0,
    )
    patterns = np.tensordot(weights - weights.mean(axis=0) * (data.n_classes > 1), matrices, (0, 0))
    if data.n_classes == 1:
        patterns -= patterns.mean()
    peaks = np.abs(patterns).max(axis=(1, 2), keepdims=True)
    return np.asarray(patterns / np.where(peaks > 0, peaks, 1), np.float16)


def _as_matrices(frames: Array) -> Array:
    if frames.ndim == 2:
        return Standardised.fit(frames, near_square(frames.shape[1])).transform(Features(frames))
    if frames.ndim > 3:
        bands = frames.reshape(*frames.shape[:3], -1)
        # Several times as fast as `mean` along so short an axis.
        shares = np.full(bands.shape[3], 1 / bands.shape[3], np.float32)
        frames = in_chunks(lambda some: some @ shares, bands, bands[0].size)
    cells = grid(frames.shape[1:], _SIDE)
    return Raw(None if cells == frames.shape[1:] else cells).transform(Features(frames))
