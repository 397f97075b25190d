"""Naming everyday photos over HTTP, beside DINOv2's class token in torch in process.

The peer's logistic regression takes microseconds, and is left out of its time.
"""

import tempfile
import time

import numpy as np

from benchmarks import datasets
from benchmarks.peers import environments
from benchmarks.speed.measure import Figure, Row, cpu_seconds, peak_memory
from benchmarks.speed.servers import seconds_a_photo
from tensormachines.app.resources import cpu_quota
from tests.service import Service

PHOTOS, BATCH, ROUNDS = 96, 16, 3


def _training(service, files):
    pid = service.process.pid
    with peak_memory(pid) as peak:
        started = time.perf_counter(), cpu_seconds(pid)
        report = service.train("photos", files)["report"]
        seconds, cpu = np.subtract((time.perf_counter(), cpu_seconds(pid)), started)
    figure = Figure(seconds, report["validation"]["accuracy"], peak.bytes)
    yield Row(f"Train on {len(files):,} everyday photos", figure)
    yield Row("Cores at work meanwhile", Figure(cpu / seconds), unit="cores")


def rows():
    (photos, labels), cores = datasets.photo_classes("flowers"), cpu_quota()
    files = [(f"{label}/{at}.jpg", photos[at]) for at, label in enumerate(labels)]
    train, test = datasets.split(labels, 5, 0)
    asked = [photos[at] for at in np.random.default_rng(0).permutation(test)[:PHOTOS]]
    in_turn, together = (
        environments.call("class_token", "seconds_a_photo", asked[::2], cores, way)[0]
        for way in (True, False)
    )
    with tempfile.TemporaryDirectory() as store, Service(store) as service:
        service.train("photos", files[::12])
        yield from _training(service, files)
        yield from _training(service, [files[at] for at in train])
        for title, batch, clients, theirs in (
            ("one client", 1, 1, in_turn),
            (f"{BATCH} a request, one client", BATCH, 1, together),
            ("four clients", 1, 4, together),
        ):
            rounds = [
                seconds_a_photo(service, "photos", asked, batch, clients) for _ in range(ROUNDS)
            ]
            ours = Figure(np.median(rounds, axis=0)[0])
            yield Row(f"Naming a flower, {title}", ours, "DINOv2 in torch", Figure(theirs), 2)
