"""From the stores of earlier releases to the present format."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tensormachines import load
from tensormachines.app.errors import DamagedError
from tensormachines.app.store import Store, migrations
from tensormachines.app.store.database import FORMAT
from tensormachines.app.store.gallery import gallery, stored_samples
from tests.jobs.drawings import room
from tests.jobs.helpers import add, change, listed, png, portraits, stored_bytes, stray_files, until
from tests.jobs.make_store import STORES


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(STORES / "format-1/store", tmp_path / "store")


def contents(store):
    with closing(sqlite3.connect(store / "store.db")) as database:
        rows = [*database.iterdump(), database.execute("PRAGMA user_version").fetchone()]
    return rows, {path: path.read_bytes() for path in store.glob("[mj]*/*/*")}


def test_there_is_a_step_to_every_format():
    assert list(migrations.STEPS) == list(range(1, FORMAT + 1))


def test_every_sample_comes_through_and_no_old_file_stays(released):
    store = Store.open(released)
    for name in store.models.names():
        for version in store.models.version_numbers(name):
            found = gallery(store, f"{name}:{version}")
            in_use = found.held.ids[found.held.is_in_use].tolist()
            count = store.models.report(found.ref.job)["n_samples"]
            assert len(stored_samples(store, name, in_use)) == count
    found = gallery(store, "nls")
    kim = found.held.ids[found.held.are_of_class("kim")].tolist()
    kept = [sample.values for sample in stored_samples(store, "nls", kim).values()]
    np.testing.assert_array_equal(kept, portraits("kim"))
    assert [path for path in stray_files(released) if not path.startswith("jobs/")] == []


def test_load_leaves_an_old_store_as_it_is(released):
    before = contents(released)
    assert load("nls:1", released).classes == ["ann", "bob", "eve"]
    assert contents(released) == before


def test_a_migration_that_fails_leaves_the_old_store(released, monkeypatch):
    before, step = contents(released), migrations.STEPS[2]

    def failing_at_the_end(*arguments):
        step(*arguments)
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setitem(migrations.STEPS, 2, failing_at_the_end)
        with pytest.raises(DamagedError, match=r"is as it was\. .*disk is full"):
            Store.open(released)
    assert contents(released) == before
    assert Store.open(released).database.format() == FORMAT


def test_one_damaged_file_does_not_stop_a_migration(released):
    [damaged] = released.glob("models/stm/*.samples")
    damaged.write_bytes(damaged.read_bytes()[:100])
    store = Store.open(released)
    store.models.sweep_all()
    assert [gallery(store, name).has_samples for name in ("stm", "tstm")] == [False, True]
    assert load("stm", released).classes == ["ann", "bob", "eve"]
    assert len(list(released.glob(f"unlisted/stm/*/{damaged.name}"))) == 1


def test_old_models_keep_their_view_grow_and_can_be_corrected(start_service, tmp_path):
    service = start_service(shutil.copytree(STORES / "format-1-inputs/store", tmp_path / "store"))
    before = service.client.get("/models/cropped").json()["report"]
    rooms = {
        person: [(f"{person}/{shot}.png", png(room([person], shot))) for shot in range(2)]
        for person in ("ann", "kim")
    }
    grown = add(service, "cropped", rooms["ann"] + rooms["kim"])
    assert grown["samples"] == {"already_held": 2, "added": 2}
    for report in (grown["report"], change(service, "POST", "cropped/retrain")["report"]):
        assert (report["class_counts"], report["crop"]) == ([2, 2, 2], "face")
        assert report["params"]["features"] == before["params"]["features"]

    first = listed(service, "table")[0]
    assert list(first["values"]) == list("abcde")
    assert change(service, "DELETE", f"table/samples/{first['id']}")["report"]["n_samples"] == 23
    change(service, "DELETE", "kernel/classes/p6")
    assert portraits("p6")[0].tobytes() not in stored_bytes(service.store / "models/kernel")
    until(lambda: stray_files(service.store) == [])
