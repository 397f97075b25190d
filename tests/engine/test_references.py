"""The engine against the papers' algorithms and against independent solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.svm import SVC, OneClassSVM

from tensormachines.core.machines.kernels import column_distances, mean_kernel, total_variance
from tensormachines.core.machines.losses import HINGE, ONE_CLASS_HINGE, TWIN_HINGE, TWIN_SQUARES
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.solvers.fit import fit
from tests.engine import paper
from tests.engine.made_up import clusters, spec_for

SWEEPS = 3
STOP = paper.Stop(max_iter=SWEEPS, solver_tol=1e-10)
EXACT = {"tol": 1e-9, "max_iter": SWEEPS}
# With few samples the steps are solved in the dual, and with many in the primal.
SIZES = pytest.mark.parametrize("sizes", [(1, 1), (3, 4), (25, 40)], ids=str)


def distances(fitted, queries):
    norms = fitted.machine.norms / np.sqrt(fitted.variance)
    return np.abs(fitted.machine.planes.values(queries)) / norms


def assert_twins_agree(fitted, reference, queries, tolerance):
    expected = reference(queries)
    assert_allclose(distances(fitted, queries), expected, atol=tolerance * expected.max())
    assert (fitted.machine.scores(queries).argmax(axis=1) == expected.argmin(axis=1)).all()


def kernel_by_definition(tensors, others, sigma):
    differences = tensors[:, None] - others[None]
    columns = differences.reshape(*differences.shape[:2], -1, tensors.shape[-1])
    return np.exp(-(columns**2).sum(axis=2) / sigma**2).mean(axis=2)


@SIZES
def test_stm_is_algorithm_1(sizes):
    tensors, classes, queries = clusters(sizes, (7, 6), spread=2)
    fitted = fit(tensors, classes, MachineSpec(HINGE, relative_c=20, **EXACT))
    C = 20 / total_variance(tensors, None)
    reference = paper.stm(tensors[classes == 0], tensors[classes == 1], C, STOP)
    assert_allclose(fitted.machine.scores(queries)[:, 0], reference(queries), atol=2e-3)


@SIZES
@pytest.mark.parametrize(
    ("loss", "algorithm", "tolerance"),
    [(TWIN_SQUARES, paper.lls_tstm, 1e-8), (TWIN_HINGE, paper.tstm, 1e-4)],
)
def test_linear_twins_are_algorithm_2_and_its_hinge_form(sizes, loss, algorithm, tolerance):
    tensors, classes, queries = clusters(sizes, (7, 6), spread=2)
    fitted = fit(tensors, classes, MachineSpec(loss, c1=0.15, c2=0.6, ridge=0.05, **EXACT))
    ridge = 0.05 * total_variance(tensors, None)
    reference = algorithm(tensors[classes == 0], tensors[classes == 1], 0.15, 0.6, ridge, STOP)
    assert_twins_agree(fitted, reference, queries, tolerance)


@SIZES
def test_nls_tstm_is_algorithm_3(sizes):
    tensors, classes, queries = clusters(sizes, (7, 6))
    fitted = fit(tensors, classes, MachineSpec(sigma=4.0, c1=0.15, c2=0.6, ridge=0.05, **EXACT))
    ridge = 0.05 * total_variance(tensors, 4.0)
    sides = tensors[classes == 0], tensors[classes == 1]
    assert_twins_agree(fitted, paper.nls_tstm(*sides, 0.15, 0.6, ridge, 4.0, STOP), queries, 1e-6)


@pytest.mark.parametrize("sigma", [None, 3.0])
@pytest.mark.parametrize("count", [7, 61])
def test_ocstm_is_one_class_svms_in_turn(sigma, count):
    tensors, _, queries = clusters([count], (7, 6))
    fitted = fit(tensors, None, MachineSpec(ONE_CLASS_HINGE, sigma=sigma, nu=0.3, **EXACT))
    expected = paper.ocstm(tensors, 0.3, sigma, STOP)(queries)
    found = fitted.machine.scores(queries)[:, 0] - fitted.rho
    assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("c", [0.01, 3, 300])
@pytest.mark.parametrize("sizes", [(6, 6), (30, 90), (150, 350)], ids=str)
def test_full_rank_stm_is_svc(kernel, c, sizes):
    tensors, classes, queries = clusters(sizes, (4, 3), spread=1.5)
    spec = spec_for(tensors, HINGE, None, kernel, relative_c=c, tol=1e-7)
    fitted = fit(tensors, classes, spec)
    if kernel == "rbf":
        rows, asked = (kernel_by_definition(t, tensors, spec.sigma) for t in (tensors, queries))
    else:
        rows, asked = (t.reshape(len(t), -1) for t in (tensors, queries))
    form = "precomputed" if kernel == "rbf" else "linear"
    svc = SVC(kernel=form, C=c / total_variance(tensors, spec.sigma), tol=1e-9).fit(rows, classes)
    assert fitted.converged
    assert_allclose(fitted.machine.scores(queries)[:, 1], svc.decision_function(asked), atol=5e-3)


def test_pairs_are_svcs_pairs():
    vectors, classes, queries = clusters((3, 40, 9, 150), (5,), spread=1.5)
    spec = MachineSpec(HINGE, sigma=3.0, c=5, multiclass="ovo", tol=1e-7)
    fitted = fit(vectors, classes, spec)
    svc = SVC(C=5, gamma=1 / 9, tol=1e-9, decision_function_shape="ovo")
    expected = svc.fit(vectors, classes).decision_function(queries)
    assert_allclose(fitted.machine.planes.values(queries), expected, atol=1e-3)


@pytest.mark.parametrize("sigma", [None, 3.0])
@pytest.mark.parametrize(("count", "nu"), [(5, 0.1), (40, 0.5), (41, 0.99), (600, 0.05)])
def test_full_rank_ocstm_is_one_class_svm(sigma, count, nu):
    vectors, _, queries = clusters([count], (6,))
    fitted = fit(vectors, None, MachineSpec(ONE_CLASS_HINGE, None, sigma, nu=nu, tol=1e-7))
    svm = OneClassSVM(kernel="rbf" if sigma else "linear", gamma=1 / 9, nu=nu, tol=1e-9)
    expected = svm.fit(vectors).decision_function(queries) / (nu * count)
    found = fitted.machine.scores(queries)[:, 0] - fitted.rho
    assert_allclose(found, expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("c", [1.0, 0.15, 4.0])
@pytest.mark.parametrize(
    ("sizes", "shape"), [((1, 4, 9), (20, 10)), ((2, 90, 300), (4, 3))], ids=["dual", "primal"]
)
def test_planes_from_one_factorisation_are_weighted_ridge(sizes, shape, c):
    tensors, classes, queries = clusters(sizes, shape)
    fitted = fit(tensors, classes, MachineSpec(rank=None, c1=c, ridge=0.3))
    flat, alpha, objective = tensors.reshape(len(tensors), -1), 0.3 * fitted.variance, 0
    for own, scores in enumerate(fitted.machine.scores(queries).T):
        targets, weights = -1.0 * (classes != own), np.where(classes == own, 1, c)
        ridge = Ridge(alpha).fit(flat, targets, sample_weight=weights)
        assert_allclose(scores, ridge.predict(queries.reshape(flat.shape)), atol=1e-8)
        squared_norm = ridge.coef_ @ ridge.coef_
        assert fitted.machine.norms[own] ** 2 == pytest.approx(squared_norm * fitted.variance)
        objective += (weights @ (ridge.predict(flat) - targets) ** 2 + alpha * squared_norm) / 2
    assert fitted.objective == pytest.approx([objective])


def test_kernels_follow_their_definition_far_from_the_origin():
    tensors, _, others = (np.float32(part + 300) for part in clusters([9], (2, 4, 3)))
    expected = kernel_by_definition(np.float64(tensors), np.float64(others), 4.0)
    assert_allclose(mean_kernel(tensors, others, 4.0), expected, atol=1e-5)
    squared = ((tensors[:, None] - others[None]) ** 2).sum(axis=(2, 3)).transpose(2, 0, 1)
    assert_allclose(column_distances(tensors, others), squared, rtol=1e-4)
