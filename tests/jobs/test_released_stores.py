"""The stores that releases have made must go on opening, and answering the same."""

import json
import shutil

import numpy as np
import pytest

from tensormachines.app.store.database import FORMAT
from tests.jobs.helpers import recognise
from tests.jobs.make_store import STORES, ask

pytestmark = pytest.mark.parametrize("number", range(1, FORMAT + 1))


def opened(folder, start_service, tmp_path):
    expected = json.loads((folder / "expected.json").read_text())
    return start_service(shutil.copytree(folder / "store", tmp_path / "store")), expected


def assert_same_answers(answers, released, model):
    for now, then in zip(answers, released, strict=True):
        for key in ("index", "label", "is_anomaly", "box", "error"):
            assert now.get(key) == then.get(key), (model, key)
        for key in ("probability", "anomaly_score"):
            assert (now[key] or 0) == pytest.approx(then[key] or 0, rel=1e-3, abs=1e-3), model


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


def test_released_models_read_files_the_same(start_service, tmp_path, number):
    folder = STORES / f"format-{number}-inputs"
    service, expected = opened(folder, start_service, tmp_path)
    for model, asked in expected["answers"].items():
        answers = ask(service, model, folder / asked["files"])
        assert_same_answers(answers, asked["predictions"], model)
