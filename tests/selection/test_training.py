"""What users get with no tuning."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from sklearn.metrics import precision_score, roc_auc_score
from sklearn.model_selection import cross_val_score

from benchmarks import datasets
from tensormachines import AutoTSM
from tensormachines.core.errors import InputError
from tensormachines.core.model.metrics import evaluate
from tensormachines.core.model.model import Model
from tensormachines.core.samples import Samples
from tests.selection.made_up import blobs, named, subjects, trained
from tests.shared_data import shared_file

CLASSIFIERS = ["auto", "lls-tstm", "nls-tstm", "tstm", "stm"]


@pytest.mark.parametrize("algorithm", CLASSIFIERS)
@pytest.mark.parametrize("each", [1, 4])
def test_unseen_pictures_are_named(algorithm, each):
    pictures, labels = subjects(5, each + 12, variation=0.3)
    train, test = datasets.split(labels, each, 0)
    model = trained(pictures[train], labels[train], algorithm=algorithm)
    answers = Model.from_dict(model.to_dict()).predict(Samples(pictures[test]))
    assert (answers.class_index == labels[test]).mean() >= (0.6 if each == 1 else 0.9)
    np.testing.assert_array_equal(answers.probabilities.argmax(axis=1), answers.class_index)
    validation = json.loads(json.dumps(model.report, allow_nan=False))["validation"]
    assert (validation["accuracy"] is None) == ("reason" in validation) == (each == 1)


@pytest.mark.parametrize(
    ("count", "method"), [(8, "8-fold"), (30, "10-fold"), (90, "leave-one-out")]
)
def test_a_one_class_report_names_how_it_was_validated(count, method):
    rows = np.random.default_rng(0).normal(size=(count, 16)) * np.geomspace(1, 1000, 16)
    assert trained(rows, None).report["validation"]["method"] == method


def test_the_order_of_upload_and_the_form_of_the_pictures_do_not_matter():
    pictures, labels = subjects(4, 4, (150, 130))
    order = np.random.default_rng(0).permutation(16)
    models = [
        trained(pictures, labels),
        trained(pictures[order].astype(float), labels[order]),
        trained(list(pictures[order]), labels[order], pictures=True),
        trained(pictures.transpose(0, 2, 1).reshape(16, -1), labels, order="column"),
    ]
    first, *others = (model.predict(Samples(pictures[:, ::-1])) for model in models)
    for other in others:
        np.testing.assert_allclose(other.probabilities, first.probabilities, atol=1e-5)
        np.testing.assert_allclose(other.anomaly_score, first.anomaly_score, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"algorithm": "nls-tstm", "rank": 2, "sigma": 300.0, "features": "raw", "ridge": 0.5},
        {"algorithm": "stm", "c": 3.0, "multiclass": "ovr", "kernel": "rbf"},
        {"algorithm": "tstm", "c1": 0.15, "c2": 0.4, "rank": "full", "features": "gradients"},
        {"multiclass": "ovo", "kernel": "linear", "ridge": 2.0},
    ],
)
def test_given_options_are_obeyed(options):
    report = trained(*subjects(3, 4), shape=(20, 16), **options).report
    assert options.items() <= (report["params"] | {"algorithm": report["algorithm"]}).items()
    assert report["params"]["shape"] == [20, 16]


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        ([0, 1] * 3, {"algorithm": "stm", "nu": 0.1}, "`nu` does not apply"),
        ([0, 1] * 3, {"nu": 0.1}, "`nu` does not apply"),
        ([0, 1] * 3, {"algorithm": "lls-tstm", "sigma": 1.0}, "`sigma`"),
        ([0, 1] * 3, {"algorithm": "ocstm"}, "`normal`"),
        ([0, 1] * 3, {"normal": 7}, "not among the labels"),
        ([0, 1] * 3, {"features": "gradients"}, "`shape`"),
        ([0, 1] * 3, {"shape": (5, 5)}, "25 values, but each row has 10"),
        ([0, 1] * 2, {}, "6 samples but 4"),
        (None, {"algorithm": "stm"}, "two classes"),
    ],
)
def test_what_cannot_be_done_is_named(labels, options, words):
    with pytest.raises(InputError, match=words):
        trained(blobs(2, 3, 10)[0], labels, **options)


@pytest.mark.parametrize("algorithm", ["auto", "nls-tstm"])
def test_a_burst_does_not_flatter_validation(algorithm):
    rng = np.random.default_rng(0)
    photos = np.repeat(subjects(24, 1, (64, 56))[0], 4, axis=0).astype(float)
    bursts = np.array(
        [ndimage.shift(one, rng.uniform(-0.5, 0.5, 2), mode="nearest") for one in photos]
    )
    meaningless = np.repeat(np.arange(8), 12)
    report = trained(
        bursts + rng.normal(0, 3, bursts.shape), meaningless, algorithm=algorithm
    ).report
    assert report["validation"]["n_groups"] == 24
    assert report["validation"]["accuracy"] < 0.5


def test_the_users_groups_are_never_split():
    rows, objects = blobs(30, 4, 12, separation=2)
    assert trained(rows, objects % 3).report["validation"]["accuracy"] > 0.9
    assert trained(rows, objects % 3, objects.tolist()).report["validation"]["accuracy"] < 0.6


@pytest.mark.parametrize("each", [1, 4])
def test_colour_is_used_where_only_it_tells_classes_apart(each):
    shading = subjects(1, 2 * each + 20)[0][..., None]
    labels = np.arange(len(shading)) % 2
    pictures = (shading * np.array([[1, 0.5, 0.5], [0.5, 0.755, 0.5]])[labels, None, None]).astype(
        np.uint8
    )
    model = trained(pictures[: 2 * each], labels[: 2 * each])
    assert (named(model, pictures[2 * each :]) == labels[2 * each :]).all()


def test_a_mislabelled_sample_is_a_suspect():
    pictures, labels = subjects(5, 6)
    labels[8] = 4
    suspects = trained(pictures, labels).report["suspects"]
    assert (suspects[0]["index"], suspects[0]["label"], suspects[0]["predicted"]) == (8, 4, 1)


@pytest.mark.parametrize("count", [300, 1500])
def test_probabilities_validation_and_false_alarms_hold_on_new_samples(count):
    rows, labels = blobs(4, 1500, 10, separation=0.5)
    train, test = datasets.split(labels, count // 4, 0)
    model = trained(rows[train], labels[train])
    metrics = evaluate(model, Samples(rows[test]), labels[test].tolist())
    assert 0.5 < metrics["accuracy"] < 0.95
    assert abs(metrics["accuracy"] - model.report["validation"]["accuracy"]) < 0.06
    assert metrics["calibration_error"] < 0.06
    assert 0.02 < metrics["false_alarm_rate"] < 0.085
    assert 0.24 < model.predict(Samples(rows[test]), 0.3).is_anomaly.mean() < 0.36


@pytest.mark.parametrize(("algorithm", "count"), [("auto", 300), ("ocstm", 300), ("auto", 2500)])
def test_one_class_models_keep_their_false_alarm_rate(algorithm, count):
    rows = blobs(1, count + 2000, 9)[0]
    model = trained(rows[:count], algorithm=algorithm, false_alarm_rate=0.1)
    assert 0.06 < model.predict(Samples(rows[count:])).is_anomaly.mean() < 0.14
    assert model.predict(Samples(rows[count:] + 2.5)).is_anomaly.mean() > 0.9


def test_few_samples_report_the_rate_to_expect():
    report = trained(subjects(1, 5)[0]).report
    least, most = report["anomaly"]["false_alarm_interval"]
    assert least < 0.05 < report["anomaly"]["expected_false_alarm_rate"] < 1 / 6 < most
    assert "too few" in report["notes"][0]


def test_other_labels_only_evaluate_a_one_class_model():
    pictures, labels = subjects(3, 12)
    model, alone = trained(pictures, labels, normal=1), trained(pictures[labels == 1])
    scores = model.predict(Samples(pictures)).anomaly_score
    np.testing.assert_array_equal(scores, alone.predict(Samples(pictures)).anomaly_score)
    assert model.report["validation"]["auc"] > 0.95


def test_strangers_are_flagged_and_metrics_agree_with_scikit_learn():
    pictures, labels = subjects(14, 10, variation=0.7)
    train = datasets.split(labels, 5, 0)[0][:50]
    test = np.setdiff1d(np.arange(140), train)
    model, strange = trained(pictures[train], labels[train]), labels[test] >= 10
    metrics = evaluate(model, Samples(pictures[test]), labels[test].tolist())
    scores = model.predict(Samples(pictures[test])).anomaly_score
    assert metrics["auc"] == pytest.approx(roc_auc_score(strange, scores))
    assert metrics["auc"] > 0.9
    known = test[~strange]
    precision = precision_score(labels[known], named(model, pictures[known]), average=None)
    assert [row["precision"] for row in metrics["per_class"]] == pytest.approx(precision)


@pytest.mark.parametrize("white", [1, 16, 4095, 65535])
def test_pictures_are_brought_to_the_range_of_training(white):
    pictures, labels = subjects(4, 6)
    model = trained(pictures[::2] / 255 * white, labels[::2], features="raw")
    assert (named(model, list(pictures[1::2]), pictures=True) == labels[1::2]).all()
    assert model.predict(Samples(list(pictures[1::2]), True)).is_anomaly.mean() < 0.4
    wrong_scale = model.predict(Samples(pictures / 255 * (255 if white == 1 else 1)))
    assert wrong_scale.is_anomaly.all()
    assert wrong_scale.probabilities.max() < 0.3


def test_another_shape_is_refused_with_both_shapes():
    with pytest.raises(InputError, match=r"32x40.*40x32"):
        trained(*subjects(2, 3)).predict(Samples(np.ones((1, 32, 40))))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    shape=st.lists(st.sampled_from([1, 2, 3, 5, 8]), min_size=1, max_size=4),
    labels=st.lists(st.integers(0, 2), min_size=1, max_size=9),
    algorithm=st.sampled_from([*CLASSIFIERS, "ocstm", "residual"]),
    kernel=st.sampled_from([None, "linear"]),
    scale=st.sampled_from([0, 1e-12, 1, 1e12]),
    offset=st.sampled_from([0, 1e9]),
    seed=st.integers(0, 9),
)
@pytest.mark.filterwarnings("error")
def test_any_finite_set_gives_finite_answers(shape, labels, algorithm, kernel, scale, offset, seed):
    values = offset + scale * np.random.default_rng(seed).integers(-2, 3, (len(labels), *shape))
    if len(set(labels)) < 2 and algorithm in CLASSIFIERS:
        algorithm = "auto"
    one_class, kernel = algorithm not in CLASSIFIERS, None if algorithm == "nls-tstm" else kernel
    model = trained(values, None if one_class else labels, algorithm=algorithm, kernel=kernel)
    json.dumps(model.report, allow_nan=False)
    answers = model.predict(Samples(np.concatenate([values, values + 1e13])))
    assert np.isfinite(answers.anomaly_score).all()
    assert answers.probabilities is None or np.allclose(answers.probabilities.sum(axis=1), 1)


def test_python_chooses_as_the_service_does():
    pictures, labels = subjects(3, 6)
    names = np.array(["Zoë", "007", "ann"])[labels]
    estimator = AutoTSM().fit(pictures, names)
    assert estimator.report_ == trained(pictures, names).report
    assert cross_val_score(AutoTSM(), pictures, names, cv=3).mean() > 0.9
    assert set(AutoTSM().fit(pictures[:6]).predict(pictures[6:])) == {-1}


def test_orl_from_five_pictures():
    shared_file("orl/orl.zip")
    pictures, people = datasets.orl()
    train, test = datasets.split(people, 5, 0)
    assert (
        named(trained(pictures[train], people[train]), pictures[test]) == people[test]
    ).mean() >= 0.985


def test_textures_are_pooled_over_the_whole_picture():
    noise, labels = np.random.default_rng(0).normal(size=(130, 48, 48)), np.arange(130) % 2
    grains = [(1.5, 1.75), (1.75, 1.5)]
    pictures = np.array([ndimage.gaussian_filter(noise[i], grains[i % 2]) for i in range(130)])
    model = trained(pictures[:30], labels[:30])
    assert max(model.report["params"]["cells"]) <= 3
    assert (named(model, pictures[30:]) == labels[30:]).mean() > 0.85


def test_the_report_says_when_the_rank_is_too_low():
    matrices, labels = blobs(12, 4, 400, separation=0.5)
    report = trained(
        matrices.reshape(-1, 20, 20), labels, algorithm="lls-tstm", multiclass="ovr", rank=1
    ).report
    assert any("`rank=full`" in note for note in report["notes"])


def test_a_blank_margin_does_not_blind_ocstm():
    pictures, labels = subjects(2, 30)
    pictures[:, :, :10] = 0
    model = trained(pictures[:20], algorithm="ocstm", features="raw")
    assert roc_auc_score(labels[20:], model.predict(Samples(pictures[20:])).anomaly_score) > 0.95


@pytest.mark.parametrize("algorithm", ["residual", "ocstm"])
def test_few_rows_of_many_columns_keep_the_false_alarm_rate(algorithm):
    alarms = []
    for seed in range(8):
        rows = blobs(1, 110, 200, seed=seed)[0]
        model = trained(rows[:10], algorithm=algorithm)
        alarms.append(model.predict(Samples(rows[10:])).is_anomaly.mean())
        assert model.predict(Samples(rows[10:] + 2)).is_anomaly.mean() > 0.9
    assert np.mean(alarms) < 0.12


def test_normal_names_the_samples_of_a_set_without_labels():
    rows, labels = blobs(2, 30, 6, separation=5)
    model = trained(rows[:20], normal=0)
    assert evaluate(model, Samples(rows[20:]), labels[20:].tolist())["auc"] == 1
    with pytest.raises(InputError, match="`normal=9` is not among"):
        evaluate(model, Samples(rows), labels.tolist(), normal=9)


def test_what_is_cheap_on_a_part_is_not_tried_if_the_whole_set_cannot_afford_it():
    tried = trained(*blobs(700, 12, 4), algorithm="lls-tstm").report["tried"]
    assert {trial["params"]["multiclass"] for trial in tried} == {"ovr"}
