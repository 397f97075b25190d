"""Mixed requests on loopback over many models: there must be no 5xx, and memory must level off.

python -m benchmarks.soak [--requests 200000] [--models 500]

Beside those models of small pictures there are face, photo and inspection models, which need the
networks and LFW.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import psutil
from PIL import Image

from benchmarks.datasets import NETWORKS
from benchmarks.people import saved
from benchmarks.subjects import FOUNDERS, PHOTO_SUBJECTS
from tests.jobs.helpers import album, png, portraits, stray_files, training_processes, zipped
from tests.service import Service, npy_bytes

CLIENTS = 4
ROUNDS = 10
ALLOWED_GROWTH = 1.05  # of the peak, from the first half of the run to the second
ALGORITHMS = ("auto", "lls-tstm", "nls-tstm", "stm", "tstm")
FACES = portraits("ann", 16, first=4)
SET = [("files", *zipped(album("ann", "bob", "eve")))]
NEWCOMER = [("files", *zipped(album("zed")))]
PICTURE = {"files": [("files", ("one.png", png(FACES[0])))]}
JSON = {"json": {"samples": FACES[:1].tolist()}}
TENSOR = {"name": "x", "shape": [1, 24, 20], "datatype": "UINT8", "data": FACES[0].ravel().tolist()}

# Weight, method, path with {} for a model, body.
MIX = [
    (3000, "POST", "/predict?model={}", JSON),
    (2500, "POST", "/predict?model={}&top_k=2", {"content": npy_bytes(FACES)}),
    (2000, "POST", "/predict?model={}", PICTURE),
    (600, "POST", "/v2/models/{}/infer", {"json": {"inputs": [TENSOR]}}),
    (100, "POST", "/explain?model={}", PICTURE),
    (100, "POST", "/evaluate?model={}", {"files": SET}),
    (300, "POST", "/predict?model={}", {"content": npy_bytes(FACES)[:200]}),
    (300, "POST", "/predict?model={}", {"content": npy_bytes(np.full((1, 24, 20), np.nan))}),
    (200, "POST", "/predict?model=no-{}", JSON),
    (400, "GET", "/models/{}", {}),
    (100, "GET", "/models?limit=20", {}),
    (100, "GET", "/jobs?limit=20", {}),
    (200, "GET", "/health", {}),
    (10, "GET", "/metrics", {}),
    (20, "PUT", "/models/{}/current", {"json": {"version": 1}}),
    (30, "POST", "/train?wait=true&name={}", {"files": SET}),
    (20, "POST", "/models/{}/samples?wait=true", {"files": NEWCOMER}),
    (10, "DELETE", "/models/{}/classes/zed?wait=true", {}),
    (3, "DELETE", "/models/{}", {}),
]


PHOTO_MODELS = [f"{kind}-{number}" for kind in PHOTO_SUBJECTS for number in range(4)]
NEWCOMERS = 6


def _subject(name):
    return PHOTO_SUBJECTS[name.partition("-")[0]]


@cache
def _photos(subject_name):
    """JPEG files of many sizes and shapes, as a network may keep memory for each."""
    rng, [levels, *_] = np.random.default_rng(0), PHOTO_SUBJECTS[subject_name].pictures(FOUNDERS[0])
    sides = np.geomspace(100, 3000, 24)
    sizes = (np.round(side * rng.uniform(0.8, 1.25, 2)).astype(int).tolist() for side in sides)
    return [("photo.jpg", saved(Image.fromarray(levels).resize(size))) for size in sizes]


def _form(files):
    return [("files", file) for file in files]


def _some_photos(name, rng, count):
    return _form(rng.choices(_photos(name.partition("-")[0]), k=count))


def predict(client, name, rng):
    photos = _some_photos(name, rng, rng.choice([1, 1, 1, 4]))
    return client.post(f"/predict?model={name}", files=photos)


def explain(client, name, rng):
    return client.post(f"/explain?model={name}", files=_some_photos(name, rng, 1))


def verify(client, name, rng):
    return client.post("/verify", files=_some_photos("faces", rng, 2))


def train(client, name, rng):
    return _subject(name).train(client, name)


def add(client, name, rng):
    subject = _subject(name)
    files = _form(subject.album(f"p{rng.randrange(NEWCOMERS)}"))
    return client.post(f"/models/{name}/samples?wait=true", files=files, data=subject.fields)


def erase(client, name, rng):
    samples = client.get(f"/models/{name}/samples").json()["samples"]
    if ids := [one["id"] for one in samples if not one["source"].startswith(FOUNDERS)]:
        return client.delete(f"/models/{name}/samples/{rng.choice(ids)}?wait=true")
    return client.get(f"/models/{name}/samples/{samples[0]['id']}/picture?max_side=64")


# With weights on the same scale.
PHOTO_MIX = [(75, predict), (2, explain), (5, verify), (2, train), (6, add), (6, erase)]


def send(url, names, count, seed):
    """Counts of the statuses, and of the requests about photos that succeeded."""
    rng, statuses, successes, mix = random.Random(seed), Counter(), Counter(), MIX + PHOTO_MIX
    with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
        for _, *request in rng.choices(mix, [kind[0] for kind in mix], k=count):
            match request:
                case [method, path, body]:
                    response = client.request(method, path.format(rng.choice(names)), **body)
                case [action]:
                    response = action(client, name := rng.choice(PHOTO_MODELS), rng)
                    if response.is_success and response.request.method != "GET":
                        successes[f"{name.partition('-')[0]}: {action.__name__}"] += 1
            statuses[response.status_code] += 1
    return statuses, successes


def megabytes(service):
    server = psutil.Process(service.process.pid)
    workers = training_processes(server.pid)
    decoders = [child for child in server.children(recursive=True) if child not in workers]
    groups = {"server": [server], "workers": workers, "decoders": decoders}
    sizes = {name: sum(one.memory_info().rss for one in group) for name, group in groups.items()}
    cached = re.search(r"^\w+_model_cache_bytes (.*)", service.client.get("/metrics").text, re.M)
    return {name: round(size / 1e6) for name, size in (sizes | {"cache": float(cached[1])}).items()}


def run_soak(store, requests, models):
    names, memory = [f"m{number}" for number in range(models)], []
    statuses, successes = Counter(), Counter()
    service = Service(store, workers=2, networks=NETWORKS)
    with service, ThreadPoolExecutor(CLIENTS) as pool:
        for number, name in enumerate(names):
            service.train(name, [SET[0][1]], algorithm=ALGORITHMS[number % len(ALGORITHMS)])
        for name in PHOTO_MODELS:
            _subject(name).train(service.client, name)
        started, share = time.perf_counter(), requests // (ROUNDS * CLIENTS)
        for first in range(0, ROUNDS * CLIENTS, CLIENTS):
            seeds = range(first, first + CLIENTS)
            for counts in pool.map(lambda seed: send(service.url, names, share, seed), seeds):
                statuses, successes = statuses + counts[0], successes + counts[1]
            memory.append(megabytes(service))
            print(memory[-1], file=sys.stderr, flush=True)
        seconds = round(time.perf_counter() - started)
        faults = [
            f"{count} answers {status}" for status, count in statuses.items() if status >= 500
        ]
        faults += [f"stray file {path}" for path in stray_files(service.store)]
        faults += ["a traceback in the log"] * ("Traceback" in service.log)
    wanted = [f"{kind}: {action.__name__}" for kind in PHOTO_SUBJECTS for _, action in PHOTO_MIX]
    faults += [f"{request} never succeeded" for request in wanted if not successes[request]]
    sizes = {name: [one[name] for one in memory] for name in memory[0]}
    for name in ("server", "workers", "decoders"):
        if max(sizes[name][ROUNDS // 2 :]) > ALLOWED_GROWTH * max(sizes[name][: ROUNDS // 2]):
            faults.append(f"the memory of the {name} was still growing")
    return {
        "statuses": dict(sorted(statuses.items())),
        "photos": dict(sorted(successes.items())),
        "seconds": seconds,
        "megabytes": sizes,
        "faults": faults,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200_000)
    parser.add_argument("--models", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        result = run_soak(Path(folder) / "store", **vars(parser.parse_args()))
    print(json.dumps(result))
    sys.exit(bool(result["faults"]))
