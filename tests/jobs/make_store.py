"""Make the small stores that every later release must open, from made-up data.

python -m tests.jobs.make_store [STORE ...]

Run it once for each store format, at its release. A store that has shipped is never made again.
"""

import io
import json
import shutil
import sqlite3
import sys
import zlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.datasets import NETWORKS
from tensormachines.app.store.database import FORMAT
from tests.jobs.drawings import room, tile
from tests.jobs.helpers import add, album, change, frozen_workers, listed, png, portraits, post
from tests.service import Service

STORES = Path(__file__).with_name("stores")
SMALL = {"features": "raw", "shape": "12x10"}
CLASSIFIERS = {
    "lls": {"algorithm": "lls-tstm", "features": "gradients"},
    "nls": {"algorithm": "nls-tstm", **SMALL},
    "tstm": {"algorithm": "tstm", "rank": 2, **SMALL},
    "stm": {"algorithm": "stm", "multiclass": "ovo", **SMALL},
}


def fill_with_machines(service, folder):
    """One model of each algorithm, and a job that has not run."""
    for name, options in CLASSIFIERS.items():
        service.train(name, album("ann", "bob", "eve"), **options)
    for name in ("ocstm", "residual"):
        service.train(name, portraits("ann"), algorithm=name, **SMALL)
    add(service, "nls", album("kim"))
    service.train("auto", album("ann", "bob")[::2])
    rows = np.random.default_rng(0).normal(np.repeat([0, 3], 8)[:, None], size=(16, 4)).round(2)
    lines = [",".join(map(str, [*row, number // 8])) for number, row in enumerate(rows)]
    service.train("table", [("table.csv", "\n".join(["a,b,c,d,label", *lines]).encode())])

    faces = np.concatenate([portraits(one, 1, first=9) for one in ("ann", "bob", "kim")])
    samples = {"faces": faces.tolist(), "rows": rows[::5].tolist()}
    asked = dict.fromkeys([*CLASSIFIERS, "ocstm", "residual", "auto", "nls:1"], "faces")
    answers = {
        model: {"samples": key, "predictions": service.predict(model, np.array(samples[key]))}
        for model, key in (asked | {"table": "rows"}).items()
    }
    with frozen_workers(service):
        queued = post(service, "/models/lls/samples", album("zed")).json()["id"]
        service.stop()
    return {"samples": samples, "answers": answers, "queued": queued}


def _shots(draw, names, shots):
    return [(f"{name}/{shot}.png", png(draw(name, shot))) for name in names for shot in shots]


def _table(columns, rows):
    return "\n".join(",".join(map(str, line)) for line in [columns, *rows]).encode()


def fill_with_inputs(service, folder):
    """One model for each way of turning files into features, asked about files."""
    crowd = [f"p{number}" for number in range(18)]
    rooms = _shots(lambda person, shot: room([person], shot), ("ann", "bob"), range(2))
    rows = np.random.default_rng(1).normal(np.repeat([0, 2, 4], 8)[:, None], size=(24, 5)).round(2)
    labelled = [[100 + at, *row, "xyz"[at // 8]] for at, row in enumerate(rows)]
    table = [("table.csv", _table(["id", *"abcde", "kind"], labelled))]
    files = {
        "tiles": _shots(tile, ("red", "teal", "pink"), [9]),
        "rooms": [
            ("pair.png", png(room(["bob", "ann"], 9))),
            ("empty.png", png(room([], 9))),
            ("kim.png", png(room(["kim"], 9))),
        ],
        "portraits": _shots(lambda name, shot: portraits(name, 1, shot)[0], crowd[::6], [9]),
        "rows": [("rows.csv", _table("edcba", rows[::5, ::-1] + 0.5))],
    }
    models = {
        "colour": ("tiles", _shots(tile, ("red", "teal"), range(4)), CLASSIFIERS["lls"]),
        "good-tiles": ("tiles", _shots(tile, ["red"], range(5)), {}),
        "cropped": ("rooms", rooms, CLASSIFIERS["lls"]),
        "whole": ("rooms", rooms, {"algorithm": "stm", "crop": "none", **SMALL}),
        "ovo": ("portraits", album(*crowd)[::2], {"algorithm": "lls-tstm", **SMALL}),
        "kernel": ("portraits", album(*crowd[:7:6]), {"algorithm": "nls-tstm", "rank": 2}),
        "table": ("rows", table, {"algorithm": "stm", "kernel": "rbf"}),
        "good-rows": ("rows", table, {"normal": "x"}),
    }
    return _train_and_ask(service, folder, files, models)


def _train_and_ask(service, folder, files, models):
    for key, some in files.items():
        (folder / key).mkdir()
        for name, content in some:
            (folder / key / name.replace("/", "-")).write_bytes(content)
    answers = {}
    for model, (key, upload, options) in models.items():
        service.train(model, upload, **options)
        answers[model] = {"files": key, "predictions": ask(service, model, folder / key)}
    return {"answers": answers}


def ask(service, model, folder):
    files = [(path.name, path.read_bytes()) for path in sorted(folder.iterdir())]
    response = post(service, f"/predict?model={model}", files)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def samples_as_shown(service, model):
    """Each sample as it is listed, with a checksum of its picture's levels."""

    def checksum(sample):
        file = service.client.get(f"/models/{model}/samples/{sample['id']}/picture").content
        return zlib.crc32(Image.open(io.BytesIO(file)).tobytes())

    keys = ("id", "label", "source", "group", "in_use", "values")
    return [[*map(sample.get, keys), checksum(sample)] for sample in listed(service, model)]


def fill_with_upkeep(service, folder):
    """Models that have been corrected, rolled back, renamed and given thresholds."""
    rooms = _shots(lambda person, shot: room([person], shot), ("ann", "bob", "kim"), range(2))
    deep = np.arange(140 * 130, dtype=np.uint16).reshape(140, 130)
    towns = [[at / 2 + at % 2 * 9, ("Ayr", "Bath", "")[at % 3], at % 2] for at in range(12)]
    service.train("rooms", rooms[:4], crop="face", groups="a,b,c,d", **CLASSIFIERS["nls"])
    add(service, "rooms", rooms[4:])
    change(service, "PATCH", "rooms/samples/6", in_use=False)
    service.train(
        "first", [*album("ann", "bob"), ("bob/deep.png", png(deep))], **CLASSIFIERS["nls"]
    )
    add(service, "first", album("kim"))
    change(service, "PUT", "first/current", version=1)
    change(service, "PATCH", "first/classes/ann", label="anna")
    change(service, "DELETE", "first/samples/2")
    change(service, "PATCH", "first", name="renamed")
    service.train("towns", [("towns.csv", _table(["size", "town", "label"], towns))])
    thresholds = {
        model: change(service, "PUT", f"{model}/threshold", **asked)["threshold"]
        for model, asked in (("renamed", {"threshold": 7.5}), ("towns", {"false_alarm_rate": 0.3}))
    }
    models = ("rooms", "renamed", "towns")
    return {
        "samples": {one: samples_as_shown(service, one) for one in models},
        "thresholds": thresholds,
    }


def fill_with_networks(service, folder):
    """One model for each pretrained view. Making it needs the networks."""

    def large_tile(hue, shot):
        return np.asarray(
            Image.fromarray(tile(hue, shot)).resize((96, 64), Image.Resampling.NEAREST)
        )

    def one_room(person, shot):
        return np.asarray(Image.fromarray(room([person], shot)).convert("L"))

    files = {
        "tiles": _shots(large_tile, ("red", "teal"), [9]),
        "rooms": _shots(one_room, ["ann"], [9]),
    }
    models = {
        "face": ("rooms", _shots(one_room, ("ann", "bob"), range(2)), {"features": "face"}),
        "photo": ("tiles", _shots(large_tile, ("red", "teal"), range(2)), {"features": "photo"}),
        "patches": ("tiles", _shots(large_tile, ["red"], range(2)), {"features": "photo"}),
    }
    return _train_and_ask(service, folder, files, models)


FILLINGS = {
    f"format-{FORMAT}": fill_with_machines,
    f"format-{FORMAT}-inputs": fill_with_inputs,
    f"format-{FORMAT}-upkeep": fill_with_upkeep,
    f"format-{FORMAT}-networks": fill_with_networks,
}


def make(name):
    folder = STORES / name
    shutil.rmtree(folder, ignore_errors=True)
    with TemporaryDirectory() as nothing:
        # The other stores must be tested where there are no networks.
        offline = {"env": {"HF_HUB_OFFLINE": "1", "HF_HOME": nothing}}
        settings = {"networks": NETWORKS} if FILLINGS[name] is fill_with_networks else offline
        with Service(folder / "store", **settings) as service:
            expected = FILLINGS[name](service, folder)
    (service.store / "api_key").unlink()
    with closing(sqlite3.connect(service.store / "store.db")) as database:
        database.execute("VACUUM")
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    for store in sys.argv[1:] or FILLINGS:
        make(store)
