"""Held-out answers in closed form against really leaving the samples out."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import Ridge

from tensormachines.core.features.inputs import Features
from tensormachines.core.features.view import Need
from tensormachines.core.machines.kernels import mean_kernel, total_variance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.selection.closed_form_cv import held_out_fits, held_out_residuals
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.screening import Screening
from tensormachines.core.selection.views import candidate_views
from tensormachines.core.solvers import kernel_ridge
from tensormachines.core.solvers.fit import fit, held_out_scores
from tensormachines.core.solvers.kernel_ridge import fit_leaving_out
from tensormachines.core.training.train import train
from tests.engine.made_up import clusters
from tests.selection.made_up import blobs, seen, subjects, trained


@pytest.mark.parametrize("seed", range(3))
def test_leaving_groups_out_agrees_with_refitted_ridge(seed):
    rng = np.random.default_rng(seed)
    rows, targets = rng.normal(3, 1, (30, 7)), rng.normal(size=(30, 2))
    groups, members = rng.integers(0, 18, 30), rng.random(30) < 0.8
    fits = held_out_fits(rows @ rows.T, targets, groups, np.array([0.1, 10]), members)
    for penalty, values in zip([0.1, 10], fits, strict=True):
        for index in range(30):
            seen = members & ((groups != groups[index]) | ~members[index])
            ridge = Ridge(penalty).fit(rows[seen], targets[seen])
            np.testing.assert_allclose(values[index], ridge.predict(rows[[index]])[0], atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_a_set_that_is_all_one_group_trains_without_validation(seed):
    rows = np.random.default_rng(seed).normal(size=(2, 5))
    model = train(Samples(rows), ["a", "b"], Options(), groups=["day 1"] * 2)
    assert model.report["validation"]["accuracy"] is None
    assert model.predict(Samples(rows)).class_index.tolist() == [0, 1]


@pytest.mark.parametrize("data", [subjects(2, 5), subjects(4, 3), blobs(3, 6, 5)])
def test_screening_scores_are_those_of_the_engine(data):
    data, options = TrainingSet.arrange(Features(data[0]), data[1], None), Options()
    screening = Screening(data, data, options)
    best = screening.run(candidate_views(Need(data.features, options)), may_mirror=True)
    if data.features.pictorial:
        screening.with_shifts(best)
        assert any(trial.candidate.mirrored for trial in screening.trials)
    for trial in screening.trials:
        candidate = trial.candidate
        tensors, classes, folds = candidate.with_copies(
            data.features, screening.tensors[candidate.view], data.classes, data.groups
        )
        refitted = held_out_scores(tensors.astype(float), classes, [candidate.spec], folds)[0]
        np.testing.assert_allclose(trial.scores, refitted[: len(data)], atol=5e-3)


@pytest.mark.parametrize("sigma", [None, 4.0])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("sizes", [(5, 9), (150, 200, 100)])
def test_one_factorisation_gives_the_engines_machine_and_held_out_scores(sizes, mirrored, sigma):
    tensors, classes, queries = clusters(sizes, (4, 3), spread=1.5)
    groups = np.maximum(np.arange(len(classes)) % 7, 3 * (np.arange(len(classes)) > 1))
    forms = [tensors, tensors[:, ::-1, ::-1]][: 1 + mirrored]
    spec = MachineSpec(rank=None, sigma=sigma, ridge=0.1)
    found = fit_leaving_out(tensors, forms[1] if mirrored else None, classes, groups, spec)
    both, repeated = np.concatenate(forms), np.tile([classes, groups], len(forms))
    same_penalty = replace(spec, ridge=0.1 * found.variance / total_variance(both, sigma))
    expected = fit(both, repeated[0], same_penalty, folds=repeated[1])
    close = partial(np.testing.assert_allclose, atol=1e-7)
    close(found.machine.scores(queries), expected.machine.scores(queries))
    close(found.held_out, expected.held_out[: len(classes)])
    close(found.objective[-1], expected.objective[-1])


def test_single_precision_serves_a_large_system(monkeypatch):
    tensors, classes, queries = clusters([60] * 20, (6, 3), spread=1.5)
    spec, groups = MachineSpec(rank=None, sigma=12.0), np.arange(len(classes)) // 2
    single = fit_leaving_out(tensors.astype(np.float32), None, classes, groups, spec)
    monkeypatch.setattr(kernel_ridge, "_FEWEST_FOR_SINGLE", 10_000)
    double = fit_leaving_out(tensors.astype(np.float32), None, classes, groups, spec)
    np.testing.assert_allclose(single.held_out, double.held_out, atol=1e-2)
    scores = single.machine.scores(queries), double.machine.scores(queries)
    np.testing.assert_allclose(*scores, atol=1e-2)


def gaussian_process_variance(rows, queries, sigma, penalty):
    process = GaussianProcessRegressor(RBF(sigma / 2**0.5), alpha=penalty, optimizer=None)
    return process.fit(rows, np.zeros(len(rows))).predict(queries, return_std=True)[1] ** 2


def test_the_residual_is_a_gaussian_process_variance():
    rows, queries = np.split(blobs(1, 40, 3)[0], 2)
    view, residual = trained(rows, sigma=2.0, ridge=0.1).head.parts[0]
    penalty = 0.1 * total_variance(seen(view, rows), 2.0)
    expected = gaussian_process_variance(
        seen(view, rows).reshape(20, -1), seen(view, queries).reshape(20, -1), 2.0, penalty
    )
    np.testing.assert_allclose(residual.residuals(seen(view, queries)), expected, atol=1e-4)
    assert trained(rows).predict(Samples(rows[:1] + 6)).is_anomaly.all()


def test_held_out_residuals_never_see_their_group():
    rows, groups = blobs(1, 12, 3)[0], np.array([0, 0, 1, 2, 2, 2, 3, 4, 5, 5, 6, 7])
    inverse = np.linalg.inv(mean_kernel(rows, rows, 2.0) + 0.05 * np.eye(12))
    expected = [
        gaussian_process_variance(rows[groups != group], row[None], 2.0, 0.05)[0]
        for row, group in zip(rows, groups, strict=True)
    ]
    np.testing.assert_allclose(held_out_residuals(inverse, 0.05, groups), expected, atol=1e-8)
