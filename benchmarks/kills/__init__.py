"""When the server is killed, and what is checked afterwards."""

import itertools
import json
import os
import random
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import psutil

from benchmarks.datasets import NETWORKS
from benchmarks.kills import audit
from benchmarks.kills.client import Client
from benchmarks.subjects import PHOTO_SUBJECTS, SMALL
from tests.jobs.helpers import is_gone, listed, until
from tests.jobs.make_store import STORES
from tests.service import ROOT, SERVE, Service

# What shows that a phase has begun: a file, or a job of some kind that has started. Then the most
# seconds after which to strike.
PHASES = {
    "upload": ("scratch/*/tmp*/0", 0.002),
    "adding": (("add_samples",), 0.1),
    "storing": ("jobs/*/new-model", 0.006),
    "editing": (("edit_samples", "erase_samples"), 0.1),
    "erasing": ("scratch/*/tmp*/*.samples", 0.004),
    "renaming": ("scratch/*/renaming", 0.002),
    "migrating": ("scratch/*/incoming", 0.05),
}
PHOTO_PHASES = {
    "upload": PHASES["upload"],
    "adding": (("add_samples",), 1.5),
    "storing": PHASES["storing"],
    "editing": (("edit_samples", "erase_samples"), 0.3),
    "erasing": PHASES["erasing"],
    "training": (("train",), 1.5),
    "caching": ("jobs/*/*.samples", 0.004),
}


def wait_for_phase(store, sign, spread, rng):
    """Whether the phase was seen. What an earlier kill left does not count."""
    since, deadline = time.time(), time.monotonic() + 120

    def has_begun():
        if isinstance(sign, str):
            return any(path.stat().st_mtime > since - 0.01 for path in store.glob(sign))
        with closing(sqlite3.connect(f"file:{store}/store.db?mode=ro", uri=True)) as database:
            query = "SELECT kind FROM jobs WHERE status = 'running' AND started > ?"
            return any(kind in sign for (kind,) in database.execute(query, [since]))

    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if has_begun():
                time.sleep(rng.uniform(0, spread))
                return True
        time.sleep(0.0005 if isinstance(sign, str) else 0.003)
    return False


def strike(service, phase, phases, rng):
    """Kill the server in this phase. Returns what went wrong."""
    was_seen = wait_for_phase(service.store, *phases[phase], rng)
    faults = [] if was_seen else [f"{phase} was never seen"]
    server = psutil.Process(service.process.pid)
    server.suspend()  # so that the phase lasts while its children are listed
    children = server.children(recursive=True)
    service.kill()
    with suppress(AssertionError):
        until(lambda: all(map(is_gone, children)), seconds=10)
    return faults + [f"{child} outlived the server" for child in children if not is_gone(child)]


def kill_a_migration(store, rng):
    """Returns the format that the kill left, and what is wrong once the store is served again."""
    shutil.rmtree(store, ignore_errors=True)
    shutil.copytree(STORES / "format-1/store", store)
    env = os.environ | {"TENSORMACHINES_STORE": str(store), "TENSORMACHINES_PORT": "0"}
    with subprocess.Popen(SERVE, env=env, cwd=ROOT, stderr=subprocess.DEVNULL) as server:
        was_seen = wait_for_phase(store, *PHASES["migrating"], rng)
        faults = [] if was_seen else ["migrating was never seen"]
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
        return left, faults + audit.strays(store)


def kill_under_load(store, models, phases, schedule, rng):
    """schedule: the phase of each kill."""
    faults, has_photos = [], phases is PHOTO_PHASES
    others = {f"{name}-twin": models[name] for name in models} if has_photos else {"x": SMALL}
    settings = {"keep_versions": 1000, "max_tries": len(schedule) + 1}
    with Service(
        store, workers=2, networks=NETWORKS if has_photos else None, **settings
    ) as service:
        client = Client(service, models)
        for name, subject in (models | others).items():
            subject.train(service.client, name)
        for phase in schedule:
            with ThreadPoolExecutor() as pool:
                senders = [pool.submit(client.send, phase)]
                senders += [pool.submit(client.predict)] if has_photos else []
                faults += strike(service, phase, phases, rng)
                for sender in senders:
                    sender.result()
            service.start()
        found, jobs = audit.audit_jobs(service, client.jobs)
        faults += found + audit.strays(store)
        names = [model["name"] for model in service.client.get("/models").json()["models"]]
        if "y" in names:
            others["y"] = others.pop("x")
        if names != sorted(models | others):
            faults.append(f"the models are {names}")
        for name, subject in (models | others).items():
            faults += audit.audit_versions(service, name, subject, jobs)
        faults += audit.audit_samples(service, client)
        for name, subject in models.items() if has_photos else ():
            faults += audit.audit_features(service, name, subject)
    faults += [f"predictions got {status}" for status in client.answers if status != 200]
    return {
        "jobs": Counter(job["kind"] for job in jobs),
        "run_again": sum(job["tries"] > 1 for job in jobs),
        "predictions": client.answers.total(),
        "faults": faults,
    }


def _in_rotation(phases, kills):
    return list(itertools.islice(itertools.cycle(phases), kills))


def run_kills(store, kills, seed):
    rng, faults, formats, schedule = random.Random(seed), [], Counter(), _in_rotation(PHASES, kills)
    for _ in range(schedule.count("migrating")):
        left, found = kill_a_migration(store.with_name("released"), rng)
        formats[left] += 1
        faults += found
    served = [phase for phase in schedule if phase != "migrating"]
    result = kill_under_load(store, dict.fromkeys("abc", SMALL), PHASES, served, rng)
    result["faults"] += faults
    return {"kills": Counter(schedule), "formats_left": formats, **result}


def run_photo_kills(store, kills, seed):
    schedule = _in_rotation(PHOTO_PHASES, kills)
    result = kill_under_load(store, PHOTO_SUBJECTS, PHOTO_PHASES, schedule, random.Random(seed))
    return {"kills": Counter(schedule), **result}
