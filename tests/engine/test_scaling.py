"""The Nyström map and the memory budget."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tensormachines.core.errors import TooLargeError
from tensormachines.core.machines.kernels import Anchors
from tensormachines.core.machines.losses import HINGE, ONE_CLASS_HINGE, TWIN_SQUARES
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
def test_past_the_budget_a_nystroem_map_replaces_the_kernel(loss, rank, count):
    tensors, classes, queries = clusters([count] * 3, (2, 6))
    tensors = tensors.astype(np.float32)
    spec = spec_for(tensors, loss, rank, "rbf", c1=0.5, relative_c=3, ridge=1, max_iter=2)
    classes = classes_for(spec, classes)
    exact = fit(tensors, classes, spec)
    needed = cost.estimate(spec, len(tensors), (2, 6), 1 if classes is None else 3).bytes
    mapped = fit(tensors, classes, spec, memory_budget=needed - 1)
    assert exact.approximate is None
    assert "Nyström" in mapped.approximate
    expected = exact.machine.scores(queries)
    found = Machine.from_dict(mapped.machine.to_dict()).scores(queries)
    assert np.abs(found - expected).mean() < 0.03 * expected.std()


@pytest.mark.parametrize(
    ("loss", "rank"), [(TWIN_SQUARES, None), (TWIN_SQUARES, 1), (ONE_CLASS_HINGE, 1)]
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
    if loss == TWIN_SQUARES:
        assert (fitted.held_out[:1000].argmax(axis=1) == classes[:1000]).mean() > 0.95


@pytest.mark.parametrize(
    ("loss", "rank", "count"),
    [(TWIN_SQUARES, 1, 1000), (ONE_CLASS_HINGE, 1, 1000), (HINGE, 2, 700)],
)
def test_kernel_values_and_memory_grow_with_the_samples_not_their_square(
    loss, rank, count, monkeypatch
):
    kernel, computed = Anchors.kernel, []

    def counted(anchors, columns):
        values = kernel(anchors, columns)
        computed.append(values.size)
        return values

    def work(size):
        tensors, classes, _ = clusters([size] * 2, (3, 8), spread=0.5)
        spec = spec_for(tensors, loss, rank, "rbf", max_iter=1)
        computed.clear()
        options = {"memory_budget": 200 * MEGABYTE}
        peak = traced_fit(tensors.astype(np.float32), classes_for(spec, classes), spec, **options)[
            1
        ]
        return np.array([sum(computed), peak])

    monkeypatch.setattr(Anchors, "kernel", counted)
    assert (work(4 * count) < 5 * work(count)).all()


def test_what_cannot_fit_is_refused_with_the_reason():
    tensors, classes, _ = clusters([2] * 2000, (20, 20))
    spec = MachineSpec(multiclass="ovo")
    with pytest.raises(TooLargeError, match=r"4,000 samples in 2,000 classes.*multiclass=ovr"):
        fit(tensors, classes, spec)
    assert cost.estimate(replace(spec, multiclass="ovr"), 4000, (20, 20), 2000).bytes < 1 << 30
