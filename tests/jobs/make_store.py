"""Make the small stores that every later release must open, from made-up data.

python -m tests.jobs.make_store [STORE ...]

Run it once for each store format, at its release. A store that has shipped is never made again.
"""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from tensormachines.app.store.database import FORMAT
from tests.jobs.drawings import room, tile
from tests.jobs.helpers import add, album, frozen_workers, png, portraits, post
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


FILLINGS = {f"format-{FORMAT}": fill_with_machines, f"format-{FORMAT}-inputs": fill_with_inputs}


def make(name):
    folder = STORES / name
    shutil.rmtree(folder, ignore_errors=True)
    with Service(folder / "store") as service:
        expected = FILLINGS[name](service, folder)
    (service.store / "api_key").unlink()
    with closing(sqlite3.connect(service.store / "store.db")) as database:
        database.execute("VACUUM")
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    for store in sys.argv[1:] or FILLINGS:
        make(store)
