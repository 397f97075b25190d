import base64

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

import tensormachines
from benchmarks import datasets
from benchmarks.cropping import pasted
from benchmarks.people import albums_of, answers, as_files, in_webcam_frame, lfw, opened, saved
from tensormachines.app.networks.catalogue import SFACE, YUNET
from tests.jobs.helpers import add, change
from tests.networks.hub import Hub
from tests.shared_data import shared_file, shared_networks

WALL = saved(Image.fromarray(data.brick()).resize((640, 480)))
WALLS = [WALL, saved(opened(WALL).rotate(90))]


@pytest.fixture(scope="module")
def people(lfw_at_hand):
    return dict(
        zip(("ann", "bob", "eve", "kim", "zoe"), lfw(part="development").values(), strict=False)
    )


@pytest.fixture(scope="module")
def team(faces_service, people):
    """The report of the model `team`, which knows all but kim and zoe."""
    albums = {who: people[who][:3] for who in ("ann", "bob", "eve")}
    return faces_service.train("team", as_files(albums))["report"]


def side_by_side(*photos):
    """Each photo smaller than the one before."""
    picture = Image.new("RGB", (250 * len(photos), 250))
    for at, photo in enumerate(photos):
        picture.paste(opened(photo).resize((250 - 40 * at,) * 2), (250 * at, 0))
    return saved(picture)


def post(service, path, *photos, **fields):
    files = [("files", (f"{at}.jpg", photo)) for at, photo in enumerate(photos)]
    return service.client.post(path, files=files, data=fields)


def labels(service, model, photos):
    return [answer["label"] for answer in answers(service, model, photos)]


def test_people_are_named_and_a_stranger_is_not(faces_service, team, people):
    assert (team["params"]["features"], team["crop"], team["warnings"]) == ("face", "face", [])
    assert team["anomaly"]["stranger_rate"] == 0.01
    photos = [people["ann"][5], people["zoe"][5], WALL]
    known, stranger, wall = answers(faces_service, "team", photos)
    assert (known["label"], known["nearest"], known["is_anomaly"]) == ("ann", "ann", False)
    assert (stranger["label"], stranger["probability"], stranger["is_anomaly"]) == (
        None,
        None,
        True,
    )
    assert stranger["nearest"] in team["classes"] and "No face" in wall["error"]
    (alone,) = answers(faces_service, "team", photos[:1])
    assert alone["anomaly_score"] == known["anomaly_score"]
    assert labels(faces_service, "team", [saved(opened(photos[0]).crop((75, 65, 175, 195)))]) == [
        "ann"
    ]


def test_load_and_v2_give_a_stranger_no_name(faces_service, team, people, run, tmp_path):
    photos = [people["ann"][5], people["zoe"][5]]
    for at, photo in enumerate(photos):
        (tmp_path / f"{at}.jpg").write_bytes(photo)
    model = tensormachines.load("team", store=faces_service.store)
    assert [one["label"] for one in model.predict(sorted(tmp_path.iterdir()))] == ["ann", None]
    texts = [base64.b64encode(photo).decode() for photo in photos]
    tensor = {"name": "samples", "datatype": "BYTES", "shape": [2], "data": texts}
    answer = faces_service.client.post("/v2/models/team/infer", json={"inputs": [tensor]}).json()
    assert {one["name"]: one["data"] for one in answer["outputs"]}["label"] == ["ann", ""]


def test_one_photo_of_one_person_grows_into_a_team(faces_service, people):
    report = faces_service.train("door", as_files({"ann": people["ann"][:1]}))["report"]
    assert (report["algorithm"], report["params"]["features"]) == ("ocstm", "face")
    found = answers(faces_service, "door", [people["ann"][5], people["bob"][5]])
    assert [one["is_anomaly"] for one in found] == [False, True]

    with_guest = side_by_side(people["zoe"][0], people["bob"][1])
    added = post(
        faces_service, "/models/door/samples?wait=true", people["bob"][0], with_guest, labels="bob"
    )
    report = added.raise_for_status().json()["report"]
    (choice,) = [one for one in report["several_faces"] if one["source"] == "1.jpg"]
    assert choice["box"]["left"] > 250 and "1.jpg" in " ".join(report["notes"])
    photos = [people[who][5] for who in ("ann", "bob", "zoe")]
    assert labels(faces_service, "door", photos) == ["ann", "bob", None]


def test_faces_whose_classes_are_not_people_get_ordinary_labels(faces_service, people):
    def with_mask(photo):
        picture = opened(photo).convert("RGB")
        ImageDraw.Draw(picture).rectangle((85, 135, 165, 185), fill="lightblue")
        return saved(picture)

    strangers = [photo for (photo,) in list(lfw("strangers", "development").values())[:16]]
    for photos in (strangers, [*people["ann"][:12], *strangers[:4]]):
        albums = {"bare": photos[:6], "mask": list(map(with_mask, photos[6:12]))}
        report = faces_service.train("masks", as_files(albums))["report"]
        assert report["params"]["features"] != "face" and not report["anomaly"]["stranger_rate"]
        unseen = [*photos[12:14], *map(with_mask, photos[14:])]
        assert labels(faces_service, "masks", unseen) == ["bare", "bare", "mask", "mask"]


def test_other_labels_beside_the_normal_person_steer_nothing(faces_service, people):
    own = {"ann": people["ann"][:3]}
    others = {"visitors": [people[who][0] for who in ("bob", "eve", "kim")], "nobody": [WALL]}
    alone, report = (
        faces_service.train("porch", as_files(albums), normal="ann")["report"]
        for albums in (own, own | others)
    )
    assert report["params"]["features"] == "face" and report["anomaly"] == alone["anomaly"]
    assert report["validation"]["detection_rate"] == 1 and len(report["skipped"]) == 1


def test_people_beside_a_class_of_nobody_are_told_what_they_get(faces_service, people):
    albums = {"ann": people["ann"][:2], "bob": people["bob"][:2], "nobody": WALLS}
    report = faces_service.train("hall", as_files(albums))["report"]
    assert report["crop"] == "none" and "shows no face" in report["warnings"][0]
    change(faces_service, "DELETE", "hall/classes/nobody")
    report = change(faces_service, "POST", "hall/retrain")["report"]
    assert (report["params"]["features"], report["warnings"]) == ("face", [])


def test_many_classes_of_faces_and_one_of_nobody_are_taken_whole(faces_service):
    photos = [photo for (photo,) in list(lfw("strangers", "development").values())[:10]]
    albums = {f"sign-{at}": photos[2 * at : 2 * at + 2] for at in range(5)}
    report = faces_service.train("signs", as_files(albums | {"nobody": WALLS}))["report"]
    assert (report["crop"], len(report["classes"])) == ("none", 6)


def test_offline_the_cost_of_keeping_strangers_out_is_told(start_service, people, tmp_path):
    def costs(report):
        return [one for one in report["warnings"] if "of known samples" in one]

    service = start_service(env={"HF_HOME": str(tmp_path / "cache")})
    albums = {who: people[who][:4] for who in ("ann", "bob", "eve")}
    first = service.train("team", as_files(albums))["report"]
    second = add(service, "team", as_files({"ann": people["ann"][4:5]}))["report"]
    for report in (first, second):
        (cost,) = costs(report)
        assert f"about {report['anomaly']['expected_false_alarm_rate']:.0%} of known" in cost
        assert "without the face networks" in report["warnings"][0]
    assert not costs(change(service, "POST", "team/retrain", false_alarm_rate=0.05)["report"])


def test_an_explanation_lies_on_the_face(faces_service, team, people):
    answer = post(faces_service, "/explain?model=team", people["ann"][5]).json()
    importance, box = np.array(answer["importance"]), answer["prediction"]["box"]
    face = importance[box["top"] :, box["left"] :][: box["height"], : box["width"]]
    rim = np.concatenate([face[0], face[:, 0], face[:, -1]])
    assert face.sum() == pytest.approx(importance.sum()) and face.max() > 3 * abs(rim.mean())


def test_verify(faces_service, people):
    first, second, other = *people["ann"][:2], people["bob"][0]
    same = post(faces_service, "/verify", first, side_by_side(second, other)).json()
    assert same["same"] and same["similarity"] > same["threshold"]
    assert [box["left"] < 125 < box["left"] + box["width"] for box in same["boxes"]] == [True] * 2
    texts = [base64.b64encode(photo).decode() for photo in (first, other)]
    body = {"samples": texts, "stranger_rate": 1e-6}
    apart = faces_service.client.post("/verify", json=body).json()
    assert not apart["same"] and apart["threshold"] > same["threshold"]
    for photos, cause in (([first, WALL], "1.jpg"), ([first], "two"), ([first] * 3, "two")):
        refusal = post(faces_service, "/verify", *photos)
        assert refusal.status_code == 422 and cause in refusal.json()["detail"]


def enrols_a_webcam_into_tight_crops(service, frames):
    """frames: of one person, then of others. Returns the first report."""
    shared_file("orl/orl.zip")
    albums = dict(list(albums_of(*datasets.orl()).items())[:6])
    report = service.train("lab", as_files({who: own[:5] for who, own in albums.items()}))["report"]
    post(service, "/models/lab/samples?wait=true", *frames[:4], labels="new").raise_for_status()
    again, other, wall = answers(service, "lab", [*frames[4:6], WALL])
    assert (again["label"], again["is_anomaly"]) == ("new", False)
    assert other["is_anomaly"] and "No face" in wall["error"]
    assert labels(service, "lab", [own[7] for own in albums.values()]) == list(albums)
    group = post(service, "/predict?model=lab", side_by_side(*next(iter(lfw().values()))[:3]))
    assert len(group.json()["predictions"]) >= 3
    return report


def test_a_model_of_tight_crops_looks_for_faces(faces_service, people):
    rng = np.random.default_rng(0)
    frames = [in_webcam_frame(photo, rng) for photo in (*people["kim"][:5], people["zoe"][0])]
    assert enrols_a_webcam_into_tight_crops(faces_service, frames)["params"]["features"] == "face"


def test_offline_and_then_with_a_hub(start_service, people, tmp_path):
    with Hub({}) as hub:
        service = start_service(env=hub.environment(tmp_path / "cache"))
        shared_file("orl/orl.zip")
        pictures, who = datasets.orl()
        faces = [*pictures[who == "s30"][:5], pictures[who == "s38"][0]]
        report = enrols_a_webcam_into_tight_crops(service, list(map(saved, pasted(faces))))
        assert "tensormachines networks" in report["warnings"][0]
        assert report["anomaly"]["stranger_rate"] == 0.01
        (stranger,) = answers(service, "lab", [saved(faces[-1])])
        assert stranger["is_anomaly"] and stranger["label"] is not None
        refusals = (
            post(service, "/train?wait=true", people["ann"][0], name="x", features="face"),
            post(service, "/verify", *people["ann"][:2]),
        )
        for refusal, status in zip(refusals, (422, 503), strict=True):
            assert refusal.status_code == status and "YuNet" in refusal.json()["detail"]

        service.stop()
        hub.files = {
            one.file: (shared_networks() / one.file).read_bytes() for one in (YUNET, SFACE)
        }
        report = service.start().client.post("/models/lab/retrain?wait=true").json()["report"]
        assert report["params"]["features"] == "face" and not report["warnings"]
        assert labels(service, "lab", [saved(faces[0]), saved(faces[-1])]) == ["new", None]


def test_a_kept_threshold_stays_among_face_models_and_fits_their_scale(faces_service, people):
    def threshold():
        return faces_service.client.get("/models/gate/threshold").json()["threshold"]

    faces_service.train("gate", as_files({"ann": people["ann"][:3]}))
    change(faces_service, "PUT", "gate/threshold", threshold=0.55)
    add(faces_service, "gate", as_files({"bob": people["bob"][:3]}))
    assert threshold() == 0.55
    change(faces_service, "POST", "gate/retrain", features="gradients")
    change(faces_service, "PUT", "gate/threshold", threshold=6)
    assert change(faces_service, "POST", "gate/retrain")["report"]["params"]["features"] == "face"
    assert threshold() < 0.8
