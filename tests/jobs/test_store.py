import io
import sqlite3
from contextlib import closing

import joblib
import pytest
from PIL import Image

from tensormachines import load
from tensormachines.app.errors import DamagedError
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store, read_model_file
from tests.jobs.helpers import add, album, frozen_workers, portraits, recognise, submit
from tests.service import ROOT


def test_a_moved_store_answers_the_same_and_can_be_added_to(start_service, tmp_path):
    first = start_service()
    first.train("faces", album("ann", "bob"))
    before = first.predict("faces", portraits("ann", first=4))
    first.stop()
    service = start_service(first.store.rename(tmp_path / "moved"))
    assert service.predict("faces", portraits("ann", first=4)) == before
    assert add(service, "faces", album("eve"))["report"]["classes"] == ["ann", "bob", "eve"]


def test_a_loaded_model_takes_one_sample_as_the_service_does(service):
    service.train("loaded", album("ann", "bob"))
    model, [one] = load("loaded", service.store), portraits("bob", 1, first=9)
    assert model.predict(one) == [pytest.approx(*service.predict("loaded", one), abs=1e-5)]
    assert model.explain(one)["importance"].shape == one.shape

    picture, turned = Image.fromarray(one), Image.Exif()
    turned[0x0112] = 6
    for image, kind, exif in ((picture.quantize(), "GIF", b""), (picture, "JPEG", turned)):
        image.save(saved := io.BytesIO(), kind, exif=exif)
        [expected] = model.predict(saved.getvalue())
        assert model.predict(Image.open(saved)) == [pytest.approx(expected, abs=1e-5)]


def test_one_damaged_file_is_reported_and_harms_no_other(start_service):
    service = start_service()
    for name in ("good", "bad", "bad"):
        service.train(name, album("ann", "bob"))
    service.stop()
    path = service.store / "models/bad/v2.joblib"
    path.write_bytes(path.read_bytes()[:500])
    service.start()

    body = {"samples": portraits("ann").tolist()}
    response = service.client.post("/predict?model=bad", json=body)
    assert (response.status_code, "bad/v2.joblib" in response.json()["detail"]) == (409, True)
    assert recognise(service, "good", "bob") == "bob"
    assert service.client.get("/models").json()["total"] == 2
    service.client.put("/models/bad/current", json={"version": 1})
    assert service.client.put("/models/bad/current", json={"version": 2}).status_code == 409
    assert recognise(service, "bad", "bob") == "bob"


def test_everything_is_private_to_the_owner(start_service):
    service = start_service()
    service.train("faces", album("ann", "bob"))
    with frozen_workers(service):
        submit(service, "faces", album("ann", "eve"))
        paths = [service.store, *service.store.rglob("*")]
        assert [path for path in paths if path.stat().st_mode & 0o077] == []


def test_what_a_newer_release_wrote_is_refused(tmp_path):
    Store.open(tmp_path)
    with closing(sqlite3.connect(tmp_path / "store.db")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(DamagedError, match="newer release"):
        Store.open(tmp_path)
    joblib.dump({"format": 3}, tmp_path / "v1.joblib")
    with pytest.raises(DamagedError, match="newer release"):
        read_model_file(tmp_path / "v1.joblib")


def test_files_without_a_database_are_never_taken_for_leftovers(tmp_path):
    (tmp_path / "models/mine").mkdir(parents=True)
    with pytest.raises(DamagedError, match=r"no store\.db"):
        Store.open(tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["models", "mine"]


def test_every_setting_is_in_the_manual():
    manual = (ROOT / "docs/running.md").read_text()
    assert [name for name in Settings.model_fields if f"`{name}`" not in manual] == []
