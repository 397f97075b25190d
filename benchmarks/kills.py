"""Kill the server at seeded moments during upload, training and storing, then audit the store.

python -m benchmarks.kills [--kills 100] [--seed 0]
"""

import argparse
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.jobs.helpers import album, is_gone, post, recognise, stray_files, until, workers
from tests.service import Service

MODELS = ("a", "b", "c")
# The files whose appearance shows that a phase has begun, and how long after that to strike.
PHASES = {
    "upload": ("scratch/*/*/*", 0.002),
    "training": ("jobs/*/*", 0.1),
    "storing": ("jobs/*/new-model", 0.006),
}


def send_jobs(service, people, accepted):
    """Add one new person after another, a few jobs ahead, until the server is gone."""
    with suppress(httpx.HTTPError, RuntimeError):  # RuntimeError: the client was closed
        for person, name in people:
            response = post(service, f"/models/{name}/samples", album(person))
            assert response.status_code == 202, response.text
            accepted.append((response.json()["id"], name, person))
            while service.client.get("/jobs?status=queued").json()["total"] > 1:
                time.sleep(0.01)


def strike(service, phase, rng):
    """Kill the server in this phase. Returns the processes that outlived it."""
    pattern, spread = PHASES[phase]
    children = psutil.Process(service.process.pid).children(recursive=True)
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if any(service.store.glob(pattern)):
                break
        time.sleep(0.0005)
    time.sleep(rng.uniform(0, spread))
    service.kill()
    with suppress(AssertionError):
        until(lambda: all(map(is_gone, children)), seconds=10)
    return [child for child in children if not is_gone(child)]


def audit(service, accepted):
    """Everything that is wrong, in words."""
    client, faults = service.client, []
    offsets = range(0, client.get("/jobs").json()["total"], 100)
    listed = [job for at in offsets for job in client.get(f"/jobs?offset={at}").json()["jobs"]]
    jobs = {job["id"]: service.wait(job["id"], seconds=600) for job in listed}
    faults += [f"{job_id}: {job['error']}" for job_id, job in jobs.items() if not job["version"]]
    models = {name: client.get(f"/models/{name}").json() for name in MODELS}
    for job_id, name, person in accepted:
        if job_id not in jobs or person not in models[name]["classes"]:
            faults.append(f"{job_id} was accepted, and lost")
    for name, model in models.items():
        made = sorted(job_id for job_id, job in jobs.items() if job["model"] == name)
        if sorted(version["job"] for version in model["versions"]) != made:
            faults.append(f"{name} has not exactly one version a job")
        if model["n_samples"] != 4 * (len(made) + 1):
            faults.append(f"{name} has lost or doubled samples")
        for version in model["versions"]:
            if recognise(service, f"{name}:{version['version']}", "ann") != "ann":
                faults.append(f"{name}:{version['version']} answers wrongly")
    with suppress(AssertionError):
        until(lambda: not stray_files(service.store), seconds=10)
    faults += [f"stray file {path}" for path in stray_files(service.store)]
    return faults, sum(job["tries"] > 1 for job in jobs.values())


def run_kills(store, kills, seed):
    rng, accepted, faults = random.Random(seed), [], []
    people = zip((f"p{number}" for number in itertools.count()), itertools.cycle(MODELS))
    phases = [list(PHASES)[turn % len(PHASES)] for turn in range(kills)]
    with Service(store, workers=2, keep_versions=1000, max_tries=kills + 1) as service:
        for name in MODELS:
            service.train(name, album("ann", "bob"), algorithm="lls-tstm")
        for phase in phases:
            workers(service)
            with ThreadPoolExecutor() as pool:
                sender = pool.submit(send_jobs, service, people, accepted)
                faults += [f"{one} outlived the server" for one in strike(service, phase, rng)]
                sender.result()
            service.start()
        found, rerun = audit(service, accepted)
    counts = {"accepted": len(accepted), "run_again": rerun}
    return {"kills": Counter(phases), **counts, "faults": faults + found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        result = run_kills(Path(folder) / "store", **vars(parser.parse_args()))
    print(json.dumps(result, indent=2))
    sys.exit(bool(result["faults"]))
