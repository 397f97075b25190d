"""The estimators as a scikit-learn user meets them."""

import pickle
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_wine
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from benchmarks import datasets
from tensormachines import LLSTSTM, NLSTSTM, OCSTM, STM, TSTM, AutoTSM
from tests.engine.made_up import clusters
from tests.shared_data import shared_file

CLASSIFIERS = [LLSTSTM, NLSTSTM, TSTM, STM]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        *(kind() for kind in (*CLASSIFIERS, OCSTM, AutoTSM)),
        STM(kernel="rbf"),
        OCSTM(kernel="linear"),
    ],
    ids=repr,
)
def test_scikit_learns_checks_run_and_pass(estimator):
    statuses = Counter(result["status"] for result in check_estimator(estimator))
    assert statuses["passed"] >= 40


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_grid_search_over_a_pipeline_takes_pictures(kind):
    tensors, classes, queries = clusters((9, 9, 9), (8, 7), spread=0.3)
    labels, name = np.array(["ann", "bob", "eve"])[classes], kind.__name__.lower()
    pipeline = make_pipeline(FunctionTransformer(np.arcsinh), kind())
    search = GridSearchCV(pipeline, {f"{name}__rank": [1, 2, "full"]}, cv=3, error_score="raise")
    restored = pickle.loads(pickle.dumps(search.fit(tensors, labels)))
    assert_array_equal(restored.predict(queries), labels)


@pytest.mark.parametrize("kind", [AutoTSM, NLSTSTM])
def test_columns_in_another_order_are_refused(kind):
    table, labels = load_wine(return_X_y=True, as_frame=True)
    machine = kind().fit(table, labels)
    assert machine.score(table, labels) > 0.8
    with pytest.raises(ValueError, match="same order"):
        machine.predict(table[table.columns[::-1]])


@pytest.mark.parametrize("kind", [LLSTSTM, NLSTSTM, TSTM])
def test_c2_is_obeyed_or_refused_with_three_classes(kind):
    tensors, classes, queries = clusters((6, 6, 6), (4, 5), spread=1.5)
    plain = kind(multiclass="ovo").fit(tensors, classes).decision_function(queries)
    weighted = kind(c2=1e-3, multiclass="ovo").fit(tensors, classes).decision_function(queries)
    assert not np.allclose(plain, weighted)
    assert_allclose(kind(c2=1e-3).fit(tensors, classes).decision_function(queries), weighted)
    with pytest.raises(ValueError, match=r"`c2`.*multiclass=ovo"):
        kind(c2=1e-3, multiclass="ovr").fit(tensors, classes)


def test_factors_and_dense_weights_are_the_planes():
    tensors, classes, queries = clusters((9, 9, 9), (3, 4, 5))
    machine = STM(rank=2, multiclass="ovr").fit(tensors, classes)
    assert_allclose(np.einsum("pri,prj,prk->pijk", *machine.factors_), machine.coef_)
    by_hand = np.einsum("sijk,pijk->sp", queries, machine.coef_) + machine.intercept_
    assert_allclose(machine.decision_function(queries), by_hand)
    assert not hasattr(NLSTSTM().fit(tensors, classes), "coef_")


def test_lists_and_bytes_give_the_same_machine_as_floats():
    tensors, classes, _ = clusters((6, 6), (4, 5))
    pixels = (tensors * 20 + 100).astype(np.uint8)
    forms = [(pixels, classes), (pixels.astype(float), classes), (pixels.tolist(), list(classes))]
    first, *others = (LLSTSTM().fit(X, y).decision_function(X) for X, y in forms)
    assert_array_equal(others, [first, first])


def test_full_rank_on_vectors_is_scikit_learns_machine():
    vectors, classes, queries = clusters((30, 40), (5,), spread=1.5)
    stm = STM(kernel="rbf", c=3, tol=1e-6).fit(vectors, classes)
    svc = SVC(C=3, gamma=stm.sigma_**-2, tol=1e-8).fit(vectors, classes)
    assert_allclose(stm.decision_function(queries), svc.decision_function(queries), atol=1e-3)
    ocstm = OCSTM(nu=0.2, false_alarm_rate=None, tol=1e-6).fit(vectors)
    svm = OneClassSVM(nu=0.2, gamma=ocstm.sigma_**-2, tol=1e-8).fit(vectors)
    expected = svm.decision_function(queries) / (0.2 * len(vectors))
    assert_allclose(ocstm.decision_function(queries), expected, atol=1e-5)


def test_ocstm_keeps_its_false_alarm_rate_where_rho_does_not():
    tensors, _, queries = clusters([2000], (30, 4))

    def flagged(rate, samples):
        machines = (OCSTM(false_alarm_rate=rate).fit(part) for part in np.split(tensors[:800], 8))
        return np.mean([machine.predict(samples[:500]) < 0 for machine in machines])

    assert 0.06 < flagged(0.1, queries) < 0.14
    assert flagged(None, queries) > 0.3
    assert flagged(0.1, queries + 1.5) > 0.95


def test_a_blank_margin_does_not_blind_the_default_ocstm():
    digits = load_digits()
    machine = OCSTM().fit(digits.images[:900][digits.target[:900] == 0])
    scores = machine.score_samples(digits.images[900:])
    assert roc_auc_score(digits.target[900:] == 0, scores) > 0.95
    assert OCSTM().fit(clusters([30], (8, 8))[0]).rank_ == 1


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LLSTSTM(rank=0), "rank"),
        (LLSTSTM(ridge=0), "ridge"),
        (NLSTSTM(sigma="wide"), "sigma"),
        (TSTM(multiclass="all"), "multiclass"),
        (STM(kernel="poly"), "kernel"),
        (STM(max_iter=2.5), "max_iter"),
        (OCSTM(nu=2), "nu"),
        (OCSTM(false_alarm_rate=5), "false_alarm_rate"),
    ],
)
def test_a_bad_setting_is_named(estimator, name):
    tensors, classes, _ = clusters((4, 4), (4, 5))
    with pytest.raises(ValueError, match=f"`{name}`"):
        estimator.fit(tensors, classes)


def test_bad_samples_are_refused():
    tensors, classes, _ = clusters((4, 4), (4, 5))
    machine = LLSTSTM().fit(tensors, classes)
    with pytest.raises(ValueError, match=r"\(4, 3\).*\(4, 5\)"):
        machine.predict(tensors[:, :, :3])
    with pytest.raises(ValueError, match="NaN"):
        machine.predict(tensors * np.nan)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        machine.fit(tensors, classes[1:])


@pytest.fixture(scope="module")
def faces():
    shared_file("orl/orl.zip")
    pictures, labels = datasets.orl()
    return datasets.resized(pictures, 28, 23), labels, *datasets.split(labels, 5, seed=0)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_defaults_tell_forty_people_apart(kind, faces):
    pixels, labels, train, test = faces
    assert kind().fit(pixels[train], labels[train]).score(pixels[test], labels[test]) > 0.92


def test_default_ocstm_knows_one_person_from_the_rest(faces):
    pixels, labels, train, test = faces
    areas = []
    for person in np.unique(labels)[:10]:
        machine = OCSTM().fit(pixels[train][labels[train] == person])
        areas.append(roc_auc_score(labels[test] == person, machine.score_samples(pixels[test])))
    assert np.mean(areas) > 0.97
