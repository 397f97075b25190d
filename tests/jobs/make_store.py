"""Make the small store that every later release must open, from made-up data.

python -m tests.jobs.make_store

Run it once for each store format, at its release. A store that has shipped is never made again.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from tensormachines.app.store.database import FORMAT
from tests.jobs.helpers import add, album, frozen_workers, portraits, post
from tests.service import Service

STORES = Path(__file__).with_name("stores")
SMALL = {"features": "raw", "shape": "12x10"}
CLASSIFIERS = {
    "lls": {"algorithm": "lls-tstm", "features": "gradients"},
    "nls": {"algorithm": "nls-tstm", **SMALL},
    "tstm": {"algorithm": "tstm", "rank": 2, **SMALL},
    "stm": {"algorithm": "stm", "multiclass": "ovo", **SMALL},
}


def fill(service):
    """Train one model of each kind. Returns the samples to ask each about."""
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
    asked = dict.fromkeys([*CLASSIFIERS, "ocstm", "residual", "auto", "nls:1"], "faces")
    return {"faces": faces.tolist(), "rows": rows[::5].tolist()}, asked | {"table": "rows"}


def make(folder):
    shutil.rmtree(folder, ignore_errors=True)
    with Service(folder / "store") as service:
        samples, asked = fill(service)
        answers = {
            model: {"samples": key, "predictions": service.predict(model, np.array(samples[key]))}
            for model, key in asked.items()
        }
        with frozen_workers(service):  # so that the store holds a job that has not run
            queued = post(service, "/models/lls/samples", album("zed")).json()["id"]
            service.stop()
    (service.store / "api_key").unlink()
    with closing(sqlite3.connect(service.store / "store.db")) as database:
        database.execute("VACUUM")
    expected = {"samples": samples, "answers": answers, "queued": queued}
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    make(STORES / f"format-{FORMAT}")
