"""What happens to jobs when processes die, limits are met and disks fill."""

import io
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from benchmarks.kills import run_kills
from tests.jobs.helpers import (
    album,
    frozen_workers,
    is_gone,
    post,
    recognise,
    show,
    stray_files,
    submit,
    submit_endless,
    training_processes,
    until,
    until_training,
    workers,
)
from tests.service import SERVE, npz_bytes

PAIR = album("ann", "bob")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")


def test_seeded_kills_lose_nothing(tmp_path):
    result = run_kills(tmp_path / "store", kills=7, seed=0)
    assert result["jobs"]["add_samples"] > 0
    assert result["faults"] == []


def test_a_job_is_tried_again_after_a_kill_until_the_cap(start_service):
    service = start_service(max_tries=2)
    job_id = submit_endless(service, "endless")
    behind = submit(service, "behind", PAIR)
    for tries in (1, 2):
        until(lambda: show(service, job_id)["tries"] == tries)  # noqa: B023
        until_training(service, job_id)
        [worker] = workers(service)
        service.kill()
        until(lambda: is_gone(worker))  # noqa: B023
        service.start()
    job = service.wait(job_id)
    assert (job["status"], "max_tries" in job["error"]) == ("failed", True)
    assert service.wait(behind)["version"] == 1
    until(lambda: stray_files(service.store) == [])


def test_workers_run_only_while_jobs_need_them(start_service):
    service = start_service(workers=3, worker_idle_timeout=3)
    for name in "ab":
        service.train(name, PAIR)
        [worker] = training_processes(service.process.pid)
    until(lambda: is_gone(worker))
    assert training_processes(service.process.pid) == []
    assert service.client.get("/health").json()["workers"]["ready"] == 3

    for job_id in [submit_endless(service, name) for name in "cd"]:
        until_training(service, job_id)
    assert len(training_processes(service.process.pid)) >= 2


def test_sigterm_answers_waiters_and_keeps_the_job(start_service):
    service = start_service(max_tries=1)
    with frozen_workers(service) as [worker], ThreadPoolExecutor() as pool:
        waiter = pool.submit(post, service, "/train?wait=true", PAIR, name="kept")
        until(lambda: service.client.get("/jobs?status=running").json()["total"])
        service.process.terminate()
        response = waiter.result()
        assert service.process.wait(60) == 0
        assert is_gone(worker)
    assert response.status_code == 202
    assert "Traceback" not in service.log
    job = service.start().wait(response.json()["id"])
    assert (job["status"], job["version"], job["tries"]) == ("succeeded", 1, 1)


def test_a_killed_worker_fails_only_its_own_job_and_is_replaced(start_service):
    service = start_service(workers=2)
    for idle in workers(service):
        idle.kill()
    assert service.train("after-idle", PAIR)["status"] == "succeeded"

    ids = [submit_endless(service, name) for name in "ab"]
    for job_id in ids:
        until_training(service, job_id)
    workers(service)[0].kill()
    [failed] = until(lambda: service.client.get("/jobs?status=failed").json()["jobs"])
    assert "SIGKILL" in failed["error"]
    assert service.train("after-busy", PAIR)["status"] == "succeeded"
    assert sorted(show(service, job_id)["status"] for job_id in ids) == ["failed", "running"]


def test_a_crash_while_reading_is_put_down_to_the_file(start_service):
    service = start_service()
    with ThreadPoolExecutor() as pool:
        with frozen_workers(service) as [worker]:
            waiter = pool.submit(post, service, "/train?wait=true", [("odd.mat", b"MATLAB")])
            [upload] = until(lambda: list(service.store.glob("jobs/*/0")))
            upload.unlink()
            os.mkfifo(upload)  # reading it never ends
        until(lambda: '"stage":"reading' in service.client.get("/jobs").text)
        worker.send_signal(signal.SIGSEGV)
        response = waiter.result()
    assert (response.status_code, "odd.mat crashed" in response.json()["detail"]) == (422, True)


def test_cancelling_stops_a_running_job_and_a_queued_one_never_runs(start_service):
    service = start_service()
    running, queued = submit_endless(service, "endless"), submit(service, "never", PAIR)
    until_training(service, running)
    [worker] = workers(service)
    assert worker.nice() > os.nice(0) or worker.nice() == 19
    for job_id in (queued, running, running):
        assert service.client.delete(f"/jobs/{job_id}").json()["status"] == "cancelled"
    until(lambda: is_gone(worker))
    service.train("next", PAIR)
    assert show(service, queued)["tries"] == 0
    assert [one["name"] for one in service.client.get("/models").json()["models"]] == ["next"]
    assert stray_files(service.store) == []


def test_a_job_that_runs_out_of_time_fails_and_its_worker_is_replaced(start_service):
    service = start_service(job_timeout=0.5)
    [worker] = workers(service)
    job = service.wait(submit_endless(service, "endless"))
    assert (job["status"], "job_timeout" in job["error"]) == ("failed", True)
    assert is_gone(worker)
    assert workers(service) != [worker]
    with frozen_workers(service):
        waited = post(service, "/train?wait=true", PAIR)
    assert (waited.status_code, "job_timeout" in waited.json()["detail"]) == (500, True)


@linux_only
def test_running_out_of_memory_or_disk_leaves_the_served_version(start_service):
    service = start_service()
    service.train("faces", PAIR)

    [worker] = workers(service)
    worker.rlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    full = post(service, "/train?wait=true", album("eve", "zed"), name="faces")
    assert (full.status_code, "disk is full" in full.json()["detail"]) == (507, True)
    assert show(service, full.json()["job"])["status"] == "failed"

    worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + 2**22, resource.RLIM_INFINITY))
    large = npz_bytes(X=np.ones((4000, 64, 64), np.float32), y=np.arange(4000) % 2)
    job = service.wait(submit(service, "faces", [("large.npz", large)]))
    assert (job["status"], "memory" in job["error"]) == ("failed", True)

    assert recognise(service, "faces", "bob") == "bob"
    until(lambda: stray_files(service.store) == [])


def test_deleting_works_on_a_disk_without_a_free_byte(start_service, tmp_path):
    mount = f"mount -t tmpfs -o size=8m none {tmp_path}"
    private = ("unshare", "--map-root-user", "--mount", "sh", "-c")
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("needs a mount namespace, for a small disk of its own")
    service = start_service(
        command=(*private, f'{mount} && exec "$0" "$@"', *SERVE), min_free_space=0
    )
    for name in ("gone", "gone", "kept"):
        service.train(name, PAIR)
    disk = Path(f"/proc/{service.process.pid}/root{tmp_path}")
    for reference in ("gone:1", "gone"):
        with pytest.raises(OSError, match="No space"):
            (disk / reference).write_bytes(bytes(2**23))
        assert service.client.delete(f"/models/{reference}").status_code == 200
        assert service.client.get(f"/models/{reference}").status_code == 404
    assert not (disk / "store/models/gone").exists()
    assert recognise(service, "kept", "bob") == "bob"


def test_a_job_that_cannot_fit_is_refused_with_the_reason(start_service):
    service = start_service(memory_budget="8MiB")
    large = npz_bytes(X=np.ones((2000, 24, 24), np.uint8), y=np.arange(2000) % 10)
    response = post(service, "/train?wait=true", [("large.npz", large)])
    assert response.status_code == 413
    assert "memory_budget" in response.json()["detail"]


def test_an_upload_too_large_to_read_is_refused(start_service):
    service = start_service(memory_budget="8MiB")
    large = io.BytesIO()
    np.savez_compressed(large, X=np.ones((20_000, 24, 24), np.uint8), y=np.arange(20_000) % 10)
    response = post(service, "/train?wait=true", [("large.npz", large.getvalue())])
    assert response.status_code == 413
    assert "memory allowed for reading" in response.json()["detail"]


def test_a_full_queue_refuses_until_there_is_room(start_service):
    service = start_service(max_queue=1)
    with frozen_workers(service):
        service.wait(submit(service, "a", PAIR), until=["running"])
        queued = submit(service, "b", PAIR)
        refused = post(service, "/train", PAIR)
    assert (refused.status_code, "retry-after" in refused.headers) == (503, True)
    service.wait(queued)
    service.train("c", PAIR)


def test_uploads_are_refused_below_the_reserve_but_erasing_is_not(start_service):
    first = start_service()
    first.train("faces", album("ann", "bob", "eve"))
    service = start_service(min_free_space="1000PB")
    refused = post(service, "/train", PAIR)
    assert (refused.status_code, "min_free_space" in refused.json()["detail"]) == (507, True)
    assert service.client.delete("/models/faces/classes/eve?wait=true").json()["version"] == 2
