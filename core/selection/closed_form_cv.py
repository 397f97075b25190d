"""Held-out answers of kernel least squares in closed form, with no refitting.

With H the inverse of the regularised system, the errors on a group g of a fit that never saw g
are H[g, g]⁻¹ (H·targets)[g].
"""

import numpy as np

from tensormachines.core.samples import Array
from tensormachines.core.solvers.kernel_ridge import batches_by_size


def held_out_fits(
    gram: Array, targets: Array, groups: Array, penalties: Array, members: Array | None = None
) -> Array:
    """(penalty, sample, target): values of a fit with a free bias that never saw the sample.

    Only `members`, a mask, are fitted on. One eigendecomposition serves every penalty.
    """
    own = np.arange(len(gram)) if members is None else np.flatnonzero(members)
    centred = gram[np.ix_(own, own)] if len(own) < len(gram) else gram.copy()
    means = centred.mean(axis=0)
    centred -= means + (means - means.mean())[:, None]
    # Sends the constant vector, which the bias absorbs, to the front of the spectrum.
    centred -= abs(np.trace(centred)) / len(own) + 1
    spectrum, basis = np.linalg.eigh(centred)  # unlike scipy's, it lets other threads run
    spectrum, basis = np.maximum(spectrum[1:], 0), basis[:, 1:]
    wanted, batches = targets[own].astype(np.float64), batches_by_size(groups[own])
    projected, fits = basis.T @ wanted, np.empty((len(penalties), *targets.shape))
    weights = 1 / (spectrum + penalties[:, None])
    diagonals = np.maximum(weights @ np.square(basis).T, 1e-300)
    shared = [(batch, basis[batch]) for batch in batches if 1 < batch.shape[1] < len(own)]
    alone = batches[0][:, 0] if batches[0].shape[1] == 1 else own[:0]
    for fit, weight, diagonal in zip(fits, weights, diagonals, strict=True):
        errors = basis @ (weight[:, None] * projected)
        if len(own) < len(gram):
            fit[:] = (gram[:, own] - means) @ errors + wanted.mean(axis=0)
        errors[alone] /= diagonal[alone, None]
        for batch, rows in shared:
            errors[batch] = np.linalg.solve((rows * weight) @ rows.mT, errors[batch])
        fit[own] = wanted - errors
    return fits


def held_out_residuals(inverse: Array, penalty: float, groups: Array) -> Array:
    """k(x, x) - kᵀ(K + penalty·I)⁻¹k of each sample against the samples outside its group."""
    residuals = np.empty(len(inverse))
    for batch in batches_by_size(groups):
        blocks = np.linalg.inv(inverse[batch[:, :, None], batch[:, None, :]])
        residuals[batch] = blocks.diagonal(axis1=1, axis2=2) - penalty
    return residuals
