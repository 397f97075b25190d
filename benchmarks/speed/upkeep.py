"""Adding a person to a large model and removing one, over HTTP. The pictures are made up."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
from PIL import Image

from benchmarks.speed.measure import Figure, Row, cpu_seconds, peak_memory, wait_until_idle
from tests.jobs.helpers import add, change, png, zipped
from tests.service import Service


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
