"""Strangers among known people, and one-class models beside the peers."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import datasets
from benchmarks.accuracy import peers
from benchmarks.accuracy.classes import TABLES
from benchmarks.accuracy.client import train_and_evaluate

MOST_OTHERS = 400


def _summary(runs):
    keys = ("auc", "detection_rate", "false_alarm_rate")
    auc, caught, alarms = (np.mean([metrics[key] for metrics in runs]) for key in keys)
    return f"{auc:.3f}", f"{100 * caught:.1f}", f"{100 * alarms:.1f}"


def stranger_rows(service, seeds):
    yield "ORL", "AUC", "Strangers flagged, %", "Known people flagged, %"
    pictures, people = datasets.orl()
    for count in (30, 10, 2):
        runs = []
        for seed in seeds:
            known = np.random.default_rng(seed).choice(np.unique(people), count, replace=False)
            train = datasets.split(people, 5, seed)[0]
            train = train[np.isin(people[train], known)]
            test = np.setdiff1d(np.arange(len(people)), train)
            runs.append(train_and_evaluate(service, pictures, people, train, test)[1])
        yield f"{count} known, {40 - count} strangers", *_summary(runs)


def _sets():
    """Name, samples, labels, what to train on, the normal labels to take in turn, and options."""
    orl = datasets.orl()
    yield "ELPV, 300 good cells", *datasets.elpv(), 300, ["good"], {}
    yield "ORL, 5 photos", *orl, 5, None, {}
    yield "ORL, 5 photos, ocstm", *orl, 5, None, {"algorithm": "ocstm"}
    yield "Yale_64x64, 5 photos", *datasets.yale_64(), 5, None, {}
    yield "COIL-20", *datasets.coil(), 0.5, None, {}
    yield "USPS", *datasets.usps("test"), 0.5, None, {}
    yield "ETH-80", *datasets.eth80()[:2], 0.5, None, {}
    yield "Indian Pines", *datasets.indian_pines(), 0.6, None, {}
    for name in TABLES:
        yield name, *datasets.uci(name), 0.6, None, {}


def _split(labels, normal, share, seed):
    rng = np.random.default_rng(seed)
    own = np.flatnonzero(labels == normal)
    train, rest = (own[part] for part in datasets.split(labels[own], share, rng))
    return train, np.append(rest, rng.permutation(np.flatnonzero(labels != normal))[:MOST_OTHERS])


def one_class_rows(service, seeds):
    yield "Set", "AUC", "Anomalies flagged, %", "False alarms, %", "Best peer's AUC"
    for name, samples, labels, share, normals, options in _sets():
        normals = normals or list(np.unique(labels))
        runs, theirs = [], {}
        for turn in range(len(normals) * -(-len(seeds) * (1 + (len(normals) > 1)) // len(normals))):
            normal = normals[turn % len(normals)]
            train, test = _split(labels, normal, share, seeds[0] + turn)
            runs.append(
                train_and_evaluate(service, samples, labels, train, test, normal, **options)[1]
            )
            for peer, scores in peers.detect(samples[train], samples[test]).items():
                theirs.setdefault(peer, []).append(roc_auc_score(labels[test] != normal, scores))
        best = max(theirs, key=lambda peer: np.mean(theirs[peer]))
        yield name, *_summary(runs), f"{np.mean(theirs[best]):.3f} ({best})"
