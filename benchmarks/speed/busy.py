"""How long a small prediction takes while the rest of the service is at work.

A steady 100 requests a second; a stall counts against every request that it delays.
"""

import contextlib
import tempfile
import threading
import time

import httpx
import numpy as np

from benchmarks import datasets
from benchmarks.speed import servers
from benchmarks.speed.measure import Figure, Row
from benchmarks.speed.serving import as_form
from benchmarks.speed.training import orl_split, shifted_digits
from tensormachines.app.resources import cpu_quota
from tests.service import Service, npz_bytes

REQUESTS, A_SECOND, BATCH = 1500, 100, 16


@contextlib.contextmanager
def _training(service, files):
    """Every worker is given jobs to outlast the measurement."""
    form = [("files", file) for file in files]
    jobs = [service.client.post("/train", files=form).json()["id"] for _ in range(4 * cpu_quota())]
    service.wait(jobs[0], until=("running",))
    yield
    if service.client.get(f"/jobs/{jobs[-1]}").json()["status"] != "queued":
        raise RuntimeError("The workers ran out of jobs before the measurement ended.")
    for job in reversed(jobs):
        service.client.delete(f"/jobs/{job}")


@contextlib.contextmanager
def _embedding(service, photos):
    """A client for each core asks about batch after batch of photos."""
    done, form = threading.Event(), [("files", ("photo.jpg", photo)) for photo in photos]
    faults = []

    def ask():
        while not done.is_set():
            response = service.client.post("/predict?model=photos", files=form)
            faults.extend([response.text] * response.is_error)

    clients = [threading.Thread(target=ask) for _ in range(cpu_quota())]
    for client in clients:
        client.start()
    try:
        yield
    finally:
        done.set()
        for client in clients:
            client.join()
    if faults:
        raise RuntimeError(faults[0])


def _p99(service, post):
    server = servers.Server(service.process, httpx.URL(service.url).port)
    server.first_answer(post)
    delays = []
    for due in time.perf_counter() + np.arange(REQUESTS) / A_SECOND:
        time.sleep(max(0, due - time.perf_counter()))
        server.send(post)
        delays.append(time.perf_counter() - due)
    return Figure(np.percentile(delays, 99))


def rows():
    pictures, labels, test, _ = orl_split((56, 46), 0)
    digits, classes = shifted_digits("train", 60_000)
    photos, names = datasets.photo_classes("flowers")
    files = [(f"{name}/{at}.jpg", photos[at]) for at, name in enumerate(names)]
    post, work = as_form(test[0]), "p99 of /predict for one small picture, while"
    with (
        tempfile.TemporaryDirectory() as store,
        Service(store, workers=None, api_key=servers.KEY) as service,
    ):
        service.train("faces", pictures, labels)
        service.train("photos", files[::12])
        with _training(service, [("set.npz", npz_bytes(X=digits, y=classes))]):
            yield Row(f"{work} digits are trained", _p99(service, post), target=0.025)
        with _training(service, files), _embedding(service, photos[:BATCH]):
            yield Row(f"{work} photos are trained and named", _p99(service, post), target=0.025)
