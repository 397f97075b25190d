"""The rbf kernel exp(-|x - y|² / σ²) between columns.

The columns of a sample run along its last axis, and each is all the other modes flattened. A
vector is one column.
"""

import math

import numpy as np

from tensormachines.core.chunks import chunks, probe
from tensormachines.core.samples import Array

_BAND = 400


def column_count(shape: tuple[int, ...]) -> int:
    return shape[-1] if len(shape) > 1 else 1


def as_columns(tensors: Array) -> Array:
    """(sample, *modes) seen as (column, sample, entry)."""
    count = column_count(tensors.shape[1:])
    height = math.prod(tensors.shape[1:]) // count
    return tensors.reshape(len(tensors), height, count).transpose(2, 0, 1)


class Anchors:
    """Fixed columns (column, anchor, entry), laid out so that one product gives every exponent."""

    def __init__(self, columns: Array, sigma: float) -> None:
        self.count = columns.shape[1]
        self._sigma = float(sigma)
        # Distances from the anchors' mean lose fewer digits than distances from zero.
        self._centre = columns.sum(axis=1, keepdims=True) / self.count
        table = self._extend(columns)
        self._lowest = table[..., -2].min()
        table[..., :-2] *= 2
        table[..., -2:] = table[..., :-3:-1].copy()
        self._table = np.ascontiguousarray(table.mT)
        # Products of two kernel values must stay clear of denormals, which are very slow.
        self._floor = -40.0 if columns.dtype == np.float32 else -300.0

    def _extend(self, columns: Array) -> Array:
        """Each column x as (x, -|x|², 1), in units of σ."""
        table = np.ones((*columns.shape[:2], columns.shape[2] + 2), self._centre.dtype)
        scaled = np.subtract(columns, self._centre, out=table[..., :-2])
        scaled /= self._sigma
        table[..., -2] = -np.vecdot(scaled, scaled)
        return table

    def exponents(self, columns: Array) -> Array:
        """-|x - anchor|² / σ² as (column, sample, anchor). One set of anchors serves any column."""
        return np.asarray(self._extend(columns) @ self._table)

    def kernel(self, columns: Array) -> Array:
        extended = self._extend(columns)
        values: Array = extended @ self._table
        # |x - y|² is at most 2|x|² + 2|y|², so most kernels can be spared a pass.
        if 2 * (extended[..., -2].min(initial=0) + self._lowest) < self._floor:
            values.clip(self._floor, 0.0, out=values)
        return np.asarray(np.exp(values, out=values))

    def mean_kernel(self, columns: Array) -> Array:
        """The full-rank kernel (sample, anchor): the mean over columns, each against its like."""
        count, samples, _ = columns.shape
        mean = np.empty((samples, self.count), self._centre.dtype)
        for part in chunks(samples, count * self.count):
            self.kernel(columns[:, part]).sum(axis=0, out=mean[part])
        mean /= count
        return mean


def pooled(columns: Array) -> Array:
    """All columns as one set: (1, column x sample, entry)."""
    return columns.reshape(1, -1, columns.shape[2])


def column_distances(tensors: Array, others: Array) -> Array:
    """Squared distances between the same column of two samples: (column, sample, other)."""
    return np.asarray(np.maximum(-Anchors(as_columns(others), 1).exponents(as_columns(tensors)), 0))


def typical_column_distance(tensors: Array) -> float:
    """The root mean square distance between the same column of two different samples.

    Where samples do not differ, the length of a column serves, and failing that 1.
    """
    columns = as_columns(tensors[probe(len(tensors))]).astype(np.float64)
    count, samples, _ = columns.shape
    length = np.square(columns).sum() / (count * samples)
    spread = 2 * columns.var(axis=1).sum() / count * samples / max(1, samples - 1)
    return math.sqrt(spread if spread > 1e-24 * length else length) or 1.0


def has_still_column(tensors: Array) -> bool:
    """Whether some column hardly varies, as in a blank margin.

    A one-class kernel machine of low rank then looks at that column alone, and sees nothing.
    """
    spreads = as_columns(tensors[probe(len(tensors))]).var(axis=1).sum(axis=1)
    return bool(spreads.min() < 0.1 * spreads.mean())


def mean_kernel(tensors: Array, others: Array, sigma: float) -> Array:
    """The full-rank kernel (sample, other)."""
    return Anchors(as_columns(others), sigma).mean_kernel(as_columns(tensors))


def symmetric_kernel(tensors: Array, others: Array, sigma: float) -> Array:
    """mean_kernel at half the work, where it is symmetric: the others are the same, or mirrors."""
    columns, gram = as_columns(tensors), np.empty((len(tensors), len(tensors)), tensors.dtype)
    for start in range(0, len(tensors), _BAND):
        band = slice(start, start + _BAND)
        anchors = Anchors(as_columns(others[band]), sigma)
        gram[start:, band] = anchors.mean_kernel(columns[:, start:])
        gram[band, band.stop :] = gram[band.stop :, band].T
    return gram


def total_variance(tensors: Array, sigma: float | None) -> float:
    """The mean of |φ(X) - mean φ|² over evenly spaced samples; 1 where they do not differ.

    This is the unit of `ridge`, and the inverse unit of the hinge's C.
    """
    some = tensors[probe(len(tensors))]
    if sigma is not None:
        return kernel_variance(mean_kernel(some, some, sigma))
    deviations = (some - some[0]).astype(np.float64)
    deviations -= deviations.mean(axis=0)
    return float(np.vdot(deviations, deviations)) / len(some) or 1.0


def kernel_variance(gram: Array) -> float:
    """total_variance, from the full-rank kernel of those samples."""
    variance = float(gram.diagonal().mean(dtype=np.float64) - gram.mean(dtype=np.float64))
    return variance if variance > 1e-14 else 1.0
