"""Made-up people, and ways to look into a running service and its store."""

import io
import sqlite3
import time
import zipfile
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil
from PIL import Image

from tests.service import npz_bytes


def portraits(person, count=4, first=0):
    """(count, 24, 20) pictures: one smooth pattern for each name, with noise."""
    seed = list(str(person).encode())
    coarse = np.random.default_rng(seed).integers(30, 220, (6, 5), dtype=np.uint8)
    pattern = np.asarray(Image.fromarray(coarse).resize((20, 24), Image.Resampling.BILINEAR))
    noise = np.random.default_rng([*seed, 1]).integers(-15, 16, (first + count, 24, 20))
    return (pattern + noise[first:]).astype(np.uint8)


def png(levels):
    buffer = io.BytesIO()
    Image.fromarray(levels).save(buffer, "PNG")
    return buffer.getvalue()


def album(*people, folder="", first=0):
    """The files of an upload, with a folder for each person."""
    return [
        (f"{folder}{person}/{first + index}.png", png(levels))
        for person in people
        for index, levels in enumerate(portraits(person, first=first))
    ]


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
    return [("set.zip", buffer.getvalue())]


def post(service, path, files, **fields):
    return service.client.post(path, files=[("files", file) for file in files], data=fields)


def submit(service, name, files, **fields):
    """Queue a training job. Returns its id."""
    response = post(service, "/train", files, name=name, **fields)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def add(service, name, files, **fields):
    response = post(service, f"/models/{name}/samples?wait=true", files, **fields)
    assert response.status_code == 200, response.text
    return response.json()


def change(service, method, path, status=200, **body):
    """Ask for a change to a model, and wait for it."""
    path = f"/models/{path}{'&' if '?' in path else '?'}wait=true"
    response = service.client.request(method, path, json=body or None)
    assert response.status_code == status, response.text
    return response.json()


def listed(service, name, **filters):
    response = service.client.get(f"/models/{name}/samples", params={"limit": 1000} | filters)
    assert response.status_code == 200, response.text
    return response.json()["samples"]


def ids_of(service, name, **filters):
    return [sample["id"] for sample in listed(service, name, **filters)]


def recognise(service, model, person):
    return service.predict(model, portraits(person, 1, first=9))[0]["label"]


def submit_endless(service, name):
    """Queue a job that computes for minutes: noise has no plane on which to converge."""
    rng = np.random.default_rng(0)
    noise = npz_bytes(X=rng.normal(size=(1500, 12, 12)), y=rng.integers(30, size=1500))
    options = {"algorithm": "tstm", "features": "raw", "rank": 4, "tol": 1e-12, "max_iter": 10**8}
    return submit(service, name, [("noise.npz", noise)], multiclass="ovr", **options)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.01)
    return result


def show(service, job_id):
    return service.client.get(f"/jobs/{job_id}").json()


def until_training(service, job_id):
    job = until(lambda: (job := show(service, job_id))["progress"] >= 0.3 and job)
    assert job["status"] == "running", job


def training_processes(pid):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if "jobs.worker" in " ".join(child.cmdline()):
                found.append(child)
    return found


def workers(service):
    """The worker processes, once all are ready."""

    def ready():
        counts = service.client.get("/health").json()["workers"]
        return counts["ready"] == counts["configured"] and training_processes(service.process.pid)

    return until(ready)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def frozen_workers(service):
    """Jobs that are claimed meanwhile stay `running`, and those behind them `queued`."""
    frozen = workers(service)
    for worker in frozen:
        worker.suspend()
    try:
        yield frozen
    finally:
        for worker in frozen:
            with suppress(psutil.NoSuchProcess):
                worker.resume()


def stored_bytes(store):
    return b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())


def stray_files(store):
    """Whatever lies in an idle store that no version accounts for."""
    expected = {"store.db", "store.db-wal", "store.db-shm", "api_key"}
    query = """SELECT model, 'v' || version || '.joblib' FROM versions
        UNION ALL SELECT model, file FROM packs"""
    with closing(sqlite3.connect(store / "store.db")) as database:
        expected |= {f"models/{model}/{file}" for model, file in database.execute(query)}
    found = {path.relative_to(store).as_posix() for path in store.rglob("*") if path.is_file()}
    return sorted(found - expected)
