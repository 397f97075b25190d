"""One-class models of photos over HTTP beside their peers in torch, and as they grow."""

import io
import tempfile
import time
import zipfile

import numpy as np

from benchmarks import parts
from benchmarks.peers import environments
from benchmarks.speed.measure import Figure, Row, cpu_seconds, peak_memory
from benchmarks.speed.servers import seconds_a_photo
from tensormachines.app.resources import cpu_quota
from tests.service import Service

PHOTOS, PHOTOS_FOR_PEER = 32, 6
CLIENTS = {"one client": 1, "four clients": 4}


def _zipped(photos):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for at, photo in enumerate(photos):
            archive.writestr(f"{at}.jpg", photo)
    return [("good.zip", file.getvalue())]


def _answering(service, photos, clients):
    """Seconds a photo, once the networks are loaded."""
    seconds_a_photo(service, "parts", photos[: 2 * clients], 1, clients)
    return seconds_a_photo(service, "parts", photos, 1, clients)[0]


def rows():
    with tempfile.TemporaryDirectory() as store, Service(store) as service:
        for name in ("toothbrush", "kolektor"):
            found = parts.with_masks(name)
            photos = (found.good[: PHOTOS // 2] + found.faulty)[:PHOTOS]
            service.train("parts", _zipped(found.pool))
            ours = [_answering(service, photos, clients) for clients in CLIENTS.values()]
            asked = found.pool, photos[:PHOTOS_FOR_PEER], cpu_quota()
            for peer, title in parts.PEERS.items():
                theirs = environments.call(peer, "seconds_a_photo", *asked)
                for who, own, other in zip(CLIENTS, ours, theirs, strict=True):
                    work = f"Inspecting {name}, from {len(found.pool)} good photos, {who}"
                    yield Row(work, Figure(own), title, Figure(other), 3)


def growth_rows(counts=(20, 200, 2000)):
    pool = parts.with_masks("toothbrush").pool
    for count in counts:
        photos = list(parts.moved(pool, count + PHOTOS))
        with tempfile.TemporaryDirectory() as store, Service(store) as service:
            pid = service.process.pid
            started = time.perf_counter(), cpu_seconds(pid)
            with peak_memory(pid) as peak:
                service.train("parts", _zipped(photos[:count]))
            training = np.subtract((time.perf_counter(), cpu_seconds(pid)), started)
            yield Row(f"Training on {count:,} good photos", Figure(training[0], memory=peak.bytes))
            yield Row("The same in CPU time", Figure(training[1]))
            for title, pattern in (("The model", "*.joblib"), ("Its samples", "*.samples")):
                size = sum(path.stat().st_size for path in service.store.rglob(pattern))
                yield Row(f"{title} on disk", Figure(size), unit="bytes")
            yield Row("Inspecting a photo with it", Figure(_answering(service, photos[count:], 4)))
