import re

import numpy as np
import pytest

from tensormachines.core.options import Options
from tests.jobs.helpers import album, portraits, post, recognise, submit, zipped
from tests.service import npz_bytes

PEOPLE = ("ann", "bob", "eve")


def test_a_job_is_accepted_followed_and_served(service):
    response = post(service, "/train", zipped(album(*PEOPLE)), algorithm="NLS_TSTM", shape="12x10")
    assert response.status_code == 202
    accepted = response.json()
    assert response.headers["location"] == f"/jobs/{accepted['id']}"
    assert (accepted["status"], accepted["version"], accepted["report"]) == ("queued", None, None)

    job = service.wait(accepted["id"])
    assert (job["status"], job["progress"], job["version"]) == ("succeeded", 1, 1)
    report = job["report"]
    assert (report["algorithm"], report["n_samples"]) == ("nls-tstm", 12)
    assert (report["classes"], report["labels_from"]) == ([*PEOPLE], "folders")
    assert recognise(service, job["model"], "bob") == "bob"
    assert (service.store / "models" / job["model"] / "v1.joblib").exists()
    assert len(re.findall(f"job={job['id']} .* status=succeeded", service.log)) == 1


def test_json_keeps_the_type_of_labels(service):
    samples = np.concatenate([portraits("ann"), portraits("bob")]).tolist()
    body = {"name": "typed", "samples": samples, "labels": [7] * 4 + ["007"] * 4, "rank": "full"}
    assert service.client.post("/train?wait=true", json=body).json()["status"] == "succeeded"
    assert [recognise(service, "typed", person) for person in ("ann", "bob")] == [7, "007"]


def test_a_test_split_is_reported_and_not_trained_on(service):
    files = album(*PEOPLE, folder="train/") + album("ann", "bob", folder="test/", first=4)
    report = service.train("split", zipped(files))["report"]
    assert report["n_samples"] == 12
    assert report["test"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"algoritm": "stm"}, ["algoritm", "algorithm", "false_alarm_rate"]),
        ({"algorithm": "svm"}, ["algorithm", "nls-tstm"]),
        ({"algorithm": "stm", "nu": "0.1"}, ["nu", "does not apply"]),
        ({"algorithm": "lls-tstm", "kernel": "rbf"}, ["kernel", "does not apply"]),
        ({"rank": "0"}, ["rank"]),
        ({"sigma": "nan"}, ["sigma"]),
        ({"c": "-1"}, ["`c`"]),
        ({"shape": "wide"}, ["shape", "28x23"]),
        ({"shape": "0x5"}, ["shape"]),
        ({"false_alarm_rate": "1"}, ["false_alarm_rate"]),
        *(
            ({"name": name}, ["name"])
            for name in ("../up", "a/b", ".", "a:1", "é", "a\n", "a" * 65)
        ),
    ],
)
def test_bad_fields_are_refused_before_a_job_is_queued(service, fields, words):
    before = service.client.get("/jobs").json()["total"]
    response = post(service, "/train", album("ann", "bob"), **fields)
    assert response.status_code == 422
    assert all(word in response.json()["detail"] for word in words), response.text
    assert service.client.get("/jobs").json()["total"] == before
    assert not list(service.store.glob("scratch/*/*"))


def test_a_request_without_samples_is_refused(service):
    for response in (service.client.post("/train"), service.client.post("/train?wait=1", json={})):
        assert response.status_code == 422
        assert "samples" in response.json()["detail"]


def test_unusable_data_fails_the_job_by_name(service):
    files = [*album("ann", "bob"), ("bob/cut.png", album("bob")[0][1][:60])]
    waited = post(service, "/train?wait=true", files, name="damaged")
    assert waited.status_code == 422
    assert "bob/cut.png" in waited.json()["detail"]
    job = service.wait(submit(service, "damaged", files))
    assert (job["status"], job["error"]) == ("failed", waited.json()["detail"])
    assert service.client.get("/models/damaged").status_code == 404

    report = service.train("damaged", files, skip_damaged="true")["report"]
    assert [one["source"] for one in report["skipped"]] == ["bob/cut.png"]


def test_names_that_differ_only_in_case_are_refused(service):
    service.train("Cased", album("ann", "bob"))
    response = post(service, "/train", album("ann", "bob"), name="cased")
    assert response.status_code == 409
    assert "Cased" in response.json()["detail"]


def test_jobs_are_listed_newest_first_in_pages(service):
    upload = [("set.npz", npz_bytes(X=portraits("ann")))]
    ids = [submit(service, "paged", upload) for _ in range(3)]
    assert [service.wait(job_id)["version"] for job_id in ids] == [1, 2, 3]
    page = service.client.get("/jobs?model=paged&status=succeeded&limit=2&offset=1").json()
    assert ([job["id"] for job in page["jobs"]], page["total"]) == ([ids[1], ids[0]], 3)
    assert service.client.get("/jobs/nothing").status_code == 404
    assert service.client.delete(f"/jobs/{ids[0]}").status_code == 409


def test_the_openapi_document_describes_every_option_and_part_of_a_report(service):
    document = service.client.get("/openapi.json").json()
    body = document["paths"]["/train"]["post"]["requestBody"]["content"]
    form = body["multipart/form-data"]["schema"]["properties"]
    assert form.keys() >= vars(Options()).keys() | {"files", "labels", "name", "crop", "groups"}
    assert all(field["description"] for field in form.values())

    example = body["application/json"]["example"] | {"name": "example"}
    job = service.client.post("/train?wait=true", json=example).json()
    schemas = document["components"]["schemas"]
    assert job.keys() == schemas["JobView"]["properties"].keys()
    assert job["report"].keys() == schemas["Report"]["properties"].keys()
