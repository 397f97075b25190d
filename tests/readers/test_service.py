"""The formats through /train, /predict and /evaluate of a real service."""

import gzip
import json

import numpy as np
import pytest
import scipy.io
from scipy.ndimage import gaussian_filter

from tests.readers.making import hdf5, idx, mat, mat73, noise, picture, tarred, zipped
from tests.readers.test_bombs import BOMBS
from tests.service import npy_bytes, npz_bytes
from tests.shared_data import shared_file

LABELS = np.repeat([1, 2, 3], 6)
_SMOOTH = gaussian_filter(noise(3, 20, 16).astype(float), (0, 2, 2))
STACK = ((_SMOOTH[LABELS - 1] - 128) * 4 + 120 + noise(18, 20, 16, top=9)).clip(0, 255).astype("u1")
ROWS = STACK.reshape(18, -1)
COLUMN_ROWS = STACK.transpose(0, 2, 1).reshape(18, -1)


def folders(write, suffix):
    return {f"{LABELS[at]}/{at:02}.{suffix}": write(one) for at, one in enumerate(STACK)}


def post(service, route, files, **fields):
    return service.client.post(route, files=[("files", one) for one in files.items()], data=fields)


def answers(service, route, model, files, **fields):
    response = post(service, f"{route}?model={model}", files, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def scores(answer):
    return [one["anomaly_score"] for one in answer["predictions"]]


SAVED_AS = {
    "loose": folders(picture, "png"),
    "tar.gz": {"a.tgz": tarred(folders(lambda one: picture(one, "TIFF"), "tif"), "w:gz")},
    "16-bit": {"a.zip": zipped(folders(lambda one: picture(one * np.uint16(257)), "png"))},
    "npy folders": {"a.zip": zipped(folders(npy_bytes, "npy"))},
    "npz": {"a.npz": npz_bytes(X=STACK.astype(">f8", order="F"), y=LABELS)},
    "flat npz": {"a.npz": npz_bytes(X=ROWS, y=LABELS)},
    "mat": {"a.mat": mat(fea=COLUMN_ROWS.T, gnd=LABELS * 1.0)},
    "mat 7.3": {"a.mat": mat73(fea=COLUMN_ROWS, gnd=LABELS)},
    "hdf5": {"a.h5": hdf5({"images": STACK, "labels": LABELS})},
    "idx": {
        "images.gz": gzip.compress(idx(STACK)),
        "labels.gz": gzip.compress(idx(LABELS.astype("u1"))),
    },
    "json": {"a.json": json.dumps({"samples": STACK.tolist(), "labels": LABELS.tolist()}).encode()},
    "csv": {"a.csv": "\n".join(",".join(map(str, row)) for row in np.c_[LABELS, ROWS]).encode()},
}


@pytest.fixture(scope="module")
def expected(service):
    service.train("read-pngs", [("a.zip", zipped(folders(picture, "png")))])
    return scores(answers(service, "/predict", "read-pngs", SAVED_AS["loose"]))


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_same_data_gives_the_same_model_and_answers(service, expected, form):
    files = SAVED_AS[form]
    service.train("read-any", list(files.items()))
    pairs = [("read-any", SAVED_AS["loose"]), ("read-any", files)]
    if form not in ("flat npz", "csv"):  # a model of pictures takes no rows of unknown order
        pairs.append(("read-pngs", files))
    for model, sent in pairs:
        answer = answers(service, "/predict", model, sent)
        assert repr([one["label"] for one in answer["predictions"]]) == repr(LABELS.tolist())
        np.testing.assert_allclose(scores(answer), expected, atol=1e-3)
        metrics = answers(service, "/evaluate", model, sent)
        assert (metrics["n_samples"], metrics["accuracy"]) == (18, 1)


def test_labels_in_a_form_come_back_as_they_went_in(service):
    labels = [[7, "007", "Zoë"][label - 1] for label in LABELS]
    files = [("files", ("a.npy", npy_bytes(STACK)))]
    listing = "\n".join(map(str, labels))
    for arguments in (
        {"files": files, "data": {"labels": json.dumps(labels)}},
        {"files": files, "data": {"labels": listing.split()}},
        {"files": [*files, ("labels", ("y.txt", listing.encode()))]},
    ):
        job = service.client.post("/train?wait=true", **arguments).json()
        assert [one["label"] for one in service.predict(job["model"], STACK)] == labels


def test_a_split_is_reported_on(service):
    files = {
        f"{'test' if at % 3 == 0 else 'train'}/{name}": one
        for at, (name, one) in enumerate(SAVED_AS["loose"].items())
    }
    report = service.train("read-split", [("a.zip", zipped(files | {"README": b"hi"}))])["report"]
    assert (report["n_samples"], report["test"]["n_samples"], report["labels_from"]) == (
        12,
        6,
        "folders",
    )
    assert [one["source"] for one in report["skipped"]] == ["README"]


@pytest.mark.parametrize(
    "route", ["/train?wait=true", "/predict?model=read-pngs", "/evaluate?model=read-pngs"]
)
def test_bad_files_get_a_4xx_that_names_them(service, expected, route):
    bad = {
        "empty.png": b"",
        "cut.png": picture(STACK[0])[:99],
        "cut.mat": SAVED_AS["mat"]["a.mat"][:999],
        "nan.npy": npy_bytes(STACK * np.nan),
        "object.npy": npy_bytes(STACK.astype(object)),
        "ragged.json": b'{"samples": [[1, 2], [3]]}',
        "unknown.bin": b"\1\2\3",
    }
    bombs = {name: content for name, (content, cause) in BOMBS.items() if cause.startswith("max_")}
    for name, content in (bad | bombs).items():
        response = post(service, route, {name: content})
        assert response.status_code == (413 if name in bombs else 422), response.text
        assert name in response.json()["detail"]


def real(name):
    path = shared_file(name)
    return {path.name: path.read_bytes()}


@pytest.mark.parametrize(
    "name, count, classes",
    [
        ("ORL_32x32_v73.mat", 400, 40),
        ("Yale_32x32.mat", 165, 15),
        ("Yale_64x64.mat", 165, 15),
        ("usps.h5", 7291, 10),
        ("indian_pines_patches.npz", 370, 10),
        ("uci/sonar.csv", 208, 2),
        ("uci/iris.csv", 150, 3),
        ("uci/wine.csv", 178, 3),
    ],
)
def test_real_sets_train_with_no_options(service, name, count, classes):
    report = service.train("read-real", list(real(name).items()))["report"]
    assert (report["n_samples"], len(report["classes"])) == (count, classes)
    assert answers(service, "/evaluate", "read-real", real(name))["accuracy"] > 0.8


def test_yale_is_labelled_by_its_file_names(service):
    report = service.train("read-yale", list(real("yale.zip").items()))["report"]
    assert report["classes"] == [f"subject{number:02}" for number in range(1, 16)]
    assert report["labels_from"] == "names"


@pytest.mark.parametrize("name, white", [("ORL_32x32.mat", 255), ("COIL20.mat", 1)])
def test_a_model_from_matlab_rows_recognises_upright_pngs(service, name, white):
    service.train("read-rows", list(real(name).items()))
    arrays = scipy.io.loadmat(shared_file(name))
    upright = arrays["fea"][::9].reshape(-1, 32, 32, order="F") * (255 / white)
    files = {f"{at}.png": picture(one.round().astype("u1")) for at, one in enumerate(upright)}
    found = answers(service, "/predict", "read-rows", files)["predictions"]
    assert [one["label"] for one in found] == arrays["gnd"][::9, 0].tolist()
    assert np.mean([one["is_anomaly"] for one in found]) < 0.1


def test_missing_values_and_an_id_in_a_real_table(service):
    files = real("uci/breast-cancer-wisconsin.data")
    filled = service.train("read-id", list(files.items()))["report"]
    assert (filled["n_samples"], filled["sample_shape"]) == (699, [9])
    report = service.train("read-id", list(files.items()), skip_incomplete=True, ignore_columns=1)[
        "report"
    ]
    assert (report["n_samples"], report["sample_shape"], report["classes"]) == (683, [9], [2, 4])
    assert answers(service, "/evaluate", "read-id", files, skip_incomplete=True)["accuracy"] > 0.95


def test_an_inspection_set_with_only_defects_to_test(service):
    good, spot = STACK[LABELS == 1], np.zeros((20, 16), "u1")
    spot[5:9, 5:9] = 255
    files = {f"train/good/{at}.png": picture(one) for at, one in enumerate(good)}
    for kind in ("dent", "stain"):
        files[f"test/{kind}/0.png"] = picture(good[0] | spot)
        files[f"ground_truth/{kind}/0_mask.png"] = picture(spot)
    report = service.train("read-parts", [("a.zip", zipped(files))])["report"]
    assert (report["n_samples"], report["test"]["n_anomalies"]) == (6, 2)
    assert answers(service, "/evaluate", "read-parts", {"a.zip": zipped(files)})["n_anomalies"] == 2
    alone = {name: content for name, content in files.items() if name.startswith("test")}
    problem = post(service, "/evaluate?model=read-parts", alone).json()
    assert (problem["field"], problem["choices"]) == ("normal", ["dent", "stain", "good"])
    assert answers(service, "/evaluate", "read-parts", alone, normal="good")["n_anomalies"] == 2


def test_a_question_reaches_the_client_through_a_job(service):
    files = {f"exp{label}_{at}.png": picture(STACK[at]) for at, label in enumerate(LABELS)}
    problem = post(service, "/train?wait=true", files).json()
    assert (problem["status"], problem["field"]) == (422, "labels_from")
    assert problem["choices"] == ["names", "none"]
