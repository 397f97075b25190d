"""What is wrong with a store after its server has been killed, in words."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image

from benchmarks.subjects import FOUNDERS
from tensormachines.app.errors import DamagedError
from tensormachines.app.store.blobs import decode_arrays, read_blob
from tensormachines.app.store.packs import Pack
from tensormachines.core.preprocessing.images import WORKING_SIDE, shrink
from tests.jobs.helpers import listed, post, stored_bytes, stray_files, until


def strays(store):
    with suppress(AssertionError):
        until(lambda: not stray_files(store), seconds=10)
    return [f"stray file {path}" for path in stray_files(store)]


def audit_jobs(service, accepted):
    """Also every job, once it has ended."""
    http = service.client
    offsets = range(0, http.get("/jobs").json()["total"], 100)
    rows = [job for at in offsets for job in http.get(f"/jobs?offset={at}").json()["jobs"]]
    jobs = {job["id"]: service.wait(job["id"], seconds=600) for job in rows}
    faults = [f"{job_id}: {job['error']}" for job_id, job in jobs.items() if not job["version"]]
    faults += [f"{job} was accepted, and lost" for job in accepted if job not in jobs]
    return faults, list(jobs.values())


def audit_versions(service, name, subject, jobs):
    model = service.client.get(f"/models/{name}").json()
    made = sorted(job["version"] or 0 for job in jobs if job["model"] == name)
    if made != list(range(1, model["version"] + 1)):
        yield f"{name} has not had exactly one version a job"
    if model["n_samples"] != len(listed(service, name, in_use=True)):
        yield f"{name} was not trained on the samples in use"
    for version in (f"{name}:{one['version']}" for one in model["versions"]):
        response = post(service, f"/predict?model={version}", subject.album(FOUNDERS[0])[:1])
        answer = response.raise_for_status().json()["predictions"][0]
        if answer["is_anomaly"] if subject.one_class else answer["label"] != FOUNDERS[0]:
            yield f"{version} answers wrongly"


def audit_samples(service, client):
    on_disk = stored_bytes(service.store)
    held = [(name, sample) for name in client.models for sample in listed(service, name)]
    samples = {(name, sample["source"]): sample for name, sample in held}
    if len(samples) < len(held):
        yield "samples have been doubled"
    for name, person in client.additions:
        label = client.models[name].fields.get("labels", person)
        states = {
            None: ((label, True), True),
            "erase": (None, False),
            "relabel": (("other", True), True),
            "set aside": ((label, False), True),
        }
        for index, levels in enumerate(client.models[name].pictures(person)):
            source = f"{person}/{index}.png"
            sample = samples.get((name, source))
            is_on_disk = shrink(levels, WORKING_SIDE).tobytes() in on_disk
            state = (sample and (sample["label"], sample["in_use"]), is_on_disk)
            kind, was_accepted = client.edits.get((name, source), (None, False))
            if state != states[kind] and (was_accepted or state != states[None]):
                yield f"{source} of {name} is {state} after {kind or 'its addition'}"
            if sample and not np.array_equal(_picture(service, name, sample), levels):
                yield f"{source} of {name} has another picture"


def _picture(service, name, sample):
    response = service.client.get(f"/models/{name}/samples/{sample['id']}/picture")
    return np.asarray(Image.open(io.BytesIO(response.raise_for_status().content)))


def _cached_features(service, name):
    """By sample, then by extractor. Reading them checks their sums."""
    found = {}
    for pack in map(Pack.read, service.store.glob(f"models/{name}/*.[sf]*")):
        for key, blobs in pack.extracted.items():
            for sample, blob in blobs.items():
                found.setdefault(sample, {})[key] = decode_arrays(read_blob(blob))
    return found


def audit_features(service, name, subject):
    """Against those of a model that is trained on the same photos now, with no kill."""
    samples = {sample["id"]: sample["source"] for sample in listed(service, name)}
    people = {source.partition("/")[0] for source in samples.values()}
    subject.train(service.client, clean := f"{name}-clean", sorted(people))
    try:
        cached, fresh = _cached_features(service, name), _cached_features(service, clean)
    except DamagedError as error:
        yield str(error)
        return
    expected = {sample["source"]: fresh[sample["id"]] for sample in listed(service, clean)}
    for sample in cached.keys() - samples.keys():
        yield f"{name} has features of the erased sample {sample}"
    for sample, source in samples.items():
        for key, arrays in expected[source].items():
            if key not in cached.get(sample, {}):
                yield f"{source} of {name} has lost its {key}"
            elif not all(map(np.array_equal, cached[sample][key], arrays)):
                yield f"{source} of {name} has a wrong {key}"
