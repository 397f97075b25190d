"""From a folder of 100 photos to a served model, then a cold start, each in fresh processes.

The networks are on the disk already. A peer is a script behind the standard library's server.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import datasets, parts
from benchmarks.peers import environments
from benchmarks.people import lfw
from benchmarks.speed import servers
from benchmarks.speed.measure import Figure, Row, peak_memory, resident_bytes, wait_until_idle
from benchmarks.speed.servers import Post

PHOTOS, STARTS, ASKED = 100, 3, 5
_PATIENCE_SECONDS = 3600


def _from_folder(launch, post, folder=None):
    """folder: to be sent by the command line, once the service listens."""
    started = time.perf_counter()
    with launch as server, peak_memory(server.pid) as peak:
        if folder:
            server.wait_until_listening()
            servers.command_line(server, "train", folder, "--name", "photos")
        server.first_answer(post, _PATIENCE_SECONDS)
        seconds = time.perf_counter() - started
    return Figure(seconds, memory=peak.bytes)


def _cold(launch, post):
    """Seconds to the first answer, and the memory of all the processes after a few more."""
    started = time.perf_counter()
    with launch as server:
        server.first_answer(post)
        seconds = time.perf_counter() - started
        for _ in range(ASKED):
            server.send(post)
        wait_until_idle(server.pid)
        return seconds, resident_bytes(server.pid)


def _rows(what, files, photo, peer, title):
    """files: (path, content) for the folder."""
    post = Post("/predict?model=photos", photo, "image/jpeg")
    with tempfile.TemporaryDirectory() as name:
        folder, store, model = (Path(name, part) for part in ("photos", "store", "model"))
        for path, content in files:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        _from_folder(servers.product(Path(name, "warm")), post, folder)  # as the peers' files are
        ours = _from_folder(servers.product(store), post, folder)
        environments.call(peer, "__dir__")  # downloads its network, and warms its files
        theirs = _from_folder(servers.peer(peer, model, folder), post)
        yield Row(f"From {len(files)} {what} to a served model", ours, title, theirs, 2)
        runs = [
            (_cold(servers.product(store), post), _cold(servers.peer(peer, model), post))
            for _ in range(STARTS)
        ]
        seconds, memory = ([*map(Figure, both)] for both in np.median(runs, axis=0).T)
        yield Row("Cold start to its first answer", seconds[0], title, seconds[1], 2)
        yield Row("Memory of all processes, serving", memory[0], title, memory[1], 2, "bytes")


def faces():
    albums = lfw(part="held out")
    files = [(f"{who}/{at}.jpg", one) for who in albums for at, one in enumerate(albums[who][:4])]
    photo = next(iter(albums.values()))[-1]
    return _rows("photos of people", files[:PHOTOS], photo, "opencv", "OpenCV")


def classes():
    photos, labels = datasets.photo_classes("caltech20")
    train, test = datasets.split(labels, 5, 0)
    files = [(f"{labels[at]}/{at}.jpg", photos[at]) for at in train]
    return _rows("photos of things", files, photos[test[0]], "class_token", "DINOv2 in torch")


def inspection():
    *photos, photo = parts.moved(parts.with_masks("toothbrush").pool, PHOTOS + 1)
    files = [(f"good/{at}.jpg", one) for at, one in enumerate(photos)]
    yield from _rows("good parts", files, photo, "anomaly_dino", "AnomalyDINO")
    # PatchCore's time to learn grows as the square of the photos.
    yield from _rows("good parts", files[: parts.POOL], photo, "patchcore", "PatchCore")
