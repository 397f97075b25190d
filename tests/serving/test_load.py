import numpy as np
import pytest

import tensormachines
from tensormachines.app.errors import NotFoundError
from tests.serving.planted import encoded, form, in_folders, stripes

PICTURES, LABELS = stripes(2, seed=1)


def alike(ours, served):
    assert len(ours) == len(served)
    for one, other in zip(ours, served, strict=True):
        assert one.pop("box", None) == other.pop("box", None)
        for region, same in zip(
            *(row.pop("regions", None) or [] for row in (one, other)), strict=True
        ):
            assert region == pytest.approx(same, abs=1e-5)
        assert one == pytest.approx(other, abs=1e-5)


def test_a_path_and_a_name_give_the_servers_answers(service, striped, monkeypatch):
    (path,) = service.store.glob(f"models/{striped}/*.joblib")
    monkeypatch.setenv("TENSORMACHINES_STORE", str(service.store))
    for model in (path, str(path), striped, f"{striped}:1"):
        loaded = tensormachines.load(model)
        assert (loaded.name, loaded.version) == (striped, 1)
        for samples in (PICTURES, list(PICTURES), PICTURES.tolist()):
            alike(loaded.predict(samples), service.predict(striped, PICTURES))


def test_files_are_cropped_as_the_server_crops_them(service, cropping, portrait, tmp_path):
    path = tmp_path / "two.jpg"
    path.write_bytes(encoded(np.hstack([portrait] * 2), "JPEG"))
    files = form([(str(path), path.read_bytes())])
    served = service.client.post(f"/predict?model={cropping}", files=files).json()["predictions"]
    assert len(served) == 2
    alike(tensormachines.load(cropping, service.store).predict(path), served)


def test_a_folder_is_evaluated_and_a_sample_explained(service, striped, tmp_path):
    for name, content in in_folders(PICTURES, LABELS):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    loaded = tensormachines.load(striped, service.store)
    assert loaded.evaluate(tmp_path)["accuracy"] == 1
    assert loaded.evaluate(PICTURES, np.roll(LABELS, 1))["accuracy"] == 0.5
    assert loaded.explain(encoded(PICTURES[0]))["importance"].shape == (24, 20)


def test_what_is_missing_is_named_and_no_store_is_made(service, tmp_path):
    with pytest.raises(NotFoundError, match="no model 'absent'"):
        tensormachines.load("absent", service.store)
    with pytest.raises(NotFoundError, match="no store"):
        tensormachines.load("faces", tmp_path / "typo")
    with pytest.raises(FileNotFoundError):
        tensormachines.load(tmp_path / "v1.joblib")
    assert not list(tmp_path.iterdir())
