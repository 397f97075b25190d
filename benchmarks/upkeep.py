"""Listing, changing, moving and migrating a model's samples, at a usual size and ten times that.

python -m benchmarks.upkeep [digits] [photos]

A cell is the time, and the peak memory of the service, its worker and the command together.
The digits are shifted copies of USPS, and the photos are made up. The store to migrate is written
by release 0.1, which is taken from this repository's history.
"""

import argparse
import io
import itertools
import statistics
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.speed.__main__ import amount, show
from benchmarks.speed.training import shifted_digits
from tests.jobs.helpers import change, post
from tests.service import ROOT, Service

RELEASE = "ef7d111"
CLASSES, PAGE = 10, 1000
MOST_RUNS, SECONDS_FOR_RUNS = 3, 3


def write_digits(path, first, count):
    samples, labels = shifted_digits("train", first + count)
    with path.open("wb") as file:
        np.savez(file, X=samples[first:], y=labels[first:])


def write_photos(path, first, count):
    """JPEG files of 1,024 by 768 pixels with a camera's noise, in a folder for each class."""
    scenes = np.random.default_rng(0).uniform(40, 215, (CLASSES, 6, 8, 3))
    noise = np.random.default_rng(0).integers(0, 8, (768, 1024, 3), dtype=np.uint8)
    with zipfile.ZipFile(path, "w") as archive:
        for at in range(first, first + count):
            coarse = np.random.default_rng(at).normal(scenes[at % CLASSES], 12).clip(0, 245)
            smooth = Image.fromarray(coarse.astype(np.uint8)).resize((1024, 768), Image.BILINEAR)
            Image.fromarray(smooth + noise).save(file := io.BytesIO(), "JPEG", quality=90)
            archive.writestr(f"{at % CLASSES}/{at}.jpg", file.getvalue())


# What writes an upload, its suffix, the training options, and the usual number of samples.
SETS = {
    "digits": (write_digits, ".npz", {}, 6000),
    "photos": (write_photos, ".zip", {"features": "photo"}, 100),
}


def _resident_bytes():
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def measure(action, most_runs=MOST_RUNS):
    """The median time of a few runs, and the peak memory of all the processes started here."""
    seconds, peaks, done = [], [_resident_bytes()], threading.Event()

    def watch():
        while not done.wait(0.05):
            peaks.append(_resident_bytes())

    (watcher := threading.Thread(target=watch)).start()
    try:
        while len(seconds) < most_runs and sum(seconds) < SECONDS_FOR_RUNS:
            started = time.perf_counter()
            action()
            seconds.append(time.perf_counter() - started)
    finally:
        done.set()
        watcher.join()
    return statistics.median(seconds), max(*peaks, _resident_bytes())


def start_worker(service):
    service.train("small", np.eye(4), [0, 0, 1, 1])
    change(service, "DELETE", "small")


def command(*arguments):
    python("-m", "tensormachines.app.cli", *arguments)


def python(*arguments):
    program = [sys.executable, *map(str, arguments)]
    ended = subprocess.run(program, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert not ended.returncode, ended.stderr


def upload(service, path, file, **fields):
    with file.open("rb") as content:
        response = post(service, f"{path}?wait=true", [(file.name, content)], **fields)
    assert response.status_code == 200, response.text


def listing(service, count):
    def get(path, **query):
        return service.client.get(f"/models/m/samples{path}", params=query).raise_for_status()

    def get_all():
        assert count == sum(
            len(get("", limit=PAGE, offset=at).json()["samples"]) for at in range(0, count, PAGE)
        )

    yield "List a page of 100", measure(partial(get, "", offset=(count - 100) // 2))
    yield "Show a thumbnail", measure(partial(get, f"/{count // 2}/picture", max_side=128))
    yield "List all", measure(get_all)
    yield "`samples --csv`", measure(lambda: command("samples", "m", "--csv", "--url", service.url))


def moving(service, folder):
    numbers, url = itertools.count(), ("--url", service.url)
    files = (folder / f"{number}.zip" for number in itertools.count())
    whole = folder / "whole.zip"

    def export(path, samples):
        request = service.client.stream("GET", "/models/m/export", params={"samples": samples})
        with request as response, path.open("wb") as file:
            file.writelines(response.raise_for_status().iter_bytes())

    def import_(path):
        upload(service, f"/models/copy{next(numbers)}/import", path)

    yield "Export the model", measure(partial(export, folder / "model.zip", False))
    yield "Export with samples", measure(partial(export, whole, True))
    yield (
        "`export --samples`",
        measure(lambda: command("export", "m", next(files), "--samples", *url)),
    )
    yield (
        "`backup`",
        measure(lambda: command("backup", folder / "all.tar", "--store", service.store)),
    )
    load = "import sys, tensormachines; tensormachines.load(sys.argv[1])"
    yield "Start Python, and load the export", measure(partial(python, "-c", load, whole))
    start_worker(service)
    yield "Import the model", measure(partial(import_, folder / "model.zip"))
    yield "Import with samples", measure(partial(import_, whole))
    yield (
        "`import`",
        measure(lambda: command("import", whole, "--name", f"copy{next(numbers)}", *url)),
    )
    for number in range(next(numbers)):
        change(service, "DELETE", f"copy{number}")


def changing(service, count, additions):
    ids, url = itertools.count(count // 2), ("--url", service.url)

    def erase():
        command("samples", "m", next(ids), "--erase", "--yes", *url)

    yield "Add 10", measure(lambda: upload(service, "/models/m/samples", next(additions)))
    yield (
        "`train --add-to`",
        measure(lambda: command("train", next(additions), "--add-to", "m", *url)),
    )
    yield "Erase a sample", measure(lambda: change(service, "DELETE", f"m/samples/{next(ids)}"))
    yield "`samples --erase`", measure(erase)
    yield "Erase a class", measure(partial(change, service, "DELETE", "m/classes/0"), 1)
    remove = partial(command, "models", "m", "--remove", "1", "--yes", *url)
    yield "`models --remove`", measure(remove, 1)


def migrating(folder, samples, count):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "release", filter="data")
    store = folder / "released"
    with Service(store, env={"PYTHONPATH": str(folder / "release/src")}) as released:
        upload(released, "/train", samples, name="m", algorithm="lls-tstm")
    for what in ("Start, and migrate from format 1", "Start, with nothing to migrate"):
        service = Service(store)
        try:
            yield what, measure(service.start, 1)
            assert service.client.get("/models/m/samples").json()["total"] == count
            assert ("from format 1" in service.log) == ("format 1" in what)
        finally:
            service.stop()


def column(folder, write, suffix, options, count):
    write(samples := folder / f"set{suffix}", 0, count)
    additions = [folder / f"more{at}{suffix}" for at in range(2 * MOST_RUNS)]
    for at, path in enumerate(additions):
        write(path, count + 10 * at, 10)
    with Service(folder / "store") as service:
        start_worker(service)
        yield "Train", measure(partial(upload, service, "/train", samples, name="m", **options), 1)
    with Service(folder / "store") as service:  # anew, as processes keep memory for reuse
        yield from listing(service, count)
        yield from moving(service, folder)
    with Service(folder / "store") as service:
        start_worker(service)
        yield from changing(service, count, iter(additions))
    yield from migrating(folder, samples, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"any of {', '.join(SETS)}")
    columns = {}
    for name in parser.parse_args().sets or SETS:
        *kind, usual = SETS[name]
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                columns[f"{count:,} {name}"] = dict(column(Path(folder), *kind, count))
    show(["Over HTTP, or `command`", *columns])
    show(["---"] * (1 + len(columns)))
    for work in next(iter(columns.values())):
        figures = (one[work] for one in columns.values())
        show([work, *(f"{amount(took, 's')}, {amount(peak, 'bytes')}" for took, peak in figures)])


if __name__ == "__main__":
    main()
