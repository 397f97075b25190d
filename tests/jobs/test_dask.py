"""A real scheduler and two worker processes on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

from tests.jobs.helpers import (
    add,
    album,
    is_gone,
    post,
    recognise,
    show,
    submit,
    submit_endless,
    training_processes,
    until,
    until_training,
)

distributed = pytest.importorskip("distributed")


@pytest.fixture
def start_dask(tmp_path):
    with ExitStack() as stack:

        def start(name, *arguments):
            (tmp_path / name).mkdir()
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            env = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path / name)}
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path / name, env=env))
            stack.callback(process.kill)
            return process

        yield start


def busy_process(nodes):
    """The node that is training, and its training process."""
    for node in nodes:
        for process in training_processes(node.pid):
            if process.status() == psutil.STATUS_RUNNING:
                return node, process
    return None


def test_jobs_run_on_a_cluster(start_dask, start_service, tmp_path):
    contact = tmp_path / "scheduler.json"
    start_dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", contact)
    until(lambda: contact.exists() and contact.read_text().endswith("}"))
    address = json.loads(contact.read_text())["address"]
    service = start_service(dask_scheduler=address)

    # Without workers the service says so, and jobs wait.
    early = submit(service, "faces", album("ann", "bob"))
    until(lambda: "no workers" in service.client.get("/health").text)
    options = ("--nthreads", "1", "--no-nanny", "--memory-limit", "4GiB")
    nodes = [start_dask(name, "worker", address, *options) for name in ("one", "two")]
    assert service.wait(early)["status"] == "succeeded"
    assert training_processes(service.process.pid) == []
    assert add(service, "faces", album("eve"))["report"]["classes"] == ["ann", "bob", "eve"]
    assert service.client.delete("/models/faces/classes/ann?wait=true").json()["version"] == 3
    assert recognise(service, "faces", "eve") == "eve"
    export = service.client.get("/models/faces/export?samples=true").content
    assert service.client.post("/models/moved/import?wait=true", content=export).status_code == 200
    assert add(service, "moved", album("kim"))["report"]["classes"] == ["bob", "eve", "kim"]
    refused = post(service, "/train?wait=true", [("notes.bin", b"\0\1\2")])
    assert (refused.status_code, "notes.bin" in refused.json()["detail"]) == (422, True)

    # A job reports progress, and moves to the other worker when its own is killed.
    job_id = submit_endless(service, "endless")
    until_training(service, job_id)
    node, process = until(lambda: busy_process(nodes))
    node.kill()
    nodes.remove(node)
    until(lambda: is_gone(process))
    until(lambda: show(service, job_id)["tries"] > 1)
    until_training(service, job_id)

    # It moves again when that worker is retired.
    _, process = until(lambda: busy_process(nodes))
    tries = show(service, job_id)["tries"]
    with distributed.Client(address, set_as_default=False) as client:
        until(lambda: len(client.nthreads()) == 1)
        retiring = list(client.nthreads())
        nodes = [start_dask("three", "worker", address, *options)]
        client.wait_for_workers(2)
        client.retire_workers(retiring)
    until(lambda: is_gone(process))
    until(lambda: show(service, job_id)["tries"] > tries)
    until_training(service, job_id)

    _, process = until(lambda: busy_process(nodes))
    service.client.delete(f"/jobs/{job_id}")
    until(lambda: is_gone(process))

    # This upload is larger than one message to the cluster.
    wide = np.random.default_rng(0).normal(size=(8, 800, 700))
    job = service.train("wide", wide, [0, 1] * 4, algorithm="lls-tstm", shape="20x20")
    assert job["report"]["sample_shape"] == [800, 700]
    assert not list(tmp_path.glob("*/dask-scratch-space/**/*.samples"))
