"""Versions, rollback, adding samples, removing a person, deleting."""

import threading
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

from tests.jobs.helpers import (
    add,
    album,
    frozen_workers,
    png,
    portraits,
    post,
    recognise,
    stored_bytes,
    stray_files,
    submit,
    zipped,
)
from tests.service import npz_bytes
from tests.shared_data import shared_file

PROBES = np.concatenate([portraits(one, 2, first=9) for one in ("ann", "bob", "eve", "zed", "kim")])


def assert_same_people(service, first, second):
    """A kept recipe may differ from one selected afresh, but not in whom it knows."""
    known = [
        [None if one["is_anomaly"] else one["label"] for one in service.predict(name, PROBES)]
        for name in (first, second)
    ]
    assert known[0] == known[1]
    assert {"ann", "bob", "eve"} <= set(known[0])


def assert_same_answers(service, first, second, probes=PROBES):
    answers = [service.predict(name, probes) for name in (first, second)]
    for key in ("label", "is_anomaly"):
        assert [one[key] for one in answers[0]] == [one[key] for one in answers[1]]
    for key in ("probability", "anomaly_score"):
        values = [[one[key] or 0 for one in side] for side in answers]
        np.testing.assert_allclose(*values, rtol=1e-4, atol=1e-5)


def versions(service, name):
    return [one["version"] for one in service.client.get(f"/models/{name}").json()["versions"]]


def remove(service, name, label):
    return service.client.delete(f"/models/{name}/classes/{label}?wait=true")


def test_versions_and_rollback(service):
    client = service.client
    service.train("roll", album("ann", "bob"))
    service.train("roll", album("ann", "eve"))
    assert client.get("/models/roll").json()["classes"] == ["ann", "eve"]
    assert client.get("/models/roll:1").json()["classes"] == ["ann", "bob"]

    shown = client.put("/models/roll/current", json={"version": 1}).json()
    assert [(one["version"], one["current"]) for one in shown["versions"]] == [
        (1, True),
        (2, False),
    ]
    assert recognise(service, "roll", "bob") == "bob"
    listed = {one["name"]: one for one in client.get("/models?limit=1000").json()["models"]}
    assert (listed["roll"]["version"], listed["roll"]["n_classes"]) == (1, 2)
    assert add(service, "roll", album("zed"))["report"]["classes"] == ["ann", "bob", "zed"]

    assert client.put("/models/roll/current", json={"version": 9}).status_code == 404
    assert client.delete("/models/roll:3").status_code == 409
    client.put("/models/roll/current", json={"version": 2})
    assert client.delete("/models/roll:3").json()["erased_versions"] == [3]
    assert service.train("roll", album("ann", "bob"))["version"] == 4
    assert versions(service, "roll") == [1, 2, 4]


def test_patterns_come_with_their_labels(service):
    service.train("drawn", album("ann", "bob", "eve"))
    shown = service.client.get("/models/drawn/patterns").json()
    assert shown["labels"] == ["ann", "bob", "eve"]
    assert np.abs(shown["patterns"]).max(axis=(1, 2)).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "nls-tstm", "shape": "12x10"}, {"algorithm": "stm", "c": 3}]
)
def test_adding_and_removing_match_training_from_scratch(service, options):
    name = f"kept-{options.get('algorithm')}"
    service.train(name, zipped(album("bob", "zed", "eve")), **options)
    add(service, name, zipped(album("ann")))
    more = album("bob", first=4)
    add(service, name, [(file[4:], content) for file, content in more], labels="bob")
    service.train("fresh", zipped(album("ann", "bob", "eve", "zed") + more), **options)
    assert_same_people(service, name, "fresh")

    assert remove(service, name, "zed").json()["erased_versions"] == [1, 2, 3]
    service.train("fresh", zipped(album("ann", "bob", "eve") + more), **options)
    assert_same_people(service, name, "fresh")


def test_pictures_of_any_size_join_a_set_of_flat_rows(service):
    rows = {one: portraits(one).reshape(4, -1) for one in ("ann", "bob", "eve")}
    labels = np.repeat([*rows], 4)
    service.train("rows", np.concatenate([*rows.values()])[:8], labels[:8], shape="24x20")
    add(service, "rows", album("eve"))
    service.train("all-rows", np.concatenate([*rows.values()]), labels, shape="24x20")
    assert_same_answers(service, "rows", "all-rows")

    large = [np.asarray(Image.fromarray(one).resize((60, 72))) for one in portraits("zed")]
    add(service, "rows", [(f"zed/{index}.png", png(one)) for index, one in enumerate(large)])
    assert service.predict("rows", portraits("zed", 1, first=9))[0]["label"] == "zed"


def test_additions_to_a_one_class_model_need_no_labels(service):
    service.train("alone", portraits("ann"))
    job = add(service, "alone", [("more.npz", npz_bytes(X=portraits("ann", 3, first=4)))])
    assert job["report"]["n_samples"] == 7
    service.train("alone-fresh", portraits("ann", 7))
    assert_same_answers(service, "alone", "alone-fresh")
    assert post(service, "/models/alone/samples?wait=true", album("ann", "bob")).status_code == 422


def test_additions_are_cropped_as_the_model_was(service):
    with zipfile.ZipFile(shared_file("yale.zip")) as archive:
        photos = {
            person: [
                (f"{person}/{mood}.gif", archive.read(f"yalefaces/subject0{person}.{mood}"))
                for mood in ("happy", "sad", "wink")
            ]
            for person in (1, 2, 3)
        }
    service.train("cut", photos[1] + photos[2], crop="face")
    added = add(service, "cut", photos[3])["report"]
    fresh = service.train("cut-fresh", photos[1] + photos[2] + photos[3], crop="face")["report"]
    assert (added["crop"], added["classes"]) == ("face", [1, 2, 3])
    assert added["anomaly"]["threshold"] == pytest.approx(fresh["anomaly"]["threshold"], rel=1e-4)


def test_groups_are_kept_when_samples_without_groups_are_added(service):
    report = service.train("grouped", album("ann", "bob"), groups="a,a,a,a,b,b,b,b")["report"]
    assert report["validation"]["accuracy"] is None  # no class has a second group to learn from
    fresh = [*zip(("x.png", "y.png"), map(png, PROBES[[4, 6]]), strict=True)]
    validation = add(service, "grouped", fresh, labels="eve")["report"]["validation"]
    assert {one["label"] for one in validation["per_class"] if one["support"]} == {"eve"}


def test_bad_additions_and_removals_change_nothing(service):
    service.train("firm", album("ann", "bob"), algorithm="stm")
    path = "/models/firm/samples?wait=true"
    unlabelled = post(service, path, [("more.npz", npz_bytes(X=portraits("eve")))])
    assert (unlabelled.status_code, "labels" in unlabelled.json()["detail"]) == (422, True)
    vectors = {"samples": [[1, 2, 3]], "labels": ["eve"]}
    assert service.client.post(path, json=vectors).status_code == 422
    assert post(service, path, album("eve"), algorithm="tstm").status_code == 422
    assert post(service, "/models/absent/samples", album("eve")).status_code == 404
    assert remove(service, "firm", "nobody").status_code == 404
    assert service.client.delete("/models/firm?version=1").status_code == 422
    assert versions(service, "firm") == [1]

    service.train("only-ann", album("ann", "bob"), normal="ann")
    assert "DELETE /models/only-ann" in remove(service, "only-ann", "ann").json()["detail"]
    assert versions(service, "only-ann") == [1]


@pytest.mark.parametrize("options", [{"algorithm": "stm", "c": 3}, {"multiclass": "ovo"}])
def test_options_that_need_two_classes_rest_while_one_is_left(service, options):
    name = f"pair-{len(options)}"
    service.train(name, album("ann", "eve"), **options)
    job = remove(service, name, "eve").json()
    assert (job["erased_versions"], job["report"]["classes"]) == ([1], [])
    assert "Only one class is left" in " ".join(job["report"]["notes"])
    assert add(service, name, album("ann", first=4))["report"]["n_samples"] == 8
    add(service, name, album("bob"))
    service.train("fresh", album("ann", "bob") + album("ann", first=4), **options)
    assert_same_answers(service, name, "fresh")


def test_rolling_back_takes_json_as_curl_sends_it(service):
    for _ in range(2):
        service.train("curled", album("ann", "bob"))
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for body, status in (('{"version": 1}', 200), ("{", 422)):
        response = service.client.put("/models/curled/current", content=body, headers=form)
        assert response.status_code == status
    assert service.client.get("/models/curled").json()["version"] == 1


@pytest.mark.parametrize("label", [7, "007", "Zoë", "a/b c"])
def test_any_label_can_be_removed(service, label):
    samples = np.concatenate([portraits(one) for one in ("ann", "bob", "eve")]).tolist()
    body = {"name": "odd", "samples": samples, "labels": ["ann"] * 4 + ["bob"] * 4 + [label] * 4}
    service.client.post("/train?wait=true", json=body)
    job = remove(service, "odd", unicodedata.normalize("NFD", str(label))).json()
    assert job["report"]["classes"] == ["ann", "bob"]


def test_samples_are_stored_once_across_versions(service):
    for _ in range(2):
        service.train("once", album("ann", "bob"))
    add(service, "once", album("eve"))
    add(service, "once", album("zed"))
    files = (service.store / "models/once").glob("*.samples")
    stored = b"".join(path.read_bytes() for path in files)
    assert [stored.count(portraits(one)[0].tobytes()) for one in ("ann", "eve")] == [1, 1]


def test_two_additions_at_once_keep_both_people(start_service):
    service = start_service(workers=2)
    with frozen_workers(service):
        ids = [submit(service, "both", album("ann", "bob"))]
        ids += [post(service, "/models/both/samples", album(one)).json()["id"] for one in "xy"]
    assert [service.wait(job_id)["version"] for job_id in ids] == [1, 2, 3]
    assert service.client.get("/models/both").json()["classes"] == ["ann", "bob", "x", "y"]


def test_a_removed_person_leaves_no_bytes_behind(start_service):
    service, person = start_service(), "Quetzalcoatl"
    traces = [person.encode(), *(one.tobytes() for one in portraits(person, 8))]
    traces += [content for _, content in album(person, first=4)]
    service.train("faces", album("ann", "bob"), algorithm="nls-tstm")
    add(service, "faces", album("eve", person))
    cut = post(
        service, "/models/faces/samples?wait=true", [(f"{person}/cut.png", png(PROBES[0])[:60])]
    )
    assert person in cut.json()["detail"]
    with frozen_workers(service):
        post(service, "/models/faces/samples", album("zed"))
        post(service, "/models/faces/samples", album(person, first=4), labels=person)
        assert all(trace in stored_bytes(service.store) for trace in (traces[1], traces[-1]))
        removal = service.client.delete(f"/models/faces/classes/{person}").json()
    assert removal["erased_versions"] == [2]

    job = service.wait(removal["id"])
    assert (job["erased_versions"], versions(service, "faces")) == ([2, 3, 4], [1, 5])
    assert job["report"]["classes"] == ["ann", "bob", "eve", "zed"]
    assert service.client.get("/models/faces:2").status_code == 404
    assert recognise(service, "faces", "eve") == "eve"
    left = stored_bytes(service.store) + service.log.encode()
    assert not [trace[:12] for trace in traces if trace in left]


def test_names_are_erased_from_requests_errors_and_lists_of_skipped_files(start_service):
    service, person = start_service(), "Quetzalcoatl"
    client, cut = service.client, [(f"{person}/cut.png", png(PROBES[0])[:60])]

    def is_named():
        return person.encode() in stored_bytes(service.store)

    service.train("faces", album("ann", "bob") + cut, skip_damaged=True)
    add(service, "faces", album(person))
    with frozen_workers(service):
        twice = [client.delete(f"/models/faces/classes/{person}").json()["id"] for _ in range(2)]
    assert [service.wait(job_id)["erased_versions"] for job_id in twice] == [[1, 2], None]
    assert not is_named()

    with frozen_workers(service):
        client.delete(f"/jobs/{submit(service, 'faces', album('ann', person))}")
    assert not is_named()

    assert person in service.wait(submit(service, "never", cut))["error"]
    assert [client.delete("/models/never").status_code for _ in range(2)] == [200, 404]
    assert not is_named()


def test_a_person_is_erased_from_versions_that_are_not_served(service):
    service.train("past", album("ann", "bob", "eve"))
    service.train("past", album("ann", "bob"))
    assert remove(service, "past", "eve").json()["erased_versions"] == [1]
    assert versions(service, "past") == [2, 3]


def test_deleting_a_model_cancels_its_jobs_and_erases_its_samples(start_service):
    service = start_service()
    service.train("gone", album("Quetzalcoatl", "bob"))
    assert recognise(service, "gone", "bob") == "bob"
    with frozen_workers(service):
        ids = [submit(service, "gone", album("Quetzalcoatl", "eve")) for _ in range(2)]
        service.wait(ids[0], until=["running"])
        erased = service.client.delete("/models/gone").json()
    assert (erased["erased_versions"], sorted(erased["cancelled_jobs"])) == ([1], sorted(ids))
    assert b"Quetzalcoatl" not in stored_bytes(service.store)

    service.train("other", album("ann", "bob"))  # runs after whatever was still queued
    assert service.client.get("/models/gone").status_code == 404
    assert [service.wait(job_id)["status"] for job_id in ids] == ["cancelled"] * 2
    assert not (service.store / "models/gone").exists()
    assert stray_files(service.store) == []


def test_retraining_under_load_gives_no_failed_or_mixed_answer(start_service):
    service = start_service(keep_versions=1, keep_jobs=3)
    samples = np.concatenate([portraits("ann"), portraits("bob")])
    body = {"model": "swap", "samples": samples[::4].tolist()}
    responses, done = [], threading.Event()

    def ask():
        while not done.is_set():
            responses.append(service.client.post("/predict", json=body))

    def train(version):
        service.train("swap", samples, np.repeat([f"ann{version}", f"bob{version}"], 4))

    train(1)
    askers = [threading.Thread(target=ask) for _ in range(2)]
    for asker in askers:
        asker.start()
    try:
        for version in range(2, 9):
            train(version)
    finally:
        done.set()
        for asker in askers:
            asker.join()
    assert {response.status_code for response in responses} == {200}
    answers = [response.json() for response in responses]
    assert len({answer["version"] for answer in answers}) > 1
    for answer in answers:
        labels = [one["label"] for one in answer["predictions"]]
        assert labels == [f"ann{answer['version']}", f"bob{answer['version']}"]
    assert versions(service, "swap") == [8]
    assert service.client.get("/jobs").json()["total"] == 3
    assert stray_files(service.store) == []
