"""Kill the server at seeded moments of uploads, jobs, edits and migrations, then audit the store.

python -m benchmarks.kills [--kills 100] [--seed 0]
"""

import argparse
import itertools
import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.jobs.helpers import (
    album,
    change,
    is_gone,
    listed,
    portraits,
    post,
    recognise,
    stored_bytes,
    stray_files,
    until,
)
from tests.jobs.make_store import STORES
from tests.service import ROOT, SERVE, Service

MODELS = ("a", "b", "c")
# The files whose appearance shows that a phase has begun, and how long after that to strike.
PHASES = {
    "upload": ("scratch/*/tmp*/0", 0.002),
    "training": ("jobs/*/*", 0.1),
    "storing": ("jobs/*/new-model", 0.006),
    "editing": ("jobs/*/model", 0.1),
    "erasing": ("scratch/*/tmp*/*.samples", 0.004),
    "renaming": ("scratch/*/renaming", 0.002),
    "migrating": ("scratch/*/incoming", 0.08),
}
EDITS = {
    "erase": ("DELETE", None),
    "relabel": ("PATCH", {"label": "other"}),
    "set aside": ("PATCH", {"in_use": False}),
}


class Client:
    """Sends requests until the server is gone, and remembers which of them were accepted."""

    def __init__(self, service):
        self.service, self.additions, self.edits = service, [], {}
        self._people = zip((f"p{number}" for number in itertools.count()), itertools.cycle(MODELS))
        self._kinds = itertools.cycle(EDITS)

    def send(self, phase):
        steps = {"editing": self._edit, "erasing": self._erase, "renaming": self._rename}
        with suppress(httpx.HTTPError, RuntimeError):  # RuntimeError: the client was closed
            while True:
                steps.get(phase, self._add)()
                while self.service.client.get("/jobs?status=queued").json()["total"] > 1:
                    time.sleep(0.01)

    def _add(self):
        person, name = next(self._people)
        response = post(self.service, f"/models/{name}/samples", album(person))
        assert response.status_code == 202, response.text
        self.additions.append((response.json()["id"], name, person))

    def _edit(self, kind=None):
        """Each sample is edited once. Of a request that got no answer, either outcome is right."""
        kind = kind or next(self._kinds)
        untouched = (
            (name, sample)
            for name in MODELS
            for sample in listed(self.service, name)
            if sample["label"] not in ("ann", "bob") and (name, sample["source"]) not in self.edits
        )
        if (found := next(untouched, None)) is None:
            return self._add()
        (name, sample), (method, body) = found, EDITS[kind]
        self.edits[name, sample["source"]] = kind, False
        path = f"/models/{name}/samples/{sample['id']}"
        response = self.service.client.request(method, path, json=body)
        assert response.status_code == 202, response.text
        self.edits[name, sample["source"]] = kind, True
        return None

    def _erase(self):
        self._edit("erase")

    def _rename(self):
        old, new = ("x", "y") if self.service.client.get("/models/x").is_success else ("y", "x")
        change(self.service, "PATCH", old, name=new)


def wait_for_phase(store, phase, rng):
    """Whether the phase was seen."""
    pattern, spread = PHASES[phase]
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if any(store.glob(pattern)):
                time.sleep(rng.uniform(0, spread))
                return True
        time.sleep(0.0005)
    return False


def strike(service, phase, rng):
    """Kill the server in this phase. Returns what went wrong."""
    faults = [] if wait_for_phase(service.store, phase, rng) else [f"{phase} was never seen"]
    server = psutil.Process(service.process.pid)
    server.suspend()  # so that the phase lasts while its children are listed
    children = server.children(recursive=True)
    service.kill()
    with suppress(AssertionError):
        until(lambda: all(map(is_gone, children)), seconds=10)
    return faults + [f"{child} outlived the server" for child in children if not is_gone(child)]


def strays(store):
    with suppress(AssertionError):
        until(lambda: not stray_files(store), seconds=10)
    return [f"stray file {path}" for path in stray_files(store)]


def kill_a_migration(store, rng):
    """Returns the format that the kill left, and what is wrong once the store is served again."""
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(STORES / "format-1/store", store)
    env = os.environ | {"TENSORMACHINES_STORE": str(store), "TENSORMACHINES_PORT": "0"}
    with subprocess.Popen(SERVE, env=env, cwd=ROOT, stderr=subprocess.DEVNULL) as server:
        faults = [] if wait_for_phase(store, "migrating", rng) else ["migrating was never seen"]
        server.kill()
    with closing(sqlite3.connect(store / "store.db")) as database:
        [left] = database.execute("PRAGMA user_version").fetchone()
    expected = json.loads((STORES / "format-1/expected.json").read_text())
    with Service(store) as service:
        if service.wait(expected["queued"])["status"] != "succeeded":
            faults.append("a queued job did not outlive the migration")
        service.client.put("/models/lls/current", json={"version": 1})
        for model, asked in expected["answers"].items():
            answers = service.predict(model, np.array(expected["samples"][asked["samples"]]))
            if [one["label"] for one in answers] != [one["label"] for one in asked["predictions"]]:
                faults.append(f"{model} answers otherwise after the migration")
            path = f"/models/{model}"
            shown = [
                service.client.get(f"{path}/samples/{sample['id']}/picture").is_success
                for sample in listed(service, model, in_use=True)
            ]
            if sum(shown) != service.client.get(path).json()["n_samples"]:
                faults.append(f"{model} lost samples in the migration")
        return left, faults + strays(store)


def audit_samples(service, client):
    faults, on_disk = [], stored_bytes(service.store)
    held = [(name, sample) for name in MODELS for sample in listed(service, name)]
    samples = {(name, sample["source"]): sample for name, sample in held}
    if len(samples) < len(held):
        faults.append("samples have been doubled")
    for _, name, person in client.additions:
        for index, levels in enumerate(portraits(person)):
            source = f"{person}/{index}.png"
            sample = samples.get((name, source))
            state = (sample and (sample["label"], sample["in_use"]), levels.tobytes() in on_disk)
            kind, was_accepted = client.edits.get((name, source), (None, False))
            states = {
                None: ((person, True), True),
                "erase": (None, False),
                "relabel": (("other", True), True),
                "set aside": ((person, False), True),
            }
            if state != states[kind] and (was_accepted or state != states[None]):
                faults.append(f"{source} of {name} is {state} after {kind or 'its addition'}")
    return faults


def audit(service, client):
    """Everything that is wrong, in words, and how many jobs ran more than once."""
    http = service.client
    offsets = range(0, http.get("/jobs").json()["total"], 100)
    rows = [job for at in offsets for job in http.get(f"/jobs?offset={at}").json()["jobs"]]
    jobs = {job["id"]: service.wait(job["id"], seconds=600) for job in rows}
    faults = [f"{job_id}: {job['error']}" for job_id, job in jobs.items() if not job["version"]]
    faults += [f"{job} was accepted, and lost" for job, _, _ in client.additions if job not in jobs]
    names = [model["name"] for model in http.get("/models").json()["models"]]
    if names not in ([*MODELS, "x"], [*MODELS, "y"]):
        faults.append(f"the models are {names}")
    for name in names:
        model = http.get(f"/models/{name}").json()
        made = sorted(job["version"] or 0 for job in jobs.values() if job["model"] == name)
        if made != list(range(1, model["version"] + 1)):
            faults.append(f"{name} has not had exactly one version a job")
        if model["n_samples"] != len(listed(service, name, in_use=True)):
            faults.append(f"{name} was not trained on the samples in use")
        for version in model["versions"]:
            if recognise(service, f"{name}:{version['version']}", "ann") != "ann":
                faults.append(f"{name}:{version['version']} answers wrongly")
    faults += strays(service.store) + audit_samples(service, client)
    return faults, sum(job["tries"] > 1 for job in jobs.values())


def run_kills(store, kills, seed):
    rng, faults, formats = random.Random(seed), [], Counter()
    phases = [list(PHASES)[turn % len(PHASES)] for turn in range(kills)]
    for _ in range(phases.count("migrating")):
        left, found = kill_a_migration(store.with_name("released"), rng)
        formats[left] += 1
        faults += found
    with Service(store, workers=2, keep_versions=1000, max_tries=kills + 1) as service:
        client = Client(service)
        for name in (*MODELS, "x"):
            service.train(name, album("ann", "bob"), algorithm="lls-tstm", rank="full")
        for phase in (phase for phase in phases if phase != "migrating"):
            with ThreadPoolExecutor() as pool:
                sender = pool.submit(client.send, phase)
                faults += strike(service, phase, rng)
                sender.result()
            service.start()
        found, rerun = audit(service, client)
    counts = {"additions": len(client.additions), "edits": len(client.edits), "run_again": rerun}
    return {"kills": Counter(phases), "formats_left": formats, **counts, "faults": faults + found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as folder:
        result = run_kills(Path(folder) / "store", **vars(parser.parse_args()))
    print(json.dumps(result, indent=2))
    sys.exit(bool(result["faults"]))
