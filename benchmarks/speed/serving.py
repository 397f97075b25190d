"""The cost of answering: server CPU a request, start-up and idle memory."""

import contextlib
import io
import json
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from benchmarks.speed import servers
from benchmarks.speed.measure import Figure, Row, cpu_seconds, wait_until_idle
from benchmarks.speed.servers import Post
from benchmarks.speed.training import orl_split
from tests.service import Service, npy_bytes

ROUNDS, ROUND_SECONDS = 5, 0.8
STARTS = 5
RAW = {"algorithm": "lls-tstm", "features": "raw"}


@contextlib.contextmanager
def _trained(split, models):
    """A folder whose `store` holds the models, given as {name: options}, and their jobs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Service(folder / "store") as service:
            jobs = {key: service.train(key, *split[:2], **value) for key, value in models.items()}
        yield folder, jobs


def _cpu_a_request(*contenders):
    """The median for each (server, post). They take turns, so that noise falls on all alike."""
    costs = [[] for _ in contenders]
    for server, post in contenders:
        server.first_answer(post)
        wait_until_idle(server.pid)
    for _ in range(ROUNDS):
        for cost, (server, post) in zip(costs, contenders, strict=True):
            server.first_answer(post)
            before, count = cpu_seconds(server.pid), 0
            deadline = time.perf_counter() + ROUND_SECONDS
            while time.perf_counter() < deadline:
                server.send(post)
                count += 1
            cost.append((cpu_seconds(server.pid) - before) / count)
    return [statistics.median(cost) for cost in costs]


def _own_memory(server):
    return psutil.Process(server.pid).memory_info().rss


def _as_json(model, samples):
    return Post(f"/predict?model={model}", _compact({"samples": samples.tolist()}))


def _as_npy(model, samples):
    body = npy_bytes(samples.astype(np.float32))
    return Post(f"/predict?model={model}", body, "application/x-npy")


def _for_mlserver(samples):
    """One flat list, which it parses fastest."""
    shape, data = [len(samples), samples[0].size], samples.ravel().tolist()
    tensor = {"name": "samples", "datatype": "FP32", "shape": shape, "data": data}
    return Post("/v2/models/faces/infer", _compact({"inputs": [tensor]}))


def _compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def as_form(picture):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    request = httpx.Request("POST", "/", files={"files": ("face.png", file.getvalue())})
    return Post("/predict?model=faces", request.read(), request.headers["Content-Type"])


def _labels(body):
    return [answer["label"] for answer in json.loads(body)["predictions"]]


def predict():
    train, labels, test, truth = split = orl_split((28, 23), 0)
    classes, codes = np.unique(labels, return_inverse=True)
    batch = np.resize(test, (256, 28, 23))
    cases = (
        ("one sample as JSON", _as_json, test[:1], 2),
        ("256 as nested JSON", _as_json, batch, 1.2),
        ("256 as float32 .npy", _as_npy, batch, 8),
    )
    with _trained(split, {"ovr": RAW | {"multiclass": "ovr"}, "default": RAW}) as (folder, jobs):
        servers.prepare_mlserver(folder / "peer", train, codes)
        with servers.product(folder / "store") as ours, servers.mlserver(folder / "peer") as peer:
            answers = json.loads(peer.first_answer(_for_mlserver(test)))["outputs"][0]["data"]
            their_accuracy = np.mean(classes[answers] == truth)
            for work, encode, samples, target in cases:
                *costs, their_cost = _cpu_a_request(
                    *((ours, encode(name, samples)) for name in jobs),
                    (peer, _for_mlserver(samples)),
                )
                for (name, job), cost in zip(jobs.items(), costs, strict=True):
                    accuracy = np.mean(_labels(ours.first_answer(_as_npy(name, test))) == truth)
                    scheme = job["report"]["params"]["multiclass"]
                    scheme += ", the default" if name == "default" else ""
                    yield Row(
                        f"Server CPU, lls-tstm on raw 28x23 ({scheme}): {work}",
                        Figure(cost, accuracy, _own_memory(ours)),
                        "MLServer, JSON",
                        Figure(their_cost, their_accuracy, _own_memory(peer)),
                        target,
                    )


def picture():
    train, labels, test, truth = split = orl_split((112, 92), 0)
    posts = [as_form(one) for one in test]
    with (
        _trained(split, {"faces": {}}) as (folder, _),
        servers.product(folder / "store") as ours,
        servers.lbph(folder, train, labels) as peer,
    ):
        our_labels = [_labels(ours.first_answer(post))[0] for post in posts]
        their_labels = [json.loads(peer.first_answer(post))["label"] for post in posts]
        our_cost, their_cost = _cpu_a_request((ours, posts[0]), (peer, posts[0]))
        yield Row(
            "Server CPU, default model: one 92x112 PNG",
            Figure(our_cost, np.mean(our_labels == truth), _own_memory(ours)),
            "OpenCV LBPH behind FastAPI",
            Figure(their_cost, np.mean(their_labels == truth), _own_memory(peer)),
            target=2,
        )


def _start_once(launch, post):
    started = time.perf_counter()
    with launch as server:
        server.first_answer(post)
        seconds = time.perf_counter() - started
        wait_until_idle(server.pid)
        return seconds, _own_memory(server)


def start():
    train, labels, test, _ = split = orl_split((28, 23), 0)
    with _trained(split, {"faces": RAW}) as (folder, _):
        servers.prepare_mlserver(folder / "peer", train, np.unique(labels, return_inverse=True)[1])
        runs = [
            (
                _start_once(servers.product(folder / "store"), _as_json("faces", test[:1])),
                _start_once(servers.mlserver(folder / "peer"), _for_mlserver(test[:1])),
            )
            for _ in range(1 + STARTS)
        ]
    seconds, memory = np.median(runs[1:], axis=0).T  # The first only warms the caches.
    yield Row("Start to first answer", Figure(seconds[0]), "MLServer", Figure(seconds[1]), 2)
    work = "Idle memory of the serving process"
    yield Row(work, Figure(memory[0]), "MLServer", Figure(memory[1]), 2, "bytes")
