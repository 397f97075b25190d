"""Pictures and records as samples in JSON, through the routes of a running service."""

import base64
import json
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from skimage.data import astronaut

import tensormachines
from tests.serving.planted import encoded, stripes

RANDOM = np.random.default_rng(3)
# Only the soil tells the trees apart, so answers are right only if it is encoded as in training.
RECORDS = [
    {"height": round(RANDOM.normal(9), 2), "soil": soil, "girth": None if at == 5 else at % 7 / 3}
    for at, soil in enumerate(["clay", "sand"] * 12)
]
TREES = ["oak", "elm"] * 12
ASKED = [{"soil": "sand", "girth": None, "height": 9}, {"height": 9, "girth": 1, "soil": "Clay"}]


def post(service, route, **body):
    response = service.client.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def labels(answer):
    return [one["label"] for one in answer["predictions"]]


def infer(service, model, elements):
    """The labels, which must be the same for a tensor in JSON and in binary."""
    tensor = {"name": "samples", "datatype": "BYTES", "shape": [len(elements)]}
    route, outputs = f"/v2/models/{model}/infer", [{"name": "label"}]
    answer = post(service, route, inputs=[tensor | {"data": elements}], outputs=outputs)
    tail = b"".join(struct.pack("<I", len(one)) + one.encode() for one in elements)
    tensor["parameters"] = {"binary_data_size": len(tail)}
    head = json.dumps({"inputs": [tensor], "outputs": outputs}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    assert service.client.post(route, content=head + tail, headers=headers).json() == answer
    return answer["outputs"][0]["data"]


@pytest.fixture(scope="module")
def trees(service):
    post(service, "/train?wait=true", name="trees", samples=RECORDS, labels=TREES)
    return "trees"


def test_records(service, trees):
    assert labels(post(service, "/predict", model=trees, samples=ASKED)) == ["elm", "oak"]
    assert labels(post(service, "/predict", model=trees, samples=[[9, "sand", None]])) == ["elm"]
    labelled = [one | {"label": tree} for one, tree in zip(ASKED, ["elm", "elm"], strict=True)]
    assert post(service, "/evaluate", model=trees, samples=labelled)["accuracy"] == 0.5
    assert post(service, "/explain", model=trees, samples=ASKED[:1])["prediction"]["label"] == "elm"
    assert infer(service, trees, list(map(json.dumps, ASKED))) == ["elm", "oak"]


def test_records_in_python(service, trees):
    model, served = (
        tensormachines.load(trees, service.store),
        post(service, "/predict", model=trees, samples=ASKED),
    )
    expected = [one["anomaly_score"] for one in served["predictions"]]
    for inputs in (ASKED, pd.DataFrame(ASKED), [[9, "sand", None], [9, "clay", 1]]):
        assert [one["anomaly_score"] for one in model.predict(inputs)] == pytest.approx(expected)
    assert model.predict(ASKED[0])[0]["label"] == "elm"


def test_added_records_with_a_new_category(service, trees):
    peat = [one | {"soil": "peat"} for one in RECORDS[:10]]
    job = post(service, f"/models/{trees}/samples?wait=true", samples=peat, labels="ash")
    last = job["report"]["n_samples"]
    assert service.client.get(f"/models/{trees}/samples/{last}").json()["values"]["soil"] == "peat"
    answer = post(service, "/predict", model=trees, samples=[*ASKED, peat[0]])
    assert labels(answer) == ["elm", "oak", "ash"]


def test_a_question_reaches_the_client_with_its_choices(service):
    samples = [one | {"sold": at % 2} for at, one in enumerate(RECORDS)]
    problem = service.client.post("/train?wait=true", json={"samples": samples}).json()
    assert (problem["field"], problem["choices"]) == ("label_column", ["soil", "sold", "none"])


def test_pictures(service):
    pictures, kinds = stripes(6, seed=0)
    texts, kinds = [base64.b64encode(encoded(one)).decode() for one in pictures], list(kinds)
    post(service, "/train?wait=true", name="coded", samples=texts[1:], labels=kinds[1:])
    post(service, "/models/coded/samples?wait=true", samples=texts[:1], labels=kinds[:1])
    asked, expected = [texts[0], "data:image/png;base64," + texts[-1]], [kinds[0], kinds[-1]]
    assert labels(post(service, "/predict", model="coded", samples=asked)) == expected
    assert (
        post(service, "/evaluate", model="coded", samples=asked, labels=expected)["accuracy"] == 1
    )
    assert (
        post(service, "/explain", model="coded", samples=asked[1:])["prediction"]["label"]
        == expected[1]
    )
    assert infer(service, "coded", asked) == expected
    loaded = tensormachines.load("coded", service.store)
    assert [one["label"] for one in loaded.predict(asked)] == expected


def test_large_matrices_of_several_sizes_are_trained_on_as_their_file_is(service):
    portrait = np.asarray(Image.fromarray(astronaut()[:256, 100:356]).convert("L").reduce(2))
    body = {"samples": [portrait[at:, : 128 - 2 * at].tolist() for at in range(4)]}
    fields = {"crop": "face", "features": "gradients"}
    post(service, "/train?wait=true", name="ragged", sample_axis="first", **body, **fields)
    service.train("ragged-file", [("The body", json.dumps(body).encode())], **fields)
    sent, filed = (
        service.client.get(f"/models/{one}/samples") for one in ("ragged", "ragged-file")
    )
    assert sent.json()["samples"] == filed.json()["samples"] and sent.json()["total"] == 4
    answers = [post(service, "/predict", model=one, **body) for one in ("ragged", "ragged-file")]
    assert answers[0]["predictions"] == answers[1]["predictions"]
