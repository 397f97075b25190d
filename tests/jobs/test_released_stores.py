"""The stores that releases have made must go on opening, and answering the same."""

import json
import shutil

import numpy as np
import pytest

from tensormachines.app.store.database import FORMAT
from tests.jobs.helpers import add, album, change, ids_of, post, recognise
from tests.jobs.make_store import STORES, ask, samples_as_shown
from tests.shared_data import shared_networks

every_format = pytest.mark.parametrize("number", range(1, FORMAT + 1))
since_format_2 = pytest.mark.parametrize("number", range(2, FORMAT + 1))


def opened(folder, start_service, tmp_path, **settings):
    expected = json.loads((folder / "expected.json").read_text())
    return start_service(
        shutil.copytree(folder / "store", tmp_path / "store"), **settings
    ), expected


def assert_same_answers(answers, released, model, within=1e-3):
    for now, then in zip(answers, released, strict=True):
        for key in ("index", "label", "is_anomaly", "box", "error"):
            assert now.get(key) == then.get(key), (model, key)
        for key in ("probability", "anomaly_score"):
            assert (now[key] or 0) == pytest.approx(then[key] or 0, rel=within, abs=within), model


@every_format
def test_a_released_store_opens_and_answers_the_same(start_service, tmp_path, number):
    service, expected = opened(STORES / f"format-{number}", start_service, tmp_path)

    # Its queued job adds a person to the samples of a stored version.
    job = service.wait(expected["queued"])
    assert (job["version"], job["report"]["classes"]) == (2, ["ann", "bob", "eve", "zed"])
    assert recognise(service, "lls", "zed") == "zed"
    service.client.put("/models/lls/current", json={"version": 1})

    for model, asked in expected["answers"].items():
        answers = service.predict(model, np.array(expected["samples"][asked["samples"]]))
        assert_same_answers(answers, asked["predictions"], model)


@every_format
def test_released_models_read_files_the_same(start_service, tmp_path, number):
    folder = STORES / f"format-{number}-inputs"
    service, expected = opened(folder, start_service, tmp_path)
    for model, asked in expected["answers"].items():
        answers = ask(service, model, folder / asked["files"])
        assert_same_answers(answers, asked["predictions"], model)


@since_format_2
def test_released_samples_and_thresholds_are_as_they_were(start_service, tmp_path, number):
    service, expected = opened(STORES / f"format-{number}-upkeep", start_service, tmp_path)
    for model, samples in expected["samples"].items():
        assert samples_as_shown(service, model) == samples
    for model, threshold in expected["thresholds"].items():
        assert service.client.get(f"/models/{model}/threshold").json()["threshold"] == threshold

    assert add(service, "renamed", album("bob"))["samples"] == {"already_held": 4}
    left_out = ids_of(service, "rooms", in_use=False)
    report = change(service, "PATCH", "rooms/samples", ids=left_out, in_use=True)["report"]
    assert report["class_counts"] == [2, 2, 2]


@since_format_2
@pytest.mark.parametrize("models", [["face"], ["photo", "patches"]])
def test_released_models_of_networks_answer_the_same(start_service, tmp_path, number, models):
    folder = STORES / f"format-{number}-networks"
    settings = {"networks": shared_networks()} if "face" in models else {}
    service, expected = opened(folder, start_service, tmp_path, **settings)
    for model in models:
        files = folder / expected["answers"][model]["files"]
        first = [("first.png", min(files.iterdir()).read_bytes())]
        if (tried := post(service, f"/predict?model={model}", first)).status_code == 503:
            pytest.skip(tried.json()["detail"])
        # Whole-number arithmetic in a network differs a little between processors.
        assert_same_answers(
            ask(service, model, files), expected["answers"][model]["predictions"], model, 0.05
        )
