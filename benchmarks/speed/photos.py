"""Naming everyday photos over HTTP, beside DINOv2's class token in torch in process.

The peer's logistic regression takes microseconds, and is left out of its time.
"""

import tempfile

import numpy as np

from benchmarks import datasets
from benchmarks.peers import environments
from benchmarks.speed.measure import Figure, Row
from benchmarks.speed.servers import seconds_a_photo
from tensormachines.app.resources import cpu_quota
from tests.service import Service

PHOTOS, BATCH, ROUNDS = 96, 16, 3


def rows():
    (photos, labels), cores = datasets.photo_classes("flowers"), cpu_quota()
    files = [(f"{label}/{at}.jpg", photos[at]) for at, label in enumerate(labels)]
    train, test = datasets.split(labels, 5, 0)
    asked = [photos[at] for at in np.random.default_rng(0).permutation(test)[:PHOTOS]]
    in_turn, together = environments.call("class_token", "seconds_a_photo", asked, cores)
    with tempfile.TemporaryDirectory() as store, Service(store) as service:
        service.train("photos", [files[at] for at in train])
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
