"""Mixed requests on loopback over many models: there must be no 5xx, and memory must level off.

python -m benchmarks.soak [--requests 200000] [--models 500]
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
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.jobs.helpers import album, png, portraits, stray_files, zipped
from tests.service import Service, npy_bytes

CLIENTS = 4
ROUNDS = 10
ALLOWED_GROWTH = 1.05  # over the second half of the run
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


def send(url, names, count, seed):
    rng, statuses = random.Random(seed), Counter()
    with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
        for _, method, path, body in rng.choices(MIX, [kind[0] for kind in MIX], k=count):
            statuses[
                client.request(method, path.format(rng.choice(names)), **body).status_code
            ] += 1
    return statuses


def megabytes(service):
    server = psutil.Process(service.process.pid)
    helpers = sum(child.memory_info().rss for child in server.children(recursive=True))
    cached = re.search(r"^\w+_model_cache_bytes (.*)", service.client.get("/metrics").text, re.M)
    return [round(size / 1e6) for size in (server.memory_info().rss, helpers, float(cached[1]))]


def run_soak(store, requests, models):
    names, statuses, memory = [f"m{number}" for number in range(models)], Counter(), []
    with Service(store, workers=2) as service, ThreadPoolExecutor(CLIENTS) as pool:
        for number, name in enumerate(names):
            service.train(name, [SET[0][1]], algorithm=ALGORITHMS[number % len(ALGORITHMS)])
        started, share = time.perf_counter(), requests // (ROUNDS * CLIENTS)
        for turn in range(ROUNDS):
            seeds = range(turn * CLIENTS, (turn + 1) * CLIENTS)
            for counted in pool.map(lambda seed: send(service.url, names, share, seed), seeds):
                statuses += counted
            memory.append(megabytes(service))
        seconds = round(time.perf_counter() - started)
        faults = [
            f"{count} answers {status}" for status, count in statuses.items() if status >= 500
        ]
        faults += [f"stray file {path}" for path in stray_files(service.store)]
        faults += ["a traceback in the log"] * ("Traceback" in service.log)
    server, helpers, cache = zip(*memory, strict=True)
    total = np.add(server, helpers)
    if total[-1] > ALLOWED_GROWTH * total[ROUNDS // 2 - 1]:
        faults.append("memory was still growing")
    measured = {"seconds": seconds, "server_mb": server, "cache_mb": cache, "workers_mb": helpers}
    return {"statuses": dict(sorted(statuses.items())), **measured, "faults": faults}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=200_000)
    parser.add_argument("--models", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        result = run_soak(Path(folder) / "store", **vars(parser.parse_args()))
    print(json.dumps(result))
    sys.exit(bool(result["faults"]))
