import io
import json
import zipfile

import numpy as np
import pytest

from tests.service import npy_bytes, npz_bytes
from tests.serving.planted import CLASSES, detail, encoded, form, in_folders, noise, stripes

PICTURES, LABELS = stripes(2, seed=1)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
    return buffer.getvalue()


def raw(content, media_type):
    return {"content": content, "headers": {"Content-Type": media_type}}


def named(kind):
    return [(f"{index}.img", encoded(one, kind)) for index, one in enumerate(PICTURES)]


def column(answers, name):
    return [answer[name] for answer in answers]


BODIES = {
    "json": {"json": {"samples": PICTURES.tolist()}},
    "curl -d": raw(json.dumps({"samples": PICTURES.tolist()}), "application/x-www-form-urlencoded"),
    "npy": raw(npy_bytes(PICTURES.astype(">f8")), "application/x-npy"),
    "npz in a form": {"files": form([("x.npz", npz_bytes(X=PICTURES))])},
    "loose PNGs": {"files": form(named("PNG"))},
    "loose TIFFs": {"files": form(named("TIFF"))},
    "zip": raw(zipped(named("PNG")), "application/zip"),
    "mixed": {"files": form([*named("BMP")[:2], ("rest.npy", npy_bytes(PICTURES[2:]))])},
}


@pytest.mark.parametrize("body", BODIES)
def test_every_kind_of_body_gives_the_same_answers_in_order(service, striped, body):
    response = service.client.post(f"/predict?model={striped}", **BODIES[body])
    assert response.status_code == 200, response.text
    document, expected = response.json(), service.predict(striped, PICTURES)
    assert (document["model"], document["version"]) == (striped, 1)
    answers = document["predictions"]
    assert column(answers, "label") == LABELS
    assert column(answers, "index") == list(range(6))
    for name in ("probability", "anomaly_score"):
        assert column(answers, name) == pytest.approx(column(expected, name), abs=1e-4)


def test_an_answer_names_its_file(service, striped):
    files = form([("Zoë.png", encoded(PICTURES[0]))])
    (answer,) = service.client.post("/predict", files=files, data={"model": striped}).json()[
        "predictions"
    ]
    assert list(answer) == [
        "index",
        "source",
        "label",
        "probability",
        "anomaly_score",
        "is_anomaly",
        "nearest",
    ]
    assert answer["source"] == "Zoë.png"
    sent = service.client.post(
        f"/predict?model={striped}", **raw(encoded(PICTURES[0]), "image/png")
    )
    assert sent.json()["predictions"] == [answer | {"source": None}]


def test_large_bodies_get_the_answers_of_small_ones(service, striped):
    many = np.tile(PICTURES, (500, 1, 1)).astype(np.float32)
    expected = column(service.predict(striped, PICTURES), "anomaly_score") * 500
    as_json = service.client.post("/predict", json={"model": striped, "samples": many.tolist()})
    for answers in (service.predict(striped, many), as_json.json()["predictions"]):
        assert column(answers, "label") == LABELS * 500
        assert column(answers, "anomaly_score") == pytest.approx(expected, abs=1e-4)
    assert not list(service.store.glob("scratch/*/*"))


def test_a_version_can_be_named_and_a_reused_name_is_not_served_from_the_cache(service):
    pictures, _ = stripes(4, seed=0)
    for labels in ([7, 8, 9], ["007", "b", "c"]):
        service.train("versioned", pictures, np.repeat(labels, 4))
    assert service.predict("versioned:1", PICTURES[:1])[0]["label"] == 7
    assert service.predict("versioned", PICTURES[:1])[0]["label"] == "007"
    service.client.delete("/models/versioned").raise_for_status()
    service.train("versioned", pictures, np.repeat([1.5, 2.5, 3.5], 4))
    assert service.predict("versioned:1", PICTURES[:1])[0]["label"] == 1.5


@pytest.mark.parametrize(("top_k", "count"), [(2, 2), (10**30, 3)])
def test_top_k_lists_the_likeliest_first(service, striped, top_k, count):
    for answer in service.predict(striped, PICTURES, top_k=top_k):
        top = answer["top"]
        assert top[0] == {"label": answer["label"], "probability": answer["probability"]}
        assert len({*column(top, "label")} & {*CLASSES}) == count
        assert column(top, "probability") == sorted(column(top, "probability"), reverse=True)


def test_a_one_class_model_flags_strangers_and_the_rate_moves_its_threshold(service, across):
    ordinary = stripes(100, seed=2)[0][:100]
    assert all(column(service.predict(across, noise(5)), "is_anomaly"))
    strict, loose = (service.predict(across, ordinary, false_alarm_rate=r) for r in (0.05, 0.8))
    assert {*column(strict, "label"), *column(strict, "probability")} == {None}
    assert sum(column(strict, "is_anomaly")) < 25 < 50 < sum(column(loose, "is_anomaly"))


def test_each_face_gets_an_answer_and_a_photo_without_one_says_so(service, cropping, portrait):
    wall = np.full_like(portrait, 180)
    photos = {"two.png": np.hstack([portrait] * 2), "wall.png": wall, "one.png": portrait}
    files = form((name, encoded(photo)) for name, photo in photos.items())
    answers = service.client.post(f"/predict?model={cropping}", files=files).json()["predictions"]
    assert column(answers, "index") == [0, 0, 1, 2]
    assert answers[2]["error"] == "No face was found in wall.png."
    assert answers[2]["anomaly_score"] is None
    boxes = [answer["box"] for answer in answers if "box" in answer]
    middles = sorted(box["left"] + box["width"] / 2 for box in boxes)
    assert middles == pytest.approx([128, 128, 428], abs=20)


def test_the_search_for_faces_can_be_turned_off(service, cropping, portrait):
    wall = raw(encoded(np.full_like(portrait, 180)), "image/png")
    searched, whole = (
        service.client.post(f"/predict?model={cropping}&crop={crop}", **wall).json()["predictions"]
        for crop in ("auto", "none")
    )
    assert searched[0]["error"] == "No face was found in input 0."
    assert whole[0]["is_anomaly"]


GOOD = PICTURES[:1].tolist()


@pytest.mark.parametrize(
    ("query", "body", "status", "words"),
    [
        ("", {"json": {"samples": GOOD}}, 422, "`model`"),
        ("model=absent", {"json": {"samples": GOOD}}, 404, "absent"),
        ("model=striped:9", {"json": {"samples": GOOD}}, 404, "version 9"),
        ("model=striped", {"json": {"samples": GOOD, "model": "across"}}, 422, "differs"),
        ("model=striped&topk=1", {"json": {"samples": GOOD}}, 422, "top_k"),
        ("model=striped&top_k=0", {"json": {"samples": GOOD}}, 422, "`top_k`"),
        ("model=across&top_k=2", {"json": {"samples": GOOD}}, 422, "one-class"),
        ("model=striped&false_alarm_rate=nan", {"json": {"samples": GOOD}}, 422, "false_alarm"),
        ("model=striped", {}, 422, "no samples"),
        ("model=striped", {"json": {"samples": []}}, 422, "samples"),
        ("model=striped", {"json": {"samples": [[1, 2, 3]]}}, 422, "24"),
        ("model=striped", raw(b'{"samples": [[', "application/json"), 422, "JSON"),
        ("model=striped", raw(npy_bytes(PICTURES * np.nan), "application/x-npy"), 422, "NaN"),
        (
            "model=striped",
            {"files": form([("cut.png", encoded(noise(1)[0])[:99])])},
            422,
            "cut.png",
        ),
        ("model=striped", {"files": {"image": ("a.png", b"x")}}, 422, "`files`"),
        ("model=striped", {"files": {"files": (None, "a.png")}}, 422, "@"),
    ],
)
def test_bad_requests_are_told_the_cause(service, striped, across, query, body, status, words):
    assert words in detail(service.client.post(f"/predict?{query}", **body), status)


def test_unknown_routes_and_methods_get_problem_documents(service):
    assert "/nowhere" in detail(service.client.get("/nowhere"), 404)
    response = service.client.get("/predict")
    assert "GET /predict" in detail(response, 405)
    assert response.headers["allow"] == "POST"
    assert "`limit`" in detail(service.client.get("/jobs?limit=many"), 422)


def test_evaluate_counts_mistakes_and_takes_unknown_labels_for_anomalies(service, striped):
    labels = [CLASSES[1], *LABELS[1:], "other", "other"]
    files = form(in_folders([*PICTURES, *noise(2)], labels))
    metrics = service.client.post(f"/evaluate?model={striped}", files=files).json()
    assert metrics["n_samples"] == 8
    assert metrics["accuracy"] == pytest.approx(5 / 6)
    assert metrics["auc"] == 1


def test_evaluate_joins_pictures_and_arrays_and_needs_labels(service, striped):
    url = f"/evaluate?model={striped}"
    metrics = service.client.post(url, data={"labels": LABELS}, **BODIES["mixed"]).json()
    assert metrics["accuracy"] == 1
    assert "label" in detail(service.client.post(url, **BODIES["json"]), 422)


def test_the_file_of_another_shape_is_named(service):
    service.train("arrays", *stripes(4, seed=0))
    files = [("fits.npy", npy_bytes(PICTURES)), ("cut.npy", npy_bytes(PICTURES[:, 3:]))]
    response = service.client.post("/predict?model=arrays", files=form(files))
    assert response.status_code == 422
    assert "cut.npy" in response.json()["detail"]
