"""Listing, viewing and correcting samples, classes, names and thresholds."""

import io

import numpy as np
import pytest
from PIL import Image

from tensormachines import load
from tests.jobs.drawings import room
from tests.jobs.helpers import (
    add,
    album,
    change,
    ids_of,
    listed,
    png,
    portraits,
    post,
    recognise,
)
from tests.service import npz_bytes

QUICK = {"algorithm": "lls-tstm", "features": "raw"}


def enlarged(person, size, count=3, first=0):
    pictures = map(Image.fromarray, portraits(person, count, first))
    return [np.asarray(one.resize(size, Image.Resampling.BILINEAR)) for one in pictures]


def picture(service, name, sample, **query):
    response = service.client.get(f"/models/{name}/samples/{sample}/picture", params=query)
    assert response.status_code == 200, response.text
    return Image.open(io.BytesIO(response.content))


def test_samples_are_listed_with_their_suspects(service):
    names = [f"{person}/{at}.png" for person in ("ann", "bob") for at in range(8)] + ["bob/odd.png"]
    shown = np.concatenate([portraits("ann", 8), portraits("bob", 8), portraits("ann", 1)])
    noisy = shown // 2 + np.random.default_rng(0).integers(100, size=shown.shape, dtype=np.uint8)
    files = list(zip(names, map(png, noisy), strict=True))
    service.train("listed", files, **QUICK)
    page = service.client.get("/models/listed/samples?label=bob&limit=2&offset=1").json()
    assert (page["total"], [one["source"] for one in page["samples"]]) == (
        9,
        ["bob/1.png", "bob/2.png"],
    )
    assert page["classes"][1] == {"label": "bob", "total": 9, "in_use": 9}
    [suspect] = listed(service, "listed", suspect=True)
    assert (suspect["source"], suspect["predicted"]) == ("bob/odd.png", "ann")
    assert len(listed(service, "listed", suspect=False)) == 16

    job = change(service, "PATCH", f"listed/samples/{suspect['id']}", label="ann")
    assert (job["samples"], job["report"]["class_counts"]) == ({"relabelled": 1}, [9, 8])
    assert listed(service, "listed", suspect=True) == []
    change(service, "PUT", "listed/current", version=1)
    assert service.client.get(f"/models/listed/samples/{suspect['id']}").json()["label"] == "bob"


def test_pictures_are_kept_without_loss_upright_and_without_exif(service):
    sharp, huge = enlarged("ann", (300, 200))[0], enlarged("ann", (2048, 600))[1]
    deep = np.random.default_rng(0).integers(2**16, size=(150, 140), dtype=np.uint16)
    exif, turned = Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x010F] = 6, "Quetzalcoatl"
    Image.fromarray(sharp).save(turned, "PNG", exif=exif)
    contents = [png(sharp), png(huge), png(deep), turned.getvalue()]
    files = [(f"{'ab'[at % 2]}/{at}.png", content) for at, content in enumerate(contents)]
    service.train("sharp", files, crop="none", **QUICK)
    ids = {int(one["source"][2]): one["id"] for one in listed(service, "sharp")}
    np.testing.assert_array_equal(picture(service, "sharp", ids[0]), sharp)
    assert picture(service, "sharp", ids[1]).size == (1024, 300)
    assert picture(service, "sharp", ids[1], max_side=256).size == (256, 75)
    np.testing.assert_array_equal(picture(service, "sharp", ids[2]), deep)
    np.testing.assert_array_equal(picture(service, "sharp", ids[3]), np.rot90(sharp, -1))
    stored = b"".join(path.read_bytes() for path in (service.store / "models/sharp").iterdir())
    assert b"Quetzalcoatl" not in stored
    assert service.client.get("/models/sharp/samples/99/picture").status_code == 404


@pytest.mark.parametrize("options", [{}, {"shape": "160x140"}])
def test_retraining_answers_as_training_on_the_upload_does(service, options):
    def photos(*people):
        return [
            (f"{person}/{at}.png", png(one))
            for person in people
            for at, one in enumerate(enlarged(person, (210, 240)))
        ]

    service.train("again", photos("ann", "bob"), algorithm="stm", features="raw", crop="none")
    add(service, "again", photos("eve"))
    job = change(service, "POST", "again/retrain", **QUICK, **options)
    fresh = service.train("direct", photos("ann", "bob", "eve"), crop="none", **QUICK, **options)
    assert job["report"]["params"] == fresh["report"]["params"]
    probes = np.stack(enlarged("eve", (210, 240), 2, first=9))
    assert service.predict("again", probes) == service.predict("direct", probes)


def test_arrays_and_pictures_of_the_same_values_keep_their_own_form(service):
    service.train("forms", np.concatenate([portraits("ann"), portraits("bob")]), [0] * 4 + [1] * 4)
    service.train("forms", album("ann", "bob", "eve"), **QUICK)
    assert service.predict("forms", np.stack(enlarged("eve", (40, 48))))[0]["label"] == "eve"
    service.client.put("/models/forms/current", json={"version": 1})
    eve = ids_of(service, "forms", label="eve")
    report = change(service, "PATCH", "forms/samples", ids=eve, in_use=True)["report"]
    assert report["classes"] == [0, 1, "eve"]


def test_table_rows_are_shown_kept_when_equal_and_not_added_twice(service):
    table = [("t.csv", b"width,height,label\n1,2,a\n1,2,a\n2,2,a\n8,9,b\n9,9,b\n1,2,b\n")]
    assert service.train("rows", table)["report"]["n_samples"] == 6
    assert listed(service, "rows")[3]["values"] == {"width": 8, "height": 9}
    assert add(service, "rows", table)["samples"] == {"already_held": 6}
    other = [("u.csv", b"width,height,label\n1,2,b\n7,9,b\n")]
    assert add(service, "rows", other)["report"]["class_counts"] == [3, 5]


def test_a_file_is_held_once_and_another_label_relabels_it(service):
    twice = [("ann/x.png", png(portraits("eve")[0])), ("bob/y.png", png(portraits("eve")[0]))]
    first = service.train("held", album("ann", "bob") + twice, **QUICK)
    assert first["report"]["n_samples"] == 10
    assert any("ann/x.png" in note and "bob/y.png" in note for note in first["report"]["notes"])

    again = add(service, "held", album("ann") + twice[::-1])
    assert (again["version"], again["samples"]) == (first["version"], {"already_held": 6})
    assert "already held" in again["report"]["notes"][-1]
    moved = add(service, "held", [("other-name.png", album("ann")[0][1])], labels="bob")
    assert (moved["samples"], moved["report"]["class_counts"]) == ({"relabelled": 1}, [4, 6])
    assert any("relabelled" in note for note in moved["report"]["notes"])


def test_a_photo_without_a_face_is_kept_out_of_use(service):
    def rooms(person):
        return [(f"{person}/{shot}.png", png(room([person], shot))) for shot in range(2)]

    empty = [("bob/empty.png", png(room([], 9)))]
    service.train("rooms", rooms("ann") + rooms("bob"), crop="face", **QUICK)
    assert post(service, "/models/rooms/samples?wait=true", empty).status_code == 422
    for counts in ({"added": 3, "no_face": 1}, {"already_held": 3}):
        job = add(service, "rooms", rooms("kim") + empty)
        assert (job["version"], job["samples"]) == (2, counts)
    assert [one["no_face"] for one in listed(service, "rooms", in_use=False)] == [True]
    whole = change(service, "POST", "rooms/retrain", crop="none", **QUICK)["report"]
    assert whole["class_counts"] == [2, 3, 2]


def test_samples_are_set_aside_brought_back_and_erased(service):
    service.train("edits", album("ann", "bob", "eve"), **QUICK)
    ann, eve = (ids_of(service, "edits", label=label) for label in ("ann", "eve"))
    job = change(service, "PATCH", "edits/samples", ids=eve, in_use=False)
    assert (job["report"]["classes"], ids_of(service, "edits", in_use=False)) == (
        ["ann", "bob"],
        eve,
    )
    assert change(service, "DELETE", f"edits/samples/{eve[0]}")["version"] == job["version"]
    job = change(service, "PATCH", "edits/samples", ids=eve[1:], in_use=True)
    assert job["report"]["class_counts"] == [4, 4, 3]

    job = change(service, "DELETE", f"edits/samples?id={ann[0]}&id={ann[1]}")
    assert (job["erased_versions"], job["report"]["class_counts"]) == ([2, 3], [2, 4, 3])
    stored = b"".join(path.read_bytes() for path in (service.store / "models/edits").iterdir())
    assert [one.tobytes() in stored for one in portraits("ann")] == [False, False, True, True]

    everything = ids_of(service, "edits")
    change(service, "PATCH", "edits/samples", 422, ids=everything, in_use=False)
    change(service, "DELETE", f"edits/samples?id={ann[2]}&id={ann[0]}", 404)
    for body in ({"label": " "}, {"label": None}, {"in_use": "maybe"}, {"lable": "x"}):
        change(service, "PATCH", f"edits/samples/{ann[2]}", 422, **body)
    assert ids_of(service, "edits", in_use=True) == everything
    add(service, "edits", album("zed"))
    assert min(ids_of(service, "edits", label="zed")) > max(ann + eve)


def test_classes_are_renamed_and_merged(service):
    service.train("classes", album("ann", "bob", "eve"), **QUICK)
    assert (
        change(service, "PATCH", "classes/classes/ann", label="..")["report"]["classes"][0] == ".."
    )
    assert recognise(service, "classes", "ann") == ".."
    merged = change(service, "PATCH", "classes/classes?label=eve", label="bob")["report"]
    assert merged["class_counts"] == [4, 8]
    change(service, "PATCH", "classes/classes/eve", 404, label="x")
    service.client.put("/models/classes/current", json={"version": 2})
    assert change(service, "DELETE", "classes/classes?label=..")["report"]["classes"] == [
        "bob",
        "eve",
    ]
    assert service.client.get("/models/classes:1").status_code == 404

    service.train("good", album("ann", "bob"), normal="ann")
    change(service, "PATCH", "good/classes/ann", label="fine")
    assert load("good", service.store).evaluate(portraits("ann"), ["fine"] * 4)["n_anomalies"] == 0


def test_a_model_is_renamed_whole(service):
    for name in ("before", "taken"):
        job = service.train(name, album("ann", "bob"), **QUICK)
    assert recognise(service, "before", "bob") == "bob"
    for name, status in (("taken", 409), ("TAKEN", 409), ("../up", 422), ("after", 200)):
        change(service, "PATCH", "before", status, name=name)
    assert service.client.get("/models/before").status_code == 404
    assert service.client.get("/jobs?model=before").json()["total"] == 0
    answer = service.client.post(
        "/predict?model=after", json={"samples": portraits("bob").tolist()}
    )
    assert (answer.json()["model"], load("after", service.store).name) == ("after", "after")
    job = add(service, "after", album("eve"))
    assert (job["version"], job["report"]["n_samples"]) == (2, 12)


def test_a_new_label_for_a_one_class_model_is_a_question(service):
    for add_as, classes in (("normal", []), ("class", ["monday", "tuesday"])):
        service.train("parts", album("monday"), algorithm="ocstm")
        asked = post(service, "/models/parts/samples?wait=true", album("tuesday"))
        problem = asked.json()
        assert (asked.status_code, problem["field"]) == (422, "add_as")
        assert service.client.get(f"/jobs/{problem['job']}").json()["choices"] == problem["choices"]
        assert add_as in problem["choices"]
        assert add(service, "parts", album("monday", first=4))["report"]["classes"] == []
        report = add(service, "parts", album("tuesday"), add_as=add_as)["report"]
        assert (report["classes"], report["n_samples"]) == (classes, 12)


def test_a_threshold_is_suggested_kept_carried_over_and_undone(service):
    client, good, odd = service.client, portraits("ann", 6, first=20), portraits("bob", 3)
    trained = service.train("tuned", portraits("ann", 12))["report"]["anomaly"]["threshold"]
    upload = [("set.npz", npz_bytes(X=np.concatenate([good, odd]), y=[0] * 6 + [1] * 3))]
    found = post(service, "/evaluate?model=tuned&normal=0", upload).json()
    scores = np.array([one["anomaly_score"] for one in service.predict("tuned", np.r_[good, odd])])
    for point in found["curve"]:
        flagged = scores > point["threshold"]
        rates = (point["false_alarm_rate"], point["detection_rate"])
        assert rates == pytest.approx((flagged[:6].mean(), flagged[6:].mean()))
    assert found["suggested_threshold"] == pytest.approx((scores[:6].max() + scores[6:].min()) / 2)

    def in_force():
        answer = client.post("/predict?model=tuned", json={"samples": odd[:1].tolist()}).json()
        [loaded] = load("tuned", service.store).predict(odd[:1])
        assert loaded["is_anomaly"] == answer["predictions"][0]["is_anomaly"]
        assert answer["threshold"] == client.get("/models/tuned").json()["threshold"]
        return answer["threshold"], loaded["is_anomaly"]

    assert in_force() == (trained, True)
    assert change(service, "PUT", "tuned/threshold", threshold=1e9)["version"] == 1
    assert in_force() == (1e9, False)
    add(service, "tuned", [("more.npz", npz_bytes(X=good))])
    assert in_force() == (1e9, False)
    change(service, "POST", "tuned/retrain", algorithm="ocstm")
    assert in_force()[0] == pytest.approx(1e9, rel=1e-6)

    change(service, "PUT", "tuned/threshold", false_alarm_rate=0.5)
    change(service, "DELETE", "tuned/samples/1")
    shown = client.get("/models/tuned/threshold").json()
    assert shown["kept"] == {"false_alarm_rate": 0.5}
    assert np.mean(np.array(shown["ordinary_scores"]) > in_force()[0]) == pytest.approx(
        0.5, abs=0.1
    )
    for body in ({"threshold": 1, "false_alarm_rate": 0.1}, {"stranger_rate": 0.1}, {"x": 1}):
        change(service, "PUT", "tuned/threshold", 422, **body)
    change(service, "DELETE", "tuned/threshold")
    assert in_force()[0] == shown["trained_threshold"]


def test_a_request_can_be_sent_again_or_only_for_a_new_name(service):
    def train(name="keyed", **headers):
        files = [("files", file) for file in album("ann", "bob")]
        return service.client.post(f"/train?wait=true&name={name}", files=files, headers=headers)

    only_new, key = {"If-None-Match": "*"}, {"Idempotency-Key": "one"}
    first, second = (train(**only_new, **key).json() for _ in range(2))
    assert (second["id"], second["version"]) == (first["id"], 1)
    assert train(**only_new).status_code == 412
    assert train("another", **key).status_code == 409
    first, second = (train("", **{"Idempotency-Key": "unnamed"}).json() for _ in range(2))
    assert (second["id"], second["model"]) == (first["id"], first["model"])
    change(service, "POST", "keyed/retrain?rank=1", 422, rank=2)
