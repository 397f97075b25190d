"""Each command as a user runs it, beside curl making the same requests. Both start a process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.datasets import NETWORKS
from benchmarks.people import as_files, lfw
from benchmarks.speed.measure import Figure, Row, wait_until_idle
from benchmarks.speed.training import shifted_digits
from tests.jobs.helpers import png, zipped
from tests.service import Service

PHOTOS, DIGITS = 100, (1000, 10_000)
_PAGE = 1000


def _prepare(service, folder, files):
    """The files in the folder, and a model of its name."""
    for name, content in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    service.train(folder.name, zipped(files))
    wait_until_idle(service.process.pid)


def _form(root, *folders):
    """Lines of a file of options for curl."""
    found = (one for name in folders for one in [root / name, *sorted((root / name).rglob("*"))])
    names = [one.relative_to(root) for one in found if one.is_file()]
    return [f'form = "files=@{name};filename={name}"' for name in names]


def _compared(service, root, work, words, paths=(), options=(), rounds=3):
    """words: the command's, with {} for a name that is new each time. paths: curl's requests."""
    ours = [sys.executable, "-m", "tensormachines.app.cli", *words.split()]
    urls = [f'url = "{service.url}{path}"' for path in paths]
    (root / "curl.txt").write_text("\n".join([*options, *urls]))
    curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--config", "curl.txt"]
    env = os.environ | {"TENSORMACHINES_URL": service.url, "PYTHONDONTWRITEBYTECODE": ""}

    def seconds(command):
        started = time.perf_counter()
        command = [word.format(time.time_ns()) for word in command]
        subprocess.run(command, cwd=root, env=env, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    runs = [[seconds(one) for one in (ours, curl)[: 1 + bool(paths)]] for _ in range(rounds)]
    figures = [Figure(statistics.median(times)) for times in zip(*runs, strict=True)]
    return Row(work, figures[0], *(("curl", figures[1]) if paths else ()))


def _on_folder(compared, root, name, what, rounds):
    form, model = _form(root, name), f"?model={name}"
    yield compared(f"`train` on {what}", f"train {name}", ["/train?wait=true"], form, rounds)
    for command in ("predict", "evaluate"):
        words = f"{command} {name} --model {name}"
        yield compared(f"`{command}` {what}", words, [f"/{command}{model}"], form, rounds)


def _on_samples(compared, name, count, rounds):
    path = f"/models/{name}/samples"
    pages = [f"{path}?limit={_PAGE}&offset={at}" for at in range(0, count, _PAGE)]
    yield compared(f"`samples`, {count:,}", f"samples {name}", pages)
    pictures, files = [f"{path}/[1-{count}]/picture"], ["create-dirs", f"output = {name}.out/#1"]
    save = f"samples {name} --save {{}}"
    yield compared(f"`samples --save`, {count:,}", save, pictures, files, rounds)
    export = f"export {name} {{}}.zip --samples", [f"/models/{name}/export?samples=true"]
    yield compared(f"`export --samples`, {count:,}", *export, [f"output = {name}.zip"])
    back = f"import {name}.zip --name copy", ["/models/copy/import?wait=true"]
    yield compared(f"`import`, {count:,}", *back, [f"form = files=@{name}.zip"], rounds)


def _on_one_photo(compared, root, first, second):
    one, two = _form(root, first), _form(root, first, second)
    words, path = f"predict {first} --model team", "/predict?model=team"
    yield compared("`--help`", "--help")
    yield compared("`train --help`", "train --help")
    yield compared("`models`", "models", ["/models"])
    yield compared("`predict` one photo", words, [path], one)
    yield compared("The same with `--top-k 2`", f"{words} --top-k 2", [f"{path}&top_k=2"], one)
    yield compared("`verify`", f"verify {first} {second}", ["/verify"], two)


def rows():
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(f"{folder}/store", networks=NETWORKS) as service,
    ):
        root, albums = Path(folder), list(lfw().items())[: PHOTOS // 5]
        compared = partial(_compared, service, root)
        photos = as_files({person: album[:5] for person, album in albums})
        _prepare(service, root / "team", photos)
        yield from _on_folder(compared, root, "team", f"{PHOTOS} photos of people", 3)
        two = [f"team/{name}" for name, _ in photos[:2]]
        yield from _on_one_photo(partial(compared, rounds=9), root, *two)
        for count, rounds in zip(DIGITS, (3, 1), strict=True):
            name, digits = (
                f"digits{count}",
                enumerate(zip(*shifted_digits("train", count), strict=True)),
            )
            files = [(f"{label}/{at}.png", png(one)) for at, (one, label) in digits]
            _prepare(service, root / name, files)
            yield from _on_folder(compared, root, name, f"{count:,} digits as PNG", rounds)
            yield from _on_samples(compared, name, count, rounds)
