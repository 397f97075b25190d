"""Memory, decoder processes, health and metrics."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import h5py
import httpx
import numpy as np
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.requests import ClientDisconnect, Request

from tensormachines.app.http.auth import Guard
from tensormachines.app.http.incoming import while_connected
from tensormachines.app.main import create_app
from tensormachines.app.processes import child
from tensormachines.app.processes.decoders import Decoders
from tensormachines.app.resources import MemoryBudget, cpu_quota
from tensormachines.app.serving.cache import ModelCache
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store
from tensormachines.core.errors import DataError, TooLargeError
from tests.jobs.helpers import is_gone, until
from tests.readers.making import hdf5
from tests.service import npy_bytes, npz_bytes
from tests.serving.planted import detail, encoded, form, noise, stripes

PICTURES, LABELS = stripes(1, seed=1)


@pytest.mark.parametrize("encode", [npy_bytes, lambda samples: npz_bytes(X=samples)])
def test_past_the_memory_budget_a_large_request_is_asked_to_retry(service, striped, encode):
    """In this process, where the test can play the part of a job that holds the memory."""
    app, url = create_app(Settings(store=service.store)), f"/predict?model={striped}"
    budget = MemoryBudget(40 * 2**20)
    app.state.guard = Guard(app.state.settings, "key")
    app.state.runner = SimpleNamespace(budget=budget)
    app.state.decoders = Decoders(1, 120, budget, lambda: 0)
    large = encode(np.tile(PICTURES, (2000, 1, 1)))

    async def run():
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        client.headers["Authorization"] = "Bearer key"
        with budget.reserve(budget.total - 2**21):
            refused = await client.post(url, content=large)
            assert "memory" in detail(refused, 503)
            assert int(refused.headers["retry-after"]) > 0
            assert (await client.post(url, content=npy_bytes(PICTURES))).status_code == 200
        assert (await client.post(url, content=large)).status_code == 200
        assert budget.used == 0
        budget.total, budget.job_limit = 2**21, 2**20
        assert "memory" in detail(await client.post(url, content=large), 413)

    app.state.store.join()
    try:
        asyncio.run(run())
    finally:
        app.state.store.leave()
        app.state.decoders.stop()


def test_a_full_disk_shows_in_health_and_refuses_uploads_but_not_predictions(
    start_service, service, striped
):
    client = start_service(service.store, min_free_space=2**60).client
    health = client.get("/health")
    assert (health.status_code, health.json()["store"]) == (503, "failing")
    assert client.get("/v2/health/ready").status_code == 200
    assert "min_free_space" in detail(client.post("/train", files=form([("a", b"x")])), 507)
    assert client.post(f"/predict?model={striped}", content=npy_bytes(PICTURES)).status_code == 200


def test_the_cache_loads_a_model_once_and_stays_within_its_limit(service, striped, across):
    async def loaded_again(limit):
        cache = ModelCache(Store(service.store), limit)
        first, twin = await asyncio.gather(cache.get(striped), cache.get(f"{striped}:1"))
        assert first is twin
        await cache.get(across)
        return await cache.get(striped) is not first

    assert not asyncio.run(loaded_again(2**30))
    assert asyncio.run(loaded_again(1))


def test_replaced_and_deleted_versions_leave_memory(service):
    async def bytes_after_sweeps(cache):
        await cache.sweep()
        await cache.sweep()
        return cache.nbytes

    async def run():
        cache = ModelCache(Store(service.store), 2**30)
        for _ in range(3):
            service.train("swept", *stripes(4, seed=0))
            await cache.get("swept")
        three = cache.nbytes
        assert await bytes_after_sweeps(cache) == three / 3
        service.client.delete("/models/swept").raise_for_status()
        assert await bytes_after_sweeps(cache) == 0

    asyncio.run(run())


def test_a_decoder_that_dies_or_hangs_fails_only_its_own_request():
    async def run():
        budget = MemoryBudget(2**30)
        decoders, impatient = (Decoders(1, timeout, budget, lambda: 0) for timeout in (120, 0.1))
        try:
            with pytest.raises(DataError, match=r"crashed.*odd\.heic"):
                await decoders.run("odd.heic", partial(os._exit, 1))
            assert await decoders.run("good.png", os.getpid) != os.getpid()
            with pytest.raises(TooLargeError, match=r"slow\.tif.*decode_timeout"):
                await impatient.run("slow.tif", partial(time.sleep, 600))
        finally:
            decoders.stop()
            impatient.stop()

    asyncio.run(run())


def test_what_a_decoder_keeps_counts_in_the_budget_until_other_work_needs_it():
    async def run():
        budget, jobs = MemoryBudget(1000), []
        decoders = Decoders(2, 120, budget, lambda: len(jobs))
        try:
            first = await decoders.run("", os.getpid)
            assert await decoders.run("", child.threads) == cpu_quota()
            jobs += range(cpu_quota())
            assert await decoders.run("", child.threads) == 1
            await decoders.run("", partial(child.keep, 600))
            with budget.reserve(400):
                assert (budget.kept, await decoders.run("", os.getpid)) == (600, first)
            with budget.reserve(401):
                assert (budget.kept, psutil.pid_exists(first)) == (0, False)
        finally:
            decoders.stop()

    asyncio.run(run())


def test_reading_may_take_time_in_proportion_to_what_it_reads():
    program = """if True:
        from tensormachines.app.readers import Upload, deadline
        import time
        def spin(seconds):
            end = time.process_time() + seconds
            while time.process_time() < end:
                pass
        deadline._BASE_SECONDS = 0.1
        deadline.enforce()
        with deadline.reading([Upload("a", bytes(1_000_000))]):
            spin(0.2)
        with deadline.reading([Upload("a", b"")]):
            deadline.extend(2_000_000)
            spin(0.2)
        with deadline.reading([Upload("a", b"")]), deadline.paused():
            spin(0.2)
        spin(0.2)
        print("still here", flush=True)
        with deadline.reading([Upload("a", b"")]):
            spin(2)
    """
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("still here\n", -signal.SIGPROF)


def endless_hdf5():
    """The library never finishes reading labels whose heap of strings is zeroed."""
    content = bytearray(hdf5({"X": PICTURES, "y": np.array(LABELS, h5py.string_dtype())}))
    start = content.index(b"GCOL") + 16
    content[start : start + 4080] = bytes(4080)
    return bytes(content)


def test_a_file_that_spins_its_library_is_refused(service, striped):
    files = form([("heap.h5", endless_hdf5())])
    with ThreadPoolExecutor() as pool:
        urls = f"/evaluate?model={striped}", "/train?wait=true"
        for answer in pool.map(lambda url: service.client.post(url, files=files), urls):
            assert "heap.h5 took far longer" in detail(answer, 422)


def test_reading_stops_when_the_client_has_left(service, striped):
    def decoders():
        children = psutil.Process(service.process.pid).children()
        return [one for one in children if "app.readers" in " ".join(one.cmdline())]

    service.client.post(f"/predict?model={striped}", content=npz_bytes(X=PICTURES))
    spent = {decoder: sum(decoder.cpu_times()[:2]) for decoder in decoders()}
    body = endless_hdf5() + bytes(3_000_000)
    with socket.create_connection(("127.0.0.1", httpx.URL(service.url).port)) as connection:
        head = f"POST /evaluate?model={striped} HTTP/1.1\r\nHost: localhost\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        (busy,) = until(lambda: [d for d in spent if sum(d.cpu_times()[:2]) > spent[d] + 0.5])
    used = 0
    with suppress(psutil.NoSuchProcess):
        while not is_gone(busy):
            used = sum(busy.cpu_times()[:2]) - spent[busy]
            time.sleep(0.02)
    assert used < 4  # The deadline alone would allow 11 s.


def test_risky_files_are_read_while_the_worker_trains_and_no_decoder_outlives_the_server(
    start_service,
):
    service = start_service()
    service.train("small", *stripes(4, seed=0))
    server = psutil.Process(service.process.pid)
    workers = server.children(recursive=True)
    for worker in workers:
        worker.suspend()  # Its job cannot end, however fast the machine is.
    try:
        job = service.client.post("/train", json={"samples": PICTURES.tolist()}).json()
        files = form([("a.tif", encoded(PICTURES[0], "TIFF"))])
        answers = service.client.post("/predict?model=small", files=files).json()["predictions"]
        assert answers[0]["label"] == LABELS[0]
        assert service.client.get(f"/jobs/{job['id']}").json()["status"] in ("queued", "running")
    finally:
        for worker in workers:
            worker.resume()
    decoders = set(server.children(recursive=True)) - set(workers)
    assert decoders
    service.kill()
    deadline = time.monotonic() + 60
    while not all(map(is_gone, decoders)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_damaged_model_is_reported_and_affects_no_other(service, striped):
    service.train("cut-short", *stripes(4, seed=0))
    (path,) = service.store.glob("models/cut-short/*.joblib")
    path.write_bytes(path.read_bytes()[:200])
    response = service.client.post("/predict?model=cut-short", content=npy_bytes(PICTURES))
    assert "damaged" in detail(response, 409)
    assert service.predict(striped, PICTURES)[0]["label"] == LABELS[0]
    service.client.delete("/models/cut-short").raise_for_status()


def scrape(service):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    return {
        (sample.name.removeprefix("tensormachines_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_requests_jobs_and_anomalies(service):
    pictures, labels = stripes(12, seed=0)
    service.train("counted", pictures, labels)
    before = scrape(service)
    answers = service.predict("counted", np.concatenate([pictures[:6], noise(2)]))
    flagged = sum(answer["is_anomaly"] for answer in answers)
    service.client.get("/jobs/private-name")
    after = scrape(service)
    for key in (
        ("requests_total", "POST", "/predict", "200"),
        ("request_seconds_count", "POST", "/predict"),
        ("requests_total", "GET", "/jobs/{id}", "404"),
    ):
        assert after[key] - before.get(key, 0) == 1
    assert after["predictions_total", "counted"] == 8
    assert after["anomaly_share", "counted"] == flagged / 8 > 0
    assert after["job_seconds_sum", "train", "succeeded"] > 0
    assert ("queue_jobs", "queued") in after
    service.client.delete("/models/counted").raise_for_status()
    assert ("anomaly_share", "counted") not in scrape(service)


def test_health_counts_the_workers(service, striped):
    health = service.client.get("/health").json()
    assert (health["status"], health["problems"]) == ("ok", [])
    assert health["workers"]["ready"] == health["workers"]["configured"] == 1


def test_the_serving_process_imports_no_training_library():
    code = "import sys, tensormachines.app.server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "sklearn", "skimage", "h5py", "pillow_heif", "dask"} & set(modules)


def test_a_wait_ends_when_its_client_leaves():
    async def run():
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request"})
        request = Request({"type": "http"}, messages.get)
        assert await while_connected(request, asyncio.sleep(0.01, "done")) == "done"
        waiting = asyncio.create_task(asyncio.Event().wait())
        messages.put_nowait({"type": "http.disconnect"})
        with pytest.raises(ClientDisconnect):
            await while_connected(request, waiting)
        assert waiting.cancelled()

    asyncio.run(run())
