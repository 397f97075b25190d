"""Damaged files do not stand in the way of erasing."""

import shutil

import pytest

from tests.jobs.helpers import (
    add,
    album,
    change,
    ids_of,
    portraits,
    post,
    recognise,
    stored_bytes,
    stray_files,
)
from tests.jobs.make_store import STORES

QUICK = {"algorithm": "nls-tstm", "features": "raw"}
PERSON = "Quetzalcoatl"


def damage(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 0xFF
    path.write_bytes(content)


def packs(service, name):
    return set(service.store.glob(f"models/{name}/*.samples"))


@pytest.mark.parametrize("is_missing", [False, True])
def test_erasing_a_person_mends_a_damaged_model(own, is_missing):
    name = f"staff-{is_missing}"
    own.train(name, album("ann", "bob", PERSON), **QUICK)
    change(own, "PUT", f"{name}/threshold", threshold=7.5)
    file = own.store / "models" / name / "v1.joblib"
    file.unlink() if is_missing else damage(file, 500)

    assert post(own, f"/models/{name}/samples?wait=true", album("eve")).status_code == 409
    job = change(own, "DELETE", f"{name}/classes/{PERSON}")
    report = job["report"]
    assert (job["erased_versions"], report["classes"]) == ([1], ["ann", "bob"])
    assert (report["algorithm"], report["params"]["features"]) == ("nls-tstm", "raw")
    assert "is damaged" in report["notes"][0]
    assert own.client.get(f"/models/{name}").json()["threshold"] == 7.5
    assert recognise(own, name, "bob") == "bob"
    on_disk = stored_bytes(own.store)
    assert PERSON.encode() not in on_disk and portraits(PERSON)[0].tobytes() not in on_disk


def test_a_damaged_model_of_a_table_keeps_its_columns(own):
    rows = [f"{at / 9},{('Ayr', 'Bath')[at % 2]},{'ab'[at % 2]}\n" for at in range(12)]
    own.train("towns", [("t.csv", "".join(["size,town,label\n", *rows]).encode())])
    damage(own.store / "models/towns/v1.joblib", 500)
    assert change(own, "DELETE", f"towns/samples/{ids_of(own, 'towns')[0]}")["version"] == 2
    damage(own.store / "models/towns/v2.joblib", 500)
    assert change(own, "POST", "towns/retrain")["version"] == 3
    asked = post(own, "/predict?model=towns", [("q.csv", b"town,size\nBath,0.5\nAyr,0.5\n")])
    assert [one["label"] for one in asked.json()["predictions"]] == ["b", "a"]


@pytest.mark.parametrize("at", [500, -30], ids=["values", "index"])
def test_erasing_does_without_a_damaged_file_of_other_people(own, at):
    own.train(name := f"others{at}", album("ann", "bob", PERSON), **QUICK)
    sound = packs(own, name)
    add(own, name, album("eve", "kim"))
    [pack] = packs(own, name) - sound
    damage(pack, at)
    job = change(own, "DELETE", f"{name}/classes/{PERSON}")
    assert job["samples"] == {"erased": 4, "set_aside": 8}
    assert portraits(PERSON)[0].tobytes() not in stored_bytes(own.store)

    assert add(own, name, album("eve"), labels="eve")["report"]["class_counts"] == [4, 4, 4]
    damage(pack, at)  # which restores it
    back = change(own, "PATCH", f"{name}/samples", ids=ids_of(own, name, label="kim"), in_use=True)
    assert back["report"]["classes"] == ["ann", "bob", "eve", "kim"]


@pytest.mark.parametrize("at", [500, -30], ids=["values", "index"])
def test_a_damaged_file_that_holds_the_person_goes_whole(own, at):
    own.train(name := f"shared{at}", album("ann", "bob"), **QUICK)
    add(own, name, album("eve", PERSON))
    [pack] = [one for one in packs(own, name) if PERSON.encode() in one.read_bytes()]
    change(own, "PATCH", f"{name}/samples", ids=ids_of(own, name, label=PERSON), in_use=False)
    damage(pack, at)
    query = "&".join(f"id={sample}" for sample in ids_of(own, name, label=PERSON))
    job = change(own, "DELETE", f"{name}/samples?{query}")
    assert (job["report"]["classes"], len(ids_of(own, name))) == (["ann", "bob"], 8)
    assert not pack.exists() and not stray_files(own.store)
    assert add(own, name, album("eve"))["samples"] == {"added": 4}


def test_a_model_that_was_damaged_before_its_migration_can_be_erased_from(start_service, tmp_path):
    store = shutil.copytree(STORES / "format-1/store", tmp_path / "store")
    (store / "models/stm/v1.joblib").write_bytes(b"")
    service = start_service(store)
    report = change(service, "DELETE", "stm/classes/eve")["report"]
    assert (report["classes"], report["params"]["features"]) == (["ann", "bob"], "raw")
    assert (report["algorithm"], recognise(service, "stm", "ann")) == ("stm", "ann")
