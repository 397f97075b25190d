"""The protocol of the NLS-TSTM paper: two people at a time, from 1, 5 or 9 pictures of each."""

import numpy as np

from benchmarks import datasets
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


def accuracy(pictures, people, count, pairs, seed, **options):
    rng, scores = np.random.default_rng(seed), []
    for _ in range(pairs):
        pair = np.flatnonzero(np.isin(people, rng.choice(np.unique(people), 2, replace=False)))
        train, test = (pair[part] for part in datasets.split(people[pair], count, rng))
        model = AutoTSM(**options).fit(pictures[train], people[train])
        scores.append(model.score(pictures[test], people[test]))
    return 100 * np.mean(scores)


def rows(service, seeds):
    yield "Set", "Machine", "1 / 5 / 9 pictures", "Paper"
    sets = [
        ("ORL", "ORL", datasets.orl(), (28, 23), 0.15),
        ("Yale, uncropped", "Yale", datasets.yale(), (25, 20), 0.5),
        ("Yale, cropped to 64x64", "Yale", datasets.yale_64(), (25, 20), 0.5),
    ]
    for name, source, data, shape, c in sets:
        for machine, published in PUBLISHED[source].items():
            fixed = {"algorithm": machine, "features": "raw", "shape": shape, "c": c}
            options = {} if machine == "defaults" else fixed
            ours = [accuracy(*data, n, 20 * len(seeds), seeds[0], **options) for n in PICTURES]
            yield name, machine, *(" / ".join(f"{x:.1f}" for x in row) for row in (ours, published))
