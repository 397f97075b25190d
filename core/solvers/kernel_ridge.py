"""Full-rank least squares, each class against the rest, with its held-out scores in closed form.

With H the inverse of the regularised system, the coefficients are H·targets, and the errors on a
group g of a fit that never saw g are H[g, g]⁻¹ (H·targets)[g]. So one factorisation gives both.
"""

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from tensormachines.core.chunks import chunks
from tensormachines.core.machines.kernels import as_columns, symmetric_kernel
from tensormachines.core.machines.machine import Machine, MachineSpec
from tensormachines.core.machines.planes import ExplicitPlanes, KernelPlanes, Planes
from tensormachines.core.samples import Array
from tensormachines.core.solvers.fit import FAINT_VARIANCE, Fit
from tensormachines.core.solvers.least_squares import cholesky
from tensormachines.core.solvers.sums import sums_by

_FEWEST_FOR_SINGLE, _LEAST_SINGLE_RIDGE = 1000, 4e-3


def has_closed_form(spec: MachineSpec) -> bool:
    return spec.loss.quadratic and spec.rank is None and spec.c1 == spec.c2 == 1


def batches_by_size(groups: Array) -> list[Array]:
    """The groups' indices, as one (group, member) array for each size of group."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]


def gram_and_variance(
    tensors: Array, mirrors: Array | None, sigma: float | None
) -> tuple[Array, float]:
    """The kernel matrix, and the variance that ridge is measured in.

    Training on mirrored copies too is the same as averaging the kernel over both forms of a
    sample, at half the penalty. That keeps the system small and the copy with its original.
    """
    forms = [tensors] if mirrors is None else [tensors, mirrors]
    if sigma is None:
        rows = _centred_rows(forms)[0]
        grams = (rows[0] @ some.T for some in rows)
    else:
        grams = (symmetric_kernel(tensors, some, sigma) for some in forms)
    gram = next(grams)
    own = gram.diagonal().mean(dtype=np.float64)
    if mirrors is not None:
        gram += next(grams)
        gram /= 2
    variance = float(own - gram.mean(dtype=np.float64))
    return gram, variance if variance > 1e-14 else 1.0


def _centred_rows(forms: list[Array]) -> tuple[list[Array], Array]:
    centre = np.mean([some.mean(axis=0, dtype=np.float64) for some in forms], axis=0)
    return [(some - centre).reshape(len(some), -1) for some in forms], centre.ravel()


def fit_leaving_out(
    tensors: Array, mirrors: Array | None, classes: Array, groups: Array, spec: MachineSpec
) -> Fit:
    """What `fit` gives on the tensors and their mirrors, with each group as a fold."""
    gram, variance = gram_and_variance(tensors, mirrors, spec.sigma)
    forms = [tensors] if mirrors is None else [tensors, mirrors]
    if spec.sigma is not None and variance < FAINT_VARIANCE and tensors.dtype == np.float32:
        del gram
        mirrors = None if mirrors is None else mirrors.astype(np.float64)
        return fit_leaving_out(tensors.astype(np.float64), mirrors, classes, groups, spec)
    penalty = spec.ridge * variance / len(forms)
    # H = rootᵀ root, once the part that the bias takes is projected out.
    means = gram.mean(axis=0, dtype=np.float64)
    root = _inverse_root(gram, means, variance, penalty)
    del gram
    ones = root.sum(axis=1)
    halves = sums_by(classes, root.T).T
    halves -= np.outer(ones, ones @ halves / (ones @ ones))
    trmm = get_blas_funcs("trmm", (root,))
    coefficients = trmm(1.0, root, halves, lower=True, trans_a=True).astype(np.float64)
    coefficients -= coefficients.mean(axis=0)  # as they sum to 0 but for rounding
    bias = np.bincount(classes) / len(classes) - means @ coefficients
    targets = classes[:, None] == np.arange(len(bias))
    values = targets - _held_out_errors(root, ones, coefficients, groups) - 1
    on_targets = np.einsum("sc,sc->c", coefficients, targets)
    squared_norms = on_targets - penalty * np.einsum("sc,sc->c", coefficients, coefficients)
    norms = np.sqrt(np.maximum(squared_norms * variance, 1e-30)).astype(tensors.dtype)
    scheme = spec.scheme(len(bias))
    machine = Machine(_planes(forms, coefficients.T, bias - 1, spec.sigma), norms, scheme)
    objective = 0.5 * spec.ridge * variance * float(on_targets.sum())
    held_out = scheme.scores(values, np.ones(len(bias)))
    return Fit(machine, True, [objective], variance, held_out=held_out)


def _inverse_root(gram: Array, means: Array, variance: float, penalty: float) -> Array:
    """The inverse of the system's Cholesky factor. It overwrites the kernel matrix.

    Centring changes only the bias. It takes away the one huge eigenvalue, after which a large
    system with a fair penalty is solved as well in single precision as its kernel is known.
    """
    is_single = len(gram) >= _FEWEST_FOR_SINGLE and penalty >= _LEAST_SINGLE_RIDGE * variance
    gram = gram if is_single else gram.astype(np.float64, copy=False)
    gram -= means.astype(gram.dtype)
    gram -= (means - means.mean() - variance / len(gram)).astype(gram.dtype)[:, None]
    factor = cholesky(gram, penalty, gram.dtype)
    return np.asarray(get_lapack_funcs("trtri", (factor,))(factor, lower=True, overwrite_c=True)[0])


def _held_out_errors(root: Array, ones: Array, coefficients: Array, groups: Array) -> Array:
    if groups.min() == groups.max():  # without it no sample is left, and the system is singular
        return np.full(coefficients.shape, np.nan)
    errors, taken = np.empty(coefficients.shape), (ones @ root) / np.linalg.norm(ones)
    for batch in batches_by_size(groups):
        for some in (batch[part] for part in chunks(len(batch), batch.shape[1] * len(root))):
            columns = root.T[some]
            blocks = columns @ columns.mT - taken[some][:, :, None] * taken[some][:, None]
            if some.shape[1] == 1:
                errors[some] = coefficients[some] / blocks
            else:
                errors[some] = np.linalg.solve(blocks, coefficients[some])
    return errors


def _planes(forms: list[Array], coefficients: Array, bias: Array, sigma: float | None) -> Planes:
    """coefficients: (plane, sample), which the forms of a sample share."""
    dtype, shares = forms[0].dtype, coefficients / len(forms)
    if sigma is None:
        rows, centre = _centred_rows(forms)
        weights = shares @ sum(rows)
        return ExplicitPlanes(
            (bias - weights @ centre).astype(dtype), [weights[:, None].astype(dtype)]
        )
    columns = [as_columns(form) for form in forms]
    support = np.empty((len(columns[0]), len(forms) * len(forms[0]), columns[0].shape[2]), dtype)
    np.concatenate(columns, axis=1, out=support)
    shares = np.tile(shares.astype(dtype), len(forms))
    return KernelPlanes(bias.astype(dtype), sigma, support, shares)
