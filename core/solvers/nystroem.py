"""The Nyström map: an explicit, approximate φ for columns, past the size where the kernel pays."""

import math

import numpy as np
from scipy.linalg.lapack import dtrtri

from tensormachines.core.chunks import chunks
from tensormachines.core.machines.kernels import Anchors, as_columns, pooled
from tensormachines.core.samples import Array
from tensormachines.core.solvers.least_squares import cholesky

_CANDIDATES_PER_LANDMARK = 16
_REFINEMENTS = 3


class NystroemMap:
    """Maps samples to (column, landmark).

    With `shared`, all columns have the same landmarks and so the same φ, which a rank constraint
    needs. At full rank columns never meet, and each is served better by landmarks of its own.
    """

    def __init__(self, tensors: Array, sigma: float, count: int, shared: bool, seed: int) -> None:
        generator = np.random.default_rng(seed)
        some = generator.permutation(len(tensors))[: _CANDIDATES_PER_LANDMARK * count]
        candidates = as_columns(tensors[some])
        self.sigma, self.shape = sigma, (len(candidates), count)
        if shared:
            candidates = generator.permutation(pooled(candidates), axis=1)
            candidates = candidates[:, : 4 * _CANDIDATES_PER_LANDMARK * count]
        self.landmarks = np.stack([_cluster(column, count, sigma) for column in candidates])
        self._anchors = Anchors(self.landmarks, sigma)
        jitter = 100 * float(np.finfo(tensors.dtype).eps)
        grams = self._anchors.kernel(self.landmarks)
        inverses = np.stack([dtrtri(cholesky(gram, jitter), lower=True)[0] for gram in grams])
        inverses[np.abs(inverses) < 1e-15] = 0  # they would breed denormals
        self._whitening = (inverses / math.sqrt(self.shape[0])).astype(tensors.dtype)

    def __call__(self, tensors: Array) -> Array:
        mapped = np.empty((len(tensors), *self.shape), tensors.dtype)
        for part in chunks(len(tensors), math.prod(self.shape)):
            kernel = self._anchors.kernel(as_columns(tensors[part]))
            np.matmul(kernel, self._whitening.mT, out=mapped[part].transpose(1, 0, 2))
        return mapped

    def over_kernels(self, factors: list[Array]) -> list[Array]:
        """Factors over mapped samples, turned into factors over plain kernel values."""
        *others, last = factors
        split = last.reshape(-1, len(self._whitening), self.shape[1]).transpose(1, 0, 2)
        return [*others, (split @ self._whitening).transpose(1, 0, 2).reshape(last.shape)]


def _cluster(columns: Array, count: int, sigma: float) -> Array:
    """A few rounds of k-means on (column, entry): centres span more than random columns do."""
    columns = np.ascontiguousarray(columns)
    centres = columns[:count].copy()
    for _ in range(_REFINEMENTS):
        anchors = Anchors(centres[None], sigma)
        parts = chunks(len(columns), count)
        nearest = np.concatenate([anchors.exponents(columns[None, p])[0].argmax(1) for p in parts])
        order = np.argsort(nearest, kind="stable")
        used, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(columns[order], starts) / sizes[:, None]
    return centres
