"""The rank that a named machine takes, shared folds, honest figures and reserved memory."""

import tracemalloc

import numpy as np
import pytest

from tensormachines.core.errors import OptionError
from tensormachines.core.options import Options
from tensormachines.core.selection import refining
from tensormachines.core.training.memory import training_bytes
from tests.selection.made_up import blobs, named, subjects, trained

MACHINES = ["lls-tstm", "nls-tstm", "tstm", "stm"]


@pytest.mark.parametrize("algorithm", ["lls-tstm", "tstm", "stm"])
def test_a_planted_rank_one_problem_gets_rank_one(algorithm):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    matrices = rng.normal(size=(60, 12, 10))
    matrices += labels[:, None, None] * np.outer(rng.normal(size=12), rng.normal(size=10))
    assert trained(matrices, labels, algorithm=algorithm).report["params"]["rank"] == 1


@pytest.mark.parametrize("algorithm", MACHINES)
def test_the_rank_rises_where_rank_one_fails(algorithm):
    rows, labels = blobs(20, 8, 400, separation=0.6)
    matrices, options = rows.reshape(-1, 20, 20), {"algorithm": algorithm, "features": "raw"}
    model = trained(matrices[::2], labels[::2], **options)
    assert (named(model, matrices[1::2]) == labels[1::2]).mean() > 0.97
    assert model.report["params"]["multiclass"] == "ovr"  # the cheaper of two that are alike
    assert trained(matrices[::2], labels[::2], rank=1, **options).report["params"]["rank"] == 1


def test_every_machine_is_validated_on_the_same_folds(monkeypatch):
    (rows, labels), seen, held_out_scores = blobs(3, 12, 16, 0.5), [], refining.held_out_scores

    def noting(tensors, classes, specs, folds, **options):
        seen.append(folds.tolist())
        return held_out_scores(tensors, classes, specs, folds, **options)

    monkeypatch.setattr(refining, "held_out_scores", noting)
    for algorithm in ["auto", *MACHINES]:
        report = trained(rows, labels, algorithm=algorithm, folds=4).report
        assert report["validation"]["method"] == "4-fold"
        assert report["validation"]["n_groups"] == 36
    assert np.bincount(seen[0]).tolist() == [9] * 4
    assert all(folds == seen[0] for folds in seen)
    for algorithm in ("residual", "ocstm"):
        assert (
            trained(rows, algorithm=algorithm, folds=4).report["validation"]["method"] == "4-fold"
        )
    assert "only 36 of the 50" in " ".join(trained(rows, labels, folds=50).report["notes"])


def test_c2_is_refused_against_the_rest():
    rows, labels = blobs(3, 5, 9)
    assert trained(rows, labels, c2=0.2).report["params"]["multiclass"] == "ovo"
    with pytest.raises(OptionError, match="`c2`"):
        trained(rows, labels, c2=0.2, multiclass="ovr")


def test_selecting_on_a_handful_does_not_flatter_validation():
    reports = [
        trained(subjects(10, 1, seed=seed)[0], np.arange(10) % 2).report["validation"]
        for seed in range(25)
    ]
    assert np.mean([one["accuracy"] for one in reports]) < 0.65  # the labels mean nothing
    assert sum(low < 0.5 < high for low, high in (r["accuracy_interval"] for r in reports)) >= 19


def test_a_class_that_cannot_be_tested_is_named():
    rows, labels = blobs(3, 6, 9)
    report = trained(rows[:13], np.array(["ann", "bob", "eve"])[labels[:13]]).report
    assert report["validation"]["untested_classes"] == ["eve"]
    assert any("eve" in note for note in report["notes"])


@pytest.mark.parametrize(("count", "algorithm"), [(500, "auto"), (4000, "lls-tstm")])
def test_every_label_of_a_large_set_is_checked(count, algorithm, monkeypatch):
    monkeypatch.setattr("tensormachines.core.priors.MOST_SECONDS_FOR_FOLDS", 0)
    rows, labels = blobs(4, count, 16, separation=2)
    wrong = np.arange(10) * (len(labels) // 10) + 3
    labels[wrong] = (labels[wrong] + 1) % 4
    report = trained(rows, labels, algorithm=algorithm).report
    assert {one["index"] for one in report["suspects"][:10]} == set(wrong)


def test_selection_keeps_to_the_memory_that_was_reserved():
    """One against one is affordable on the classes that selection sees, but not on all."""
    pictures, labels = subjects(401, 3, (28, 24), variation=1.3)
    reserved = training_bytes(len(labels), (28, 24), 401, Options(), 8 << 30)
    tracemalloc.start()
    try:
        report = trained(pictures, labels).report
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < reserved < 400 << 20
    assert all(one["params"]["multiclass"] == "ovr" for one in report["tried"])
