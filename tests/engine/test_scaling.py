"""The approximate lift and the memory budget."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tensormachines.core.errors import TooLargeError
from tensormachines.core.machines.machine import Machine, MachineSpec
from tensormachines.core.solvers import cost
from tensormachines.core.solvers.fit import fit
from tests.engine.made_up import LOSSES, classes_for, clusters, spec_for

MEGABYTE = 1 << 20


def traced_fit(*arguments, **options):
    tracemalloc.start()
    try:
        return fit(*arguments, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("rank", "count"), [(1, 200), (None, 700)])
def test_past_the_budget_a_lift_stands_in_for_the_kernel(loss, rank, count):
    tensors, classes, queries = clusters([count] * 3, (2, 6))
    tensors = tensors.astype(np.float32)
    spec = spec_for(tensors, loss, rank, "rbf", c1=0.5, firmness=3, ridge=1, max_iter=2)
    classes = classes_for(spec, classes)
    exact = fit(tensors, classes, spec)
    needed = cost.estimate(spec, len(tensors), (2, 6), 1 if classes is None else 3).bytes
    lifted = fit(tensors, classes, spec, memory_budget=needed - 1)
    assert exact.approximate is None
    assert "Nyström" in lifted.approximate
    expected = exact.machine.scores(queries)
    found = Machine.from_dict(lifted.machine.to_dict()).scores(queries)
    assert np.abs(found - expected).mean() < 0.03 * expected.std()


@pytest.mark.parametrize(
    ("loss", "rank"), [("twin_squares", None), ("twin_squares", 1), ("one_class_hinge", 1)]
)
def test_a_large_set_stays_within_the_budget(loss, rank):
    tensors, classes, _ = clusters([4000] * 3, (6, 5))
    tensors, budget = tensors.astype(np.float32), 150 * MEGABYTE
    spec = spec_for(tensors, loss, rank, "rbf", max_iter=1)
    folds = np.where(np.arange(len(tensors)) < 1000, 0, -1)
    options = {"memory_budget": budget, "folds": folds, "progress": (shares := []).append}
    fitted, peak = traced_fit(tensors, classes_for(spec, classes), spec, **options)
    assert peak < budget
    assert shares == sorted(shares)
    assert shares[-1] == 1
    if loss == "twin_squares":
        assert (fitted.held_out[:1000].argmax(axis=1) == classes[:1000]).mean() > 0.95


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rank", [1, None])
@pytest.mark.parametrize("sigma", [None, 1.0])
def test_planned_time_and_memory_grow_about_linearly(loss, rank, sigma):
    spec, n_classes = MachineSpec(loss, rank, sigma), 1 if loss == "one_class_hinge" else 10
    small, large = (cost.estimate(spec, n, (8, 7, 7), n_classes) for n in (6_000, 60_000))
    assert large.seconds < 15 * small.seconds
    assert large.bytes <= min(10 * small.bytes, cost.DEFAULT_MEMORY_BUDGET)


def test_what_cannot_fit_is_refused_with_the_reason():
    tensors, classes, _ = clusters([2] * 2000, (20, 20))
    spec = MachineSpec(multiclass="ovo")
    with pytest.raises(TooLargeError, match=r"4,000 samples in 2,000 classes.*multiclass=ovr"):
        fit(tensors, classes, spec)
    assert cost.estimate(replace(spec, multiclass="ovr"), 4000, (20, 20), 2000).bytes < 1 << 30
