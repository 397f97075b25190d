"""The protocol of the NLS-TSTM paper: two people at a time, from 1, 5 or 9 pictures of each."""

from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.accuracy.client import train_and_evaluate
from tensormachines import AutoTSM

PICTURES = (1, 5, 9)
# Means over the pairs of the paper's Tables 3 to 6. Its best row is that of nls-tstm or lls-tstm.
PUBLISHED = {
    "ORL": {
        "lls-tstm": (93.9, 99.7, 100.0),
        "nls-tstm": (96.6, 98.7, 100.0),
        "tstm": (91.6, 94.3, 88.1),
        "stm": (87.1, 98.8, 99.9),
        "defaults": (96.6, 99.7, 100.0),
    },
    "Yale": {
        "lls-tstm": (83.6, 98.8, 99.6),
        "nls-tstm": (91.9, 99.3, 100.0),
        "tstm": (81.8, 75.1, 74.0),
        "stm": (75.6, 95.3, 98.6),  # five of its six pairs
        "defaults": (91.9, 99.3, 100.0),
    },
}


def _in_python(options, pictures, people, train, test):
    return (
        AutoTSM(**options).fit(pictures[train], people[train]).score(pictures[test], people[test])
    )


def _over_http(service, pictures, people, train, test):
    try:
        return train_and_evaluate(service, pictures, people, train, test)[1]["accuracy"]
    except AssertionError as refusal:
        if "No face" not in str(refusal):
            raise
        return 0.5  # a person's only picture was refused: no better than a guess


def _accuracies(score, pictures, people, pairs, seed):
    for count in PICTURES:
        rng, scores = np.random.default_rng(seed), []
        for _ in range(pairs):
            two = rng.choice(np.unique(people), 2, replace=False)
            both = np.flatnonzero(np.isin(people, two))
            train, test = (both[part] for part in datasets.split(people[both], count, rng))
            scores.append(score(pictures, people, train, test))
        yield 100 * np.mean(scores)


def _cells(*rows):
    return [" / ".join(f"{figure:.1f}" for figure in row) for row in rows]


def rows(service, seeds):
    yield "Set", "Machine", "1 / 5 / 9 pictures", "Paper"
    sets = [
        ("ORL", "ORL", datasets.orl(), (28, 23), 0.15),
        ("Yale, uncropped", "Yale", datasets.yale(), (25, 20), 0.5),
    ]
    for name, source, data, shape, c in sets:
        for machine, published in PUBLISHED[source].items():
            fixed = {"algorithm": machine, "rank": 1, "features": "raw", "shape": shape, "c": c}
            score = partial(_in_python, {} if machine == "defaults" else fixed)
            ours = _accuracies(score, *data, 20 * len(seeds), seeds[0])
            yield name, machine, *_cells(ours, published)
    ours = _accuracies(partial(_over_http, service), *datasets.yale(), 10 * len(seeds), seeds[0])
    yield "Yale, cropped by the service", "defaults", *_cells(ours, PUBLISHED["Yale"]["defaults"])
