"""The least-squares one-class score: how much of a sample the normal ones cannot explain."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.machines.kernels import Anchors, as_columns
from tensormachines.core.machines.scorer import Scored, Scorer
from tensormachines.core.samples import Array


@dataclass(frozen=True)
class Residual(Scorer):
    """k(x, x) - kᵀ(K + ridge·I)⁻¹k, in the full-rank kernel.

    support: (sample, *modes). sigma: None for the linear kernel, taken about `centre` (*modes).
    whitening: (sample, sample), with whitening @ whitening.T = (K + ridge·I)⁻¹.
    """

    support: Array
    sigma: float | None
    centre: Array
    whitening: Array

    kind: ClassVar[str] = "residual"

    @cached_property
    def _anchors(self) -> Anchors:
        return Anchors(as_columns(self.support), self.sigma or 1.0)

    def kernel(self, tensors: Array) -> tuple[Array, Array]:
        """k(x, support) as (sample, support), and k(x, x) as (sample,)."""
        if self.sigma is not None:
            return self._anchors.mean_kernel(as_columns(tensors)), np.ones(len(tensors))
        rows, support = (
            (some - self.centre).reshape(len(some), -1).astype(np.float64)
            for some in (tensors, self.support)
        )
        return rows @ support.T, np.vecdot(rows, rows)

    def signal(self, residuals: Array) -> Array:
        """A log scale. An rbf residual is at most 1, and is stretched towards that end too."""
        signal = np.log(np.maximum(residuals, 1e-7))
        if self.sigma is not None:
            signal -= np.log(np.maximum(1 - residuals, 1e-5))
        return np.asarray(signal)

    def residuals(self, tensors: Array) -> Array:
        residuals = np.empty(len(tensors))
        for part in chunks(len(tensors), len(self.support)):
            kernel, own = self.kernel(tensors[part])
            explained = kernel @ self.whitening
            residuals[part] = own - np.square(explained).sum(axis=1, dtype=np.float64)
        return residuals

    def score(self, tensors: Array) -> Scored:
        return Scored(self.signal(self.residuals(tensors)))

    @property
    def flops_per_sample(self) -> int:
        return 2 * (self.support.size + self.whitening.size)

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**stored)
