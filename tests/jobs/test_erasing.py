"""Erasing where it meets renaming, training afresh, imports and missing networks."""

import numpy as np

from tests.jobs.helpers import add, album, change, ids_of, png, portraits, post, stored_bytes
from tests.service import Service
from tests.shared_data import shared_dinov2

QUICK = {"algorithm": "lls-tstm", "features": "raw"}
PERSON = "Quetzalcoatl"


def copy(service, name, to, samples):
    exported = service.client.get(f"/models/{name}/export", params={"samples": samples})
    path, kind = f"/models/{to}/import?wait=true", {"Content-Type": "application/zip"}
    assert service.client.post(path, content=exported.content, headers=kind).is_success


def test_erasing_a_renamed_class_reaches_its_old_name(own):
    for first in (0, 4):
        own.train("renamed", album(PERSON, "bob", "eve", first=first), **QUICK)
    change(own, "PATCH", f"renamed/classes/{PERSON}", label="anna")
    assert change(own, "DELETE", "renamed/classes/anna")["erased_versions"] == [1, 2, 3]
    assert PERSON.encode() not in stored_bytes(own.store)
    assert portraits(PERSON)[0].tobytes() not in stored_bytes(own.store)


def test_erasing_a_class_reaches_its_folder_in_a_version_without_labels(own):
    own.train("single", album(PERSON))
    own.train("single", album(PERSON, "bob", first=4), **QUICK)
    assert change(own, "DELETE", f"single/classes/{PERSON}")["erased_versions"] == [1, 2]
    assert PERSON.encode() not in stored_bytes(own.store)


def test_a_relabelled_sample_does_not_keep_an_erased_name(own):
    files = [(f"{at}.png", png(one)) for at, one in enumerate(portraits(PERSON))]
    own.train("mixed", album("bob", "eve"), **QUICK)
    add(own, "mixed", files, labels=PERSON)
    change(own, "PATCH", f"mixed/samples/{ids_of(own, 'mixed', label=PERSON)[0]}", label="bob")
    assert change(own, "DELETE", f"mixed/classes/{PERSON}")["report"]["class_counts"] == [5, 4]
    assert PERSON.encode() not in stored_bytes(own.store)


def test_a_label_that_was_a_mistake_costs_its_owner_nothing(own):
    own.train("slip", album("ann", "bob"), **QUICK)
    add(own, "slip", album("eve"), labels="bob")
    change(own, "PATCH", "slip/samples", ids=ids_of(own, "slip")[-4:], label="eve")
    change(own, "PATCH", "slip/classes/bob", label="robert")
    assert change(own, "DELETE", "slip/classes/eve")["erased_versions"] == [2, 3, 4]


def test_erasing_a_row_reaches_the_shorter_table_that_it_was_in(own):
    rows = [f"{at % 2 * 5 + at / 9},{at},{'ab'[at % 2]}\n" for at in range(12)]
    for count in (10, 12):
        own.train("grown", [("t.csv", "".join(["w,h,label\n", *rows[:count]]).encode())])
    first = ids_of(own, "grown")[0]
    assert change(own, "DELETE", f"grown/samples/{first}")["erased_versions"] == [1, 2]


def test_erasing_reaches_a_one_class_version_that_came_without_samples(own):
    assert post(own, "/train?wait=true", album(PERSON), name="alone", labels=PERSON).is_success
    copy(own, "alone", "joined", samples=False)
    change(own, "DELETE", "alone")
    own.train("joined", album("ann", "bob"), **QUICK)
    assert change(own, "DELETE", f"joined/classes/{PERSON}")["erased_versions"] == [1]
    assert PERSON.encode() not in stored_bytes(own.store)


def test_a_model_on_a_network_can_be_erased_from_without_it(tmp_path):
    shared_dinov2()
    large = {kind: np.kron(portraits(kind, 2), np.ones((4, 4), np.uint8)) for kind in "ab"}
    files = [(f"{kind}/{at}.png", png(large[kind][at])) for kind in large for at in range(2)]
    with Service(tmp_path / "store") as online:
        online.train("parts", files, features="photo+gradients")
        copy(online, "parts", "imported", samples=True)
        left = change(online, "DELETE", "parts/classes/b")["report"]
        assert (left["classes"], left["params"]["features"]) == ([], "photo")
    env = {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    with Service(tmp_path / "store", env=env) as offline:
        for name in ("parts", "imported"):
            job = change(offline, "DELETE", f"{name}/samples/1")
            assert job["samples"] == {"erased": 1}
            assert "without its network" in job["report"]["warnings"][0]
