"""What must hold of every machine, whatever its loss, kernel and rank."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tensormachines.core.machines.kernels import mean_kernel
from tensormachines.core.machines.losses import HINGE, ONE_CLASS_HINGE, TWIN_HINGE, TWIN_SQUARES
from tensormachines.core.machines.machine import Machine, MachineSpec
from tensormachines.core.machines.planes import ExplicitPlanes
from tensormachines.core.solvers import cost
from tensormachines.core.solvers.fit import fit, held_out_scores
from tests.engine.made_up import CLASSIFIER_LOSSES, LOSSES, classes_for, clusters, spec_for

KERNELS = pytest.mark.parametrize("kernel", ["linear", "rbf"])
RANKS = pytest.mark.parametrize("rank", [1, 2, None])
SCHEMES = pytest.mark.parametrize("multiclass", ["ovr", "ovo"])


@KERNELS
@RANKS
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
@pytest.mark.parametrize("shape", [(30,), (7, 6), (4, 5, 3), (3, 2, 4, 3)], ids=str)
def test_any_order_learns_unbalanced_classes(loss, rank, kernel, shape):
    tensors, classes, queries = clusters((1, 30, 4, 9), shape, spread=0.15)
    for multiclass in ("ovr", "ovo"):
        spec = spec_for(tensors, loss, rank, kernel, multiclass=multiclass)
        assert_array_equal(fit(tensors, classes, spec).machine.scores(queries).argmax(1), classes)


def objective_by_definition(spec, fitted, tensors, classes):
    planes = fitted.machine.planes
    values, squared_norms = planes.values(tensors), (planes.weights**2).sum(axis=1)
    if spec.loss == ONE_CLASS_HINGE:
        slack = np.maximum(0, fitted.rho - values)
        return squared_norms[0] / 2 + slack.mean() / spec.nu - fitted.rho
    own = classes[:, None] == np.arange(values.shape[1])
    if spec.loss == HINGE:
        slack = np.maximum(0, 1 - np.where(own, values, -values))
        return squared_norms.sum() / 2 + spec.relative_c / fitted.variance * slack.sum()
    away = (values + 1) ** 2 / 2 if spec.loss == TWIN_SQUARES else np.maximum(0, values + 1)
    errors = np.where(own, values**2 / 2, spec.c1 * away).sum()
    return errors + spec.ridge * fitted.variance * squared_norms.sum() / 2


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize("shape", [(7, 6), (4, 2, 5)], ids=str)
def test_every_sweep_lowers_the_true_objective(loss, rank, shape):
    tensors, classes, _ = clusters((20, 30, 14), shape, spread=2)
    spec = MachineSpec(loss, rank, c1=0.5, tol=1e-8)
    fits = [fit(tensors, classes_for(spec, classes), replace(spec, max_iter=n)) for n in (1, 2, 3)]
    true = [objective_by_definition(spec, fitted, tensors, classes) for fitted in fits]
    assert_allclose(fits[-1].objective[1:], true, rtol=1e-6)
    assert (np.diff(fits[-1].objective) < 0).all()
    assert not fits[0].converged


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rank", [1, 2])
def test_a_kernel_machine_descends_towards_the_full_rank_optimum(loss, rank):
    tensors, classes, _ = clusters((20, 14), (5, 6), spread=2)
    spec = spec_for(tensors, loss, rank, "rbf", tol=1e-6, max_iter=3)
    objective = fit(tensors, classes_for(spec, classes), spec).objective
    # A rank equal to the number of columns is no constraint.
    unconstrained = fit(tensors, classes_for(spec, classes), replace(spec, rank=6)).objective
    assert (np.diff(objective) <= 0).all()
    assert objective[0] > objective[-1] > unconstrained[0]


def test_a_hinge_finds_each_rare_class_among_many():
    tensors, classes, queries = clusters([5] * 150, (12, 7, 5), spread=0.6)
    machine = fit(tensors, classes, MachineSpec(HINGE, max_iter=3)).machine
    assert (machine.scores(queries).argmax(axis=1) == classes).mean() > 0.99


@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
@pytest.mark.parametrize("shape", [(8, 6), (5, 4, 6)], ids=str)
def test_a_planted_rank_one_plane_is_recovered(loss, shape):
    rng = np.random.default_rng(1)
    planted = np.ones(())
    for size in shape:
        planted = np.multiply.outer(planted, rng.standard_normal(size))
    planted = planted.ravel() / np.linalg.norm(planted)
    flat, classes = rng.standard_normal((400, planted.size)), np.arange(400) % 2
    flat += np.outer(2 * classes - flat @ planted + 0.1 * rng.standard_normal(400), planted)
    fitted = fit(flat.reshape(-1, *shape), classes, MachineSpec(loss, tol=1e-4))
    weights = fitted.machine.planes.weights
    assert fitted.converged
    assert (np.abs(weights @ planted) / np.linalg.norm(weights, axis=1) > 0.99).all()


def test_a_start_that_sees_nothing_is_left_behind():
    pattern = np.outer([1.0, 2, -1], [1, -1, 2, -2])
    classes = np.arange(8) % 2
    tensors = (2 * classes - 1)[:, None, None] * pattern
    assert_array_equal(
        fit(tensors, classes, MachineSpec()).machine.scores(tensors).argmax(1), classes
    )


@KERNELS
@RANKS
@SCHEMES
@pytest.mark.parametrize("loss", LOSSES)
def test_one_sample_a_batch_and_a_stored_machine_agree(loss, rank, kernel, multiclass):
    tensors, classes, queries = clusters((5, 8, 3), (3, 4, 5))
    spec = spec_for(tensors, loss, rank, kernel, multiclass=multiclass, c1=0.5)
    machine = fit(tensors.astype(np.float32), classes_for(spec, classes), spec).machine
    batch = machine.scores(queries)
    assert batch.dtype == np.float32
    singles = np.concatenate([machine.scores(query[None]) for query in queries])
    assert_allclose(singles, batch, rtol=1e-4, atol=1e-4)
    assert_array_equal(Machine.from_dict(machine.to_dict()).scores(queries), batch)
    assert machine.scores(queries[:0]).shape == (0, batch.shape[1])


@pytest.mark.parametrize(
    ("loss", "c1"), [(TWIN_SQUARES, 1), (TWIN_SQUARES, 0.3), (TWIN_HINGE, 1), (HINGE, 1)]
)
@pytest.mark.parametrize(("shape", "rank"), [((7, 6), 1), ((3, 4, 5), 2)])
def test_the_search_for_a_winner_scores_as_all_pairs_do(loss, c1, shape, rank, monkeypatch):
    tensors, classes, queries = clusters([4] * 20, shape, spread=1.2)
    machine = fit(tensors, classes, MachineSpec(loss, rank, c1=c1, multiclass="ovo")).machine
    all_values, asked = ExplicitPlanes.values, []
    expected = machine.scheme.scores(machine.planes.values(queries), machine.norms)
    has_winner = expected.max(axis=1) > 0
    assert 0 < has_winner.mean() < 1

    def counted(planes, some):
        asked.append(len(some))
        return all_values(planes, some)

    monkeypatch.setattr(ExplicitPlanes, "values", counted)
    assert_allclose(machine.scores(queries), expected, atol=1e-9)
    assert len(queries) - sum(asked) > 0.8 * has_winner.sum()  # these were spared most planes
    assert_allclose(machine.scores(queries[:1]), expected[:1], atol=1e-9)
    assert asked[1:] == [1]  # for one sample the search does not pay


@KERNELS
@pytest.mark.parametrize("rank", [1, None])
def test_a_mirrored_pair_is_the_two_class_machine(rank, kernel):
    tensors, classes, queries = clusters((5, 8, 3), (4, 5))
    spec = spec_for(tensors, TWIN_SQUARES, rank, kernel, multiclass="ovo")
    by_pairs = fit(tensors, classes, spec)
    margins = by_pairs.machine.scheme.margins(by_pairs.machine.planes.values(queries), None)
    pair = tensors[classes < 2], classes[classes < 2]
    same_ridge = spec.ridge * by_pairs.variance / fit(*pair, spec).variance
    twins = fit(*pair, replace(spec, ridge=same_ridge)).machine
    assert_allclose(margins[:, 0], twins.scores(queries)[:, 0], atol=1e-7)


@KERNELS
@SCHEMES
@pytest.mark.parametrize("rank", [1, None])
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_neither_units_nor_batching_change_the_answer(loss, rank, kernel, multiclass, monkeypatch):
    tensors, classes, queries = clusters((5, 12, 3, 7), (4, 5))

    def scores(unit):
        settings = {"multiclass": multiclass, "tol": 1e-7, "max_iter": 2}
        spec = spec_for(unit * tensors, loss, rank, kernel, **settings)
        return fit(unit * tensors, classes, spec).machine.scores(unit * queries)

    plain = scores(1)
    monkeypatch.setattr(cost, "_BATCH_VALUES", 1)
    assert_allclose(scores(1e4), plain, atol=1e-3)


@KERNELS
@SCHEMES
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("rank", "shape"), [(1, (4, 5)), (None, (9, 9)), (None, (3,))])
def test_held_out_scores_are_those_of_a_refit(loss, rank, shape, kernel, multiclass):
    tensors, classes, _ = clusters((15, 22, 13), shape)
    folds = np.arange(len(classes)) % 4 - 1
    settings = {"multiclass": multiclass, "c1": 0.5, "tol": 1e-7, "max_iter": 2}
    spec = spec_for(tensors, loss, rank, kernel, **settings)
    whole = fit(tensors, classes_for(spec, classes), spec, folds=folds)
    specs = [replace(spec, ridge=1, relative_c=0.01, nu=0.5), spec]
    other, scores = held_out_scores(tensors, classes_for(spec, classes), specs, folds)
    assert_allclose(whole.held_out, scores)
    assert np.isnan(scores[folds < 0]).all()
    assert not np.allclose(other[folds >= 0], scores[folds >= 0])
    rest = tensors[folds != 1], classes_for(spec, classes[folds != 1])
    ratio = whole.variance / fit(*rest, spec).variance
    refit = fit(
        *rest, replace(spec, ridge=spec.ridge * ratio, relative_c=spec.relative_c / ratio)
    ).machine
    assert_allclose(scores[folds == 1], refit.scores(tensors[folds == 1]), rtol=1e-3, atol=1e-3)


@SCHEMES
@pytest.mark.parametrize("rank", [1, None])
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_a_class_absent_from_training_ranks_last(loss, rank, multiclass):
    tensors, classes, _ = clusters((12, 1, 12), (4, 3), spread=0.1)
    folds = np.arange(25) % 3
    spec = MachineSpec(loss, rank, multiclass=multiclass)
    (scores,) = held_out_scores(tensors, classes, [spec], folds)
    assert (scores[folds == folds[classes == 1]].argmin(axis=1) == 1).all()
    assert (scores.argmax(axis=1) == classes)[classes != 1].all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(120))
def test_degenerate_samples_and_wild_settings_give_finite_scores(seed):
    rng = np.random.default_rng(seed)
    count, shape = rng.choice([1, 2, 3, 20, 70]), rng.integers(1, 6, rng.integers(1, 4))
    noise = rng.standard_normal((count, *shape))
    repeats = noise[rng.integers(0, 1 + count // 4, count)]
    tensors = [0 * noise, 0 * noise + noise[0], noise.round(), repeats][seed % 4]
    tensors = (tensors * 10.0 ** rng.integers(-6, 7)).astype(rng.choice(["f4", "f8"]))
    loss = LOSSES[rng.integers(4) if count > 1 else -1]
    settings = {name: 10 ** rng.uniform(-3, 1) for name in ("c1", "c2", "ridge")}
    settings |= {"c": 10 ** rng.uniform(-2, 3), "nu": rng.choice([0.01, 0.5, 1]), "max_iter": 4}
    settings |= {"multiclass": rng.choice(["ovr", "ovo"])}
    spec = spec_for(
        tensors, loss, [1, 2, None][seed % 3], rng.choice(["linear", "rbf"]), **settings
    )
    classes, folds = classes_for(spec, np.arange(count) % 3), rng.integers(0, 2, count)
    fitted = fit(tensors, classes, spec, folds=folds)
    assert np.isfinite(fitted.machine.scores(tensors)).all()
    assert np.isfinite(fitted.held_out).all()
    assert (np.diff(fitted.objective) <= 0).all()


def test_a_very_wide_kernel_keeps_its_digits_in_single_precision():
    tensors, classes, queries = clusters((8, 8, 8), (5, 4))
    single = tensors.astype(np.float32)
    scores = [
        fit(t, classes, MachineSpec(sigma=1e4)).machine.scores(queries) for t in (single, tensors)
    ]
    assert_allclose(*scores, atol=1e-3)


def test_a_very_narrow_kernel_makes_no_denormals():
    tensors = clusters([50], (5, 4))[0].astype(np.float32)
    assert (mean_kernel(tensors[:25], tensors[25:], 0.1) ** 2 * 16).min() >= np.finfo("f4").tiny
