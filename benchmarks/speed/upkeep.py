"""Changing, showing and copying what a store holds, over HTTP. The pictures are made up."""

import io
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed.measure import Figure, Row, cpu_seconds, peak_memory, wait_until_idle
from benchmarks.speed.training import shifted_digits
from tests.jobs.helpers import add, change, png, post, zipped
from tests.service import Service

PHOTOS, PHOTO_SIZE = 1000, (4000, 3000)


@contextmanager
def serving():
    with tempfile.TemporaryDirectory() as folder, Service(f"{folder}/store", workers=1) as service:
        wait_until_idle(service.process.pid)
        yield service


def files_of(store):
    return {path: path.stat().st_size for path in store.glob("models/*/*")}


def timed(service, work, *actions, target=None):
    """The median over the actions, with the CPU that it took and the files that it wrote."""
    pid, runs = service.process.pid, []
    with peak_memory(pid) as peak:
        for action in actions:
            files, cpu, started = files_of(service.store), cpu_seconds(pid), time.perf_counter()
            action()
            seconds, cpu = time.perf_counter() - started, cpu_seconds(pid) - cpu
            new = [size for path, size in files_of(service.store).items() if path not in files]
            runs.append((seconds, cpu, sum(new)))
    seconds, cpu, written = map(statistics.median, zip(*runs, strict=True))
    work += f" ({cpu:.2f} s of CPU" + (f", {written / 1e6:,.1f} MB written)" if written else ")")
    return Row(work, Figure(seconds, memory=peak.bytes), target=target)


def person(number, count=5, size=(92, 112)):
    rng = np.random.default_rng(number)
    coarse = rng.integers(40, 215, (14, 12)) + rng.integers(-35, 36, (count, 14, 12))
    pictures = (Image.fromarray(one.astype(np.uint8)).resize(size, Image.BICUBIC) for one in coarse)
    return [(f"p{number}/{at}.png", png(np.asarray(one))) for at, one in enumerate(pictures)]


def people():
    with serving() as service:
        everyone = zipped([file for number in range(400) for file in person(number)])
        yield timed(service, "Train on 400 people of 5", lambda: service.train("m", everyone))
        additions = [partial(add, service, "m", person(400 + at)) for at in range(5)]
        yield timed(service, "Add a person to 400", *additions, target=0.5)
        removals = [lambda at=at: change(service, "DELETE", f"m/classes/p{at}") for at in range(3)]
        yield timed(service, "Remove a person of 400", *removals)


def _showing(service, count):
    def get(path):
        return lambda: service.client.get(f"/models/m/samples{path}").raise_for_status()

    yield timed(service, f"List 100 of {count:,}", *[get(f"?offset={count // 2}")] * 5)
    pictures = [get(f"/{count // at}/picture?max_side=128") for at in range(1, 6)]
    yield timed(service, f"A thumbnail of one of {count:,}", *pictures)
    erase = f"m/samples/{count // 2}"
    yield timed(service, f"Erase one of {count:,}", lambda: change(service, "DELETE", erase))
    backup = ("backup", service.store.with_name("all.tar"), "--store", service.store)
    program = (sys.executable, "-m", "tensormachines.app.cli", *backup)
    started = time.perf_counter()
    subprocess.run(program, check=True, capture_output=True)
    yield Row(f"Back up {count:,}", Figure(time.perf_counter() - started))


def digits():
    with serving() as service:
        samples, labels = shifted_digits("train", 60_000)
        yield timed(service, "Train on 60,000 digits", lambda: service.train("m", samples, labels))
        yield from _showing(service, 60_000)


def _write_photos(path):
    """Twenty 12-megapixel JPEG files, fifty times each with other quantisation tables."""
    with zipfile.ZipFile(path, "w") as archive:
        for scene in range(20):
            rng = np.random.default_rng(scene)
            coarse = np.random.default_rng(scene % 2).integers(40, 215, (9, 12, 3))
            coarse = (coarse + rng.integers(-30, 31, coarse.shape)).astype(np.uint8)
            smooth = np.asarray(Image.fromarray(coarse).resize((1000, 750), Image.BICUBIC))
            grainy = (smooth + rng.normal(0, 4, smooth.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(grainy).resize(PHOTO_SIZE).save(
                file := io.BytesIO(), "JPEG", quality=90
            )
            content = bytearray(file.getvalue())
            first_step = content.index(b"\xff\xdb") + 6
            for copy in range(PHOTOS // 20):
                content[first_step : first_step + 2] = 1 + copy % 8, 1 + copy // 8
                archive.writestr(f"c{scene % 2}/{scene}-{copy}.jpg", content)


def photos():
    with serving() as service:
        _write_photos(upload := Path(service.store).with_name("photos.zip"))

        def train():
            with upload.open("rb") as file:
                fields = {"name": "m", "features": "gradients", "crop": "none"}
                post(
                    service, "/train?wait=true", [("photos.zip", file)], **fields
                ).raise_for_status()

        yield timed(service, f"Train on {PHOTOS:,} photos of 12 megapixels, by gradients", train)
        yield from _showing(service, PHOTOS)
