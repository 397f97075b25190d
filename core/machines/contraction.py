"""Products of the factors of many planes at once. A factor is an array (plane, rank, mode size)."""

from collections.abc import Sequence

import numpy as np

from tensormachines.core.samples import Array


def outer_products(factors: Sequence[Array]) -> Array:
    """Each rank-one term, flattened: (plane, rank, product of the mode sizes)."""
    terms = factors[0]
    for factor in factors[1:]:
        terms = (terms[..., None] * factor[:, :, None]).reshape(*terms.shape[:2], -1)
    return terms


def unfold(tensors: Array, mode: int) -> Array:
    """(sample, *modes) as (other modes, mode x sample), which one product contracts."""
    others = [axis for axis in range(1, tensors.ndim) if axis != mode + 1]
    moved = np.ascontiguousarray(tensors.transpose(*others, mode + 1, 0))
    return moved.reshape(-1, tensors.shape[mode + 1] * len(tensors))


def whitener(inner_products: Array, floor: Array | float = 0.0) -> Array:
    """T that makes T @ terms orthonormal, from terms @ terms.T as (plane, rank, rank).

    Directions that the terms do not span are mapped to zero. floor (plane, 1, 1) is the rounding
    error of the inner products, so that noise is not blown up.
    """
    if inner_products.shape[1] == 1:
        return np.asarray(np.maximum(inner_products, floor + 1e-200) ** -0.5)
    spread, axes = np.linalg.eigh(inner_products)
    spread = spread[:, :, None]
    spanned = spread > 1e-10 * np.abs(spread[:, -1:]) + floor
    return np.asarray(np.where(spanned, spread, np.inf) ** -0.5 * axes.mT)
