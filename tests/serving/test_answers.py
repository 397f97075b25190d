"""What an answer holds, in each of its forms, and the options that have no place in a request."""

import base64
import csv
import io
import math
from dataclasses import replace

import numpy as np
import pytest

from tensormachines import load
from tensormachines.app.readers import Queries
from tensormachines.app.serving.answers import columns, evaluation
from tensormachines.app.serving.csv_answers import csv_text
from tensormachines.app.store import Store
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Samples
from tests.serving.planted import encoded, form, noise, stripes

PICTURES, LABELS = stripes(1, seed=1)
MIXED = np.concatenate([PICTURES, noise(2)])


@pytest.mark.parametrize("rate", [{}, {"false_alarm_rate": 0.6}])
def test_the_threshold_is_the_one_that_set_the_flags_in_every_protocol(service, striped, rate):
    samples = np.concatenate([stripes(6, seed=2)[0], noise(2)]).tolist()
    answer = service.client.post("/predict", json={"model": striped, "samples": samples} | rate)
    threshold, rows = answer.json()["threshold"], answer.json()["predictions"]
    assert {row["is_anomaly"] for row in rows} == {True, False}
    assert all(row["is_anomaly"] == (row["anomaly_score"] > threshold) for row in rows)
    assert all(row["nearest"] == row["label"] is not None for row in rows)
    assert (load(striped, service.store).threshold == threshold) == (not rate)

    tensor = {"name": "x", "datatype": "UINT8", "shape": [20, 24, 20], "data": samples}
    request = {"inputs": [tensor], "parameters": rate | {"priority": 1}}
    inferred = service.client.post(f"/v2/models/{striped}/infer", json=request).json()
    outputs = {output["name"]: output["data"] for output in inferred["outputs"]}
    assert inferred["parameters"] == {"threshold": threshold}
    assert outputs["nearest"] == [row["nearest"] for row in rows]


def test_csv_holds_what_json_holds(service, striped):
    files = form([("=1+1.png", encoded(PICTURES[2])), ('a,"b".png', encoded(MIXED[3]))])
    url = f"/predict?model={striped}&top_k=2"
    expected = service.client.post(url, files=files).json()["predictions"]
    answer = service.client.post(url, files=files, headers={"Accept": "text/csv"})
    assert answer.headers["content-type"] == "text/csv; charset=utf-8"
    rows = list(csv.DictReader(io.StringIO(answer.text, newline="")))
    assert [row["source"] for row in rows] == ["'=1+1.png", expected[1]["source"]]
    assert [row["is_anomaly"] for row in rows] == ["false", "true"]
    for row, wanted in zip(rows, expected, strict=True):
        assert float(row["anomaly_score"]) == wanted["anomaly_score"]
        assert (row["label"], row["top_2_label"]) == (wanted["label"], wanted["top"][1]["label"])


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        *((text, f"'{text}") for text in ("=A1", "+cmd|x", "-1+A1", "@SUM(A1)", " =A1", "＝A1")),
        ("a;=A1", "a;'=A1"),
        *((text, text) for text in ("-1", "a-b", "Zoë")),
        (-1.5, "-1.5"),
        (None, ""),
    ],
)
def test_no_cell_is_a_formula(label, cell):
    box = {"left": -3, "top": 2}
    (row,) = csv.DictReader(io.StringIO(csv_text([{"label": label, "box": box}])))
    assert (row["label"], row["box_left"]) == (cell, "-3")


@pytest.mark.parametrize(
    ("route", "field", "value"),
    [
        *(("predict", name, "1") for name in ("labels", "groups", "folder_level")),
        ("predict", "labels_from", "names"),
        ("explain", "labels", "a"),
        ("evaluate", "groups", "a"),
        ("evaluate", "normal", "across"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(service, striped, route, field, value):
    files = form([("across/a.png", encoded(PICTURES[0]))])
    answer = service.client.post(f"/{route}?model={striped}", files=files, data={field: value})
    assert (answer.status_code, answer.json()["field"]) == (422, field)
    with pytest.raises(OptionError, match=field):
        getattr(load(striped, service.store), route)(files[0][1][1], **{field: value})


def test_options_of_files_and_of_predict_are_refused_elsewhere(service, striped):
    body = {"model": striped, "samples": PICTURES.tolist(), "decimal": "comma"}
    assert service.client.post("/predict", json=body).json()["field"] == "decimal"
    tensor = {"name": "x", "datatype": "UINT8", "shape": [3, 24, 20], "data": PICTURES.tolist()}
    for query, parameters in (("?top_k=2", {}), ("", {"top_k": 2})):
        request = {"inputs": [tensor], "parameters": parameters}
        answer = service.client.post(f"/v2/models/{striped}/infer{query}", json=request)
        assert (answer.status_code, "top_k" in answer.json()["error"]) == (422, True)


def test_a_score_that_is_not_finite_is_never_an_answer(service, striped):
    store = Store(service.store)
    model = store.read(store.resolve(striped)).model
    damaged = replace(model, head=replace(model.head, sharpness=math.nan))
    nothing = [None] * 3
    queries = Queries([Samples(PICTURES)], range(3), nothing, nothing, nothing)
    assert columns(model, queries, None, None)["label"] == LABELS
    with pytest.raises(DataError, match="not a finite number"):
        columns(damaged, queries, None, None)
    with pytest.raises(DataError, match="not a finite number"):
        evaluation(damaged, replace(queries, labels=LABELS), None, None)


@pytest.mark.parametrize("kind", ["numbers", "pictures", "records"])
def test_every_kind_of_json_sample_trains_and_is_answered(service, kind):
    pictures, labels = stripes(5, seed=0)
    samples = {
        "numbers": pictures.tolist(),
        "pictures": [base64.b64encode(encoded(one)).decode() for one in pictures],
        "records": [{"a": at // 5 + at / 50, "b": "xyz"[at // 5]} for at in range(15)],
    }[kind]
    body = {"name": f"json-{kind}", "samples": samples, "labels": labels}
    job = service.client.post("/train?wait=true", json=body)
    assert job.status_code == 200, job.text
    assert job.json()["report"]["n_samples"] == 15
    answer = service.client.post(f"/predict?model=json-{kind}", json={"samples": samples[::5]})
    assert [row["label"] for row in answer.json()["predictions"]] == LABELS
