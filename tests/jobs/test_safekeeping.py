"""Nothing is lost but what is erased, and that is gone everywhere."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tensormachines import load
from tensormachines.app.errors import DamagedError
from tests.jobs.helpers import (
    add,
    album,
    change,
    frozen_workers,
    ids_of,
    listed,
    png,
    portraits,
    post,
    recognise,
    stored_bytes,
    stray_files,
    until,
)
from tests.service import Service

QUICK = {"algorithm": "lls-tstm", "features": "raw"}
PERSON = "Quetzalcoatl"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A server whose whole store these tests may search."""
    with Service(tmp_path_factory.mktemp("store"), keep_versions=3) as running:
        yield running


def roll_back(service, name, version):
    assert service.client.put(f"/models/{name}/current", json={"version": version}).is_success


def overwrite(path, at, length=512):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(b"\x7f" * length)


def test_samples_left_out_by_a_rollback_stay_until_trained_afresh(own):
    own.train("team", album("ann", "bob", "eve"), **QUICK)
    for person in ("zoe", "kim"):
        add(own, "team", album(person))
    roll_back(own, "team", 1)
    change(own, "DELETE", "team/classes/zoe")
    change(own, "DELETE", "team/classes/eve")
    for first in (4, 8, 12):
        add(own, "team", album("ann", first=first))
    left_out = listed(own, "team", in_use=False)
    assert [one["label"] for one in left_out] == ["kim"] * 4
    change(own, "PATCH", "team/samples", ids=[one["id"] for one in left_out], in_use=True)
    assert recognise(own, "team", "kim") == "kim"

    for _ in range(3):
        own.train("team", album("ann", "bob"), **QUICK)
        assert len(listed(own, "team")) == 8
    assert portraits("kim")[0].tobytes() not in stored_bytes(own.store)
    assert stray_files(own.store) == []


def test_a_running_addition_does_not_undo_a_rollback(own):
    own.train("race", album("ann", "bob"), **QUICK)
    add(own, "race", album("zoe"))
    with frozen_workers(own):
        job_id = post(own, "/models/race/samples", album("kim")).json()["id"]
        until(lambda: own.client.get(f"/jobs/{job_id}").json()["status"] == "running")
        until(lambda: own.client.get("/health").json()["workers"]["busy"])
        roll_back(own, "race", 1)
    assert own.wait(job_id)["report"]["classes"] == ["ann", "bob", "kim"]
    assert len(listed(own, "race", label="zoe", in_use=False)) == 4


def test_waiting_for_a_cancelled_job_is_an_error(own):
    with frozen_workers(own), ThreadPoolExecutor() as pool:
        waiter = pool.submit(post, own, "/train?wait=true", album("ann"), name="unwanted")
        [job] = until(lambda: own.client.get("/jobs?model=unwanted").json()["jobs"])
        own.client.delete(f"/jobs/{job['id']}")
        assert (waiter.result().status_code, waiter.result().json()["job"]) == (409, job["id"])


def test_erasing_reaches_skipped_names_subfolders_and_jobs(own):
    cut = [(f"{PERSON}-1.png", png(portraits(PERSON)[0])[:60])]
    own.train("staff", album("ann", "bob"), **QUICK)
    add(own, "staff", album("eve") + cut, labels="eve", skip_damaged=True)
    add(own, "staff", album(PERSON))
    (own.store / "models/staff/copies").mkdir()
    for path in (own.store / "models/staff").glob("*.*"):
        shutil.copy(path, own.store / "models/staff/copies")

    assert change(own, "DELETE", f"staff/classes/{PERSON}")["erased_versions"] == [3]
    left = stored_bytes(own.store)
    assert PERSON.encode() not in left
    assert portraits(PERSON)[0].tobytes() not in left
    assert portraits("eve")[0].tobytes() in stored_bytes(own.store / "unlisted")

    change(own, "PATCH", "staff", name=PERSON)
    change(own, "DELETE", PERSON)
    assert PERSON not in own.client.get("/jobs").text
    assert PERSON.encode() not in stored_bytes(own.store)
    assert stray_files(own.store) == []


def test_erasing_a_row_reaches_a_category_that_only_it_had(own):
    towns = ["Ayr", "Bath"] * 6 + [PERSON]
    rows = "".join(f"{at % 2 * 5 + at / 9},{town},{at % 2}\n" for at, town in enumerate(towns))
    own.train("towns", [("t.csv", f"size,town,label\n{rows}".encode())])
    last = listed(own, "towns")[-1]
    assert last["values"]["town"] == PERSON
    change(own, "PATCH", f"towns/samples/{last['id']}", in_use=False)
    assert change(own, "DELETE", f"towns/samples/{last['id']}")["erased_versions"] == [1, 2]
    assert PERSON.encode() not in stored_bytes(own.store)
    assert [one["values"]["town"] for one in listed(own, "towns")] == towns[:-1]


def test_erasing_a_sample_reaches_versions_that_were_trained_afresh(own):
    for people in (("zed", "bob"), ("zed", "ann")):
        own.train("twice", album(*people), **QUICK)
    first = ids_of(own, "twice", label="zed")[0]
    assert change(own, "DELETE", f"twice/samples/{first}")["erased_versions"] == [1, 2]
    assert portraits("zed")[0].tobytes() not in stored_bytes(own.store)


def test_damage_is_never_an_answer_and_training_afresh_mends_it(own):
    own.train("harmed", album("ann", "bob"), algorithm="nls-tstm", features="raw")
    model_file = own.store / "models/harmed/v1.joblib"
    [pack], sound = model_file.parent.glob("*.samples"), model_file.read_bytes()
    overwrite(model_file, len(sound) // 2)
    response = own.client.post("/predict?model=harmed", json={"samples": portraits("ann").tolist()})
    assert response.status_code == 409
    with pytest.raises(DamagedError):
        load(model_file)

    model_file.write_bytes(sound)
    overwrite(pack, 1000)
    refused = post(own, "/models/harmed/samples?wait=true", album("eve"))
    assert (refused.status_code, pack.name in refused.json()["detail"]) == (409, True)
    assert own.client.get("/models/harmed/samples/1/picture").status_code == 409
    own.train("harmed", album("ann", "bob"), **QUICK)
    assert add(own, "harmed", album("eve"))["report"]["n_samples"] == 12


def test_an_older_database_costs_no_file(start_service, tmp_path):
    service = start_service()
    service.train("old", album("ann", "bob"), **QUICK)
    service.stop()
    older = shutil.copy(service.store / "store.db", tmp_path)  # without its log
    service.start().train("new", album("ann", "eve"), **QUICK)
    add(service, "old", album("kim"))
    service.stop()
    files = {path.name: path.read_bytes() for path in service.store.glob("models/old/*")}
    for path in service.store.glob("store.db*"):
        path.unlink()
    shutil.copy(older, service.store)

    service.start()
    until(lambda: service.log.count("was set aside") == 4)
    assert "unlisted/" in service.client.get("/health").json()["notes"][0]
    [new] = service.store.glob("unlisted/new/*/v1.joblib")
    assert load(new).classes == ["ann", "eve"]
    assert add(service, "old", album("zed"))["report"]["classes"] == ["ann", "bob", "zed"]
    assert all(content in stored_bytes(service.store) for content in files.values())


@pytest.mark.parametrize("mark", [b'"class_counts"', b"CREATE TABLE listings"])
def test_health_fails_with_the_database(start_service, mark):
    service = start_service()
    service.train("faces", album("ann", "bob"), **QUICK)
    service.stop()
    database = service.start().store / "store.db"
    overwrite(database, database.read_bytes().index(mark), 64)
    until(lambda: service.client.get("/health").status_code == 503)
    assert "store.db" in service.client.get("/health").json()["problems"][0]
    assert service.client.get("/v2/health/ready").status_code == 503
    answer = service.client.post(
        "/predict?model=faces", json={"samples": portraits("ann").tolist()}
    )
    assert answer.status_code in (200, 503)  # 200 from what a connection has cached


def command(*arguments, before=()):
    program = (sys.executable, "-m", "tensormachines.app.cli", *map(str, arguments))
    return subprocess.run([*before, *program], capture_output=True, text=True, timeout=120)


def test_a_backup_taken_while_serving_restores_with_its_jobs(own, start_service, tmp_path):
    own.train("saved", album("ann", "bob"), **QUICK)
    with frozen_workers(own):
        job_id = post(own, "/models/saved/samples", album("eve")).json()["id"]
        done = command("backup", tmp_path / "all.tar.gz", "--store", own.store)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "all.tar.gz").stat().st_mode & 0o077 == 0
    shutil.unpack_archive(tmp_path / "all.tar.gz", tmp_path / "restored", filter="data")
    restored = start_service(tmp_path / "restored")
    assert restored.wait(job_id)["report"]["classes"] == ["ann", "bob", "eve"]
    assert not list(own.store.glob("scratch/backup*"))


def test_a_read_only_store_is_refused_in_a_sentence_and_can_be_backed_up(own, tmp_path):
    own.train("shelved", album("ann", "bob"), **QUICK)
    store = tmp_path / "store"
    command("backup", tmp_path / "all.zip", "--store", own.store)
    shutil.unpack_archive(tmp_path / "all.zip", store)
    mount = f'mount --bind -o ro {store} {store} && exec "$0" "$@"'
    before = ("unshare", "--map-root-user", "--mount", "sh", "-c", mount)
    if not shutil.which("unshare") or subprocess.run([*before, "true"]).returncode:
        pytest.skip("needs a mount namespace, for a read-only disk")
    refused = command("serve", "--port", 0, "--store", store, before=before)
    assert ("read-only" in refused.stderr, "Traceback" in refused.stderr) == (True, False)
    assert (
        command("backup", tmp_path / "again.tar", "--store", store, before=before).returncode == 0
    )
    program = f"import tensormachines; print(tensormachines.load('shelved', '{store}').classes)"
    loaded = subprocess.run(
        [*before, sys.executable, "-c", program], capture_output=True, text=True
    )
    assert loaded.stdout.strip() == "['ann', 'bob']", loaded.stderr
