"""Held-out answers of kernel least squares in closed form, with no refitting.

With H the inverse of the regularised system, the errors on a group g of a fit that never saw g
are H[g, g]⁻¹ (H·targets)[g].
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import eigh

from tensormachines.core.choosing.splits import members_of
from tensormachines.core.samples import Array


def batches_by_size(groups: Array) -> list[Array]:
    """The groups' indices, as one (group, member) array for each size of group."""
    everyone = members_of(groups)
    sizes = sorted({len(members) for members in everyone} - {0})
    return [np.array([members for members in everyone if len(members) == size]) for size in sizes]


def held_out_fits(
    gram: Array, targets: Array, batches: list[Array], penalties: Sequence[float]
) -> Iterator[Array]:
    """For each penalty, the held-out values (sample, target) of a fit with a free bias.

    One eigendecomposition serves every penalty.
    """
    centred = gram - gram.mean(axis=0, dtype=np.float64)
    centred -= centred.mean(axis=1, keepdims=True)
    # Sends the constant vector, which the bias absorbs, to the front of the spectrum.
    centred -= abs(np.trace(centred)) / len(gram) + 1
    spectrum, basis = eigh(centred, driver="evd", overwrite_a=True, check_finite=False)
    spectrum, basis = np.maximum(spectrum[1:], 0), basis[:, 1:]
    projected = basis.T @ targets
    for penalty in penalties:
        weighted = basis / (spectrum + penalty)
        errors = weighted @ projected
        for batch in batches:
            if batch.shape[1] == 1:
                errors[batch[:, 0]] /= np.vecdot(weighted, basis)[batch]
            else:
                errors[batch] = np.linalg.solve(weighted[batch] @ basis[batch].mT, errors[batch])
        yield targets - errors


def held_out_residuals(inverse: Array, penalty: float, groups: Array) -> Array:
    """k(x, x) - kᵀ(K + penalty·I)⁻¹k of each sample against the samples outside its group."""
    residuals = np.empty(len(inverse))
    for batch in batches_by_size(groups):
        blocks = np.linalg.inv(inverse[batch[:, :, None], batch[:, None, :]])
        residuals[batch] = blocks.diagonal(axis1=1, axis2=2) - penalty
    return residuals
