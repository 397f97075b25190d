"""The stores that releases have made must go on opening, and answering the same."""

import json
import shutil

import numpy as np
import pytest

from tensormachines.app.store.database import FORMAT
from tests.jobs.helpers import recognise
from tests.jobs.make_store import STORES


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_released_store_opens_and_answers_the_same(start_service, tmp_path, number):
    folder = STORES / f"format-{number}"
    expected = json.loads((folder / "expected.json").read_text())
    service = start_service(shutil.copytree(folder / "store", tmp_path / "store"))

    # Its queued job adds a person to the samples of a stored version.
    job = service.wait(expected["queued"])
    assert (job["version"], job["report"]["classes"]) == (2, ["ann", "bob", "eve", "zed"])
    assert recognise(service, "lls", "zed") == "zed"
    service.client.put("/models/lls/current", json={"version": 1})

    for model, asked in expected["answers"].items():
        answers = service.predict(model, np.array(expected["samples"][asked["samples"]]))
        for now, then in zip(answers, asked["predictions"], strict=True):
            assert (now["label"], now["is_anomaly"]) == (then["label"], then["is_anomaly"]), model
            for key in ("probability", "anomaly_score"):
                assert (now[key] or 0) == pytest.approx(then[key] or 0, rel=1e-3, abs=1e-3), model
