"""Exporting, importing and loading a model, at the usual size and at ten times that.

python -m benchmarks.exports

CPU time and the rise in peak memory are those of the service and its workers together.
"""

import io
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

import tensormachines
from tests.service import Service


def photos(count):
    """JPEG files of 1,024 by 768 pixels with a camera's noise, in five classes."""
    random = np.random.default_rng(0)
    scenes = random.uniform(40, 215, (5, 6, 8, 3))
    noise = random.integers(0, 8, (768, 1024, 3), dtype=np.uint8)
    for at in range(count):
        coarse = (scenes[at % 5] + random.normal(0, 12, (6, 8, 3))).clip(0, 245).astype(np.uint8)
        levels = np.asarray(Image.fromarray(coarse).resize((1024, 768), Image.Resampling.BILINEAR))
        Image.fromarray(levels + noise).save(file := io.BytesIO(), "JPEG", quality=90)
        yield f"class{at % 5}/{at}.jpg", file.getvalue()


def train_on_photos(service, count):
    service.train("model", list(photos(count)), features="gradients", crop="none")


def train_on_rows(service, count):
    rows = np.random.default_rng(0).normal(size=(count, 20))
    service.train("model", rows, rows[:, :3].argmax(axis=1), algorithm="lls-tstm", rank="full")


def _usage(service):
    """CPU seconds and resident bytes."""
    server, seconds, resident = psutil.Process(service.process.pid), 0.0, 0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:2])
            resident += process.memory_info().rss
    return seconds, resident


@contextmanager
def measured(service, what):
    (cpu, resident), started = _usage(service), time.perf_counter()
    peaks, done = [resident], threading.Event()

    def watch():
        while not done.wait(0.02):
            peaks.append(_usage(service)[1])

    (watcher := threading.Thread(target=watch)).start()
    yield
    seconds = time.perf_counter() - started
    done.set()
    watcher.join()
    cpu, rise = _usage(service)[0] - cpu, (max(peaks) - resident) / 2**20
    print(f"  {what:<24}{seconds:7.2f} s {cpu:7.2f} s of CPU {rise:6.0f} MiB", flush=True)


def move(folder, train, count):
    with Service(folder / "store") as service:
        train(service, count)
    with Service(folder / "store") as home, Service(folder / "other") as away:
        for service in (home, away):  # so that what is paid once is not counted
            service.train("warm", np.arange(8.0).reshape(4, 2), [0, 0, 1, 1])
        warm = home.client.get("/models/warm/export?samples=true").content
        away.client.post("/models/warm/import?wait=true", content=warm).raise_for_status()
        for kind, samples in (("model", False), ("with samples", True)):
            path = folder / "export.zip"
            with (
                measured(home, f"export, {kind}"),
                path.open("wb") as file,
                home.client.stream("GET", f"/models/model/export?samples={samples}") as response,
            ):
                file.writelines(response.raise_for_status().iter_bytes())
            with measured(away, f"import, {kind}"), path.open("rb") as file:
                away.client.post("/models/model/import?wait=true", content=file).raise_for_status()
            tensormachines.load(path)
            started = time.process_time()
            tensormachines.load(path)
            seconds, size = time.process_time() - started, path.stat().st_size / 2**20
            print(f"  load: {seconds:.3f} s of CPU; the zip has {size:.1f} MiB")


if __name__ == "__main__":
    for what, train, usual in (("photos", train_on_photos, 40), ("rows", train_on_rows, 10_000)):
        for count in (usual, 10 * usual):
            print(f"{count:,} {what}")
            with tempfile.TemporaryDirectory() as folder:
                move(Path(folder), train, count)
