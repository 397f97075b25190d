"""python -m benchmarks.accuracy [TABLE ...]: the accuracy tables of docs/benchmarks.md."""

import argparse
import tempfile

from benchmarks.accuracy import anomalies, classes, inspection, paper, people, photos
from benchmarks.datasets import NETWORKS
from tests.service import Service

TABLES = {
    "machines": classes.machine_rows,
    "paper": paper.rows,
    "peers": classes.peer_rows,
    "bundled": classes.bundled_rows,
    "photos": photos.rows,
    "photo-machines": photos.machine_rows,
    "strangers": anomalies.stranger_rows,
    "one-class": anomalies.one_class_rows,
    "inspection": inspection.rows,
    "people": people.rows,
    "face-machines": people.machine_rows,
    "laboratory": people.laboratory_rows,
    "verify": people.verify_rows,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
parser.add_argument("--splits", type=int, default=10)
parser.add_argument("--seed", type=int, default=1000, help="of the first split")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as store, Service(store, networks=NETWORKS) as service:
    for name in arguments.tables or TABLES:
        print(f"\n## {name}\n")
        seeds = range(arguments.seed, arguments.seed + arguments.splits)
        for place, row in enumerate(TABLES[name](service, seeds)):
            print("|", " | ".join(row), "|", flush=True)
            if place == 0:
                print("|" + " --- |" * len(row))
