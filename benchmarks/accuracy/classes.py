"""Errors in naming classes: each machine on ORL, and the defaults beside the peers."""

import numpy as np
from skimage.data import lfw_subset
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from benchmarks import datasets
from benchmarks.accuracy import peers
from benchmarks.accuracy.client import files_of, train_and_evaluate
from tensormachines.core.features.gradients import Gradients
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import grid
from tensormachines.core.model.metrics import calibration_error

TABLES = ("sonar", "ionosphere", "iris", "wine", "breast-cancer")


def machine_rows(service, seeds):
    yield "algorithm", "ORL accuracy, %"
    pictures, people = datasets.orl()
    for algorithm in ("auto", "nls-tstm", "lls-tstm", "stm", "tstm"):
        splits = [datasets.split(people, 5, seed) for seed in seeds]
        runs = [
            train_and_evaluate(service, pictures, people, *s, algorithm=algorithm) for s in splits
        ]
        accuracy = np.mean([metrics["accuracy"] for _, metrics in runs])
        yield algorithm, f"{100 * accuracy:.1f}"


def _by_object(objects, seed):
    """Half of each class's objects to train on, since views of one object are near-copies."""
    names = np.unique(objects)
    kinds = np.array([name.rstrip("0123456789") for name in names])
    known = np.isin(objects, names[datasets.split(kinds, 0.5, seed)[0]])
    return np.flatnonzero(known), np.flatnonzero(~known)


def _sets():
    """Name, samples, labels, what to train on from each class, and whether OpenCV competes."""
    yield "ORL", *datasets.orl(), 5, True
    yield "Yale", *datasets.yale(), 5, True
    yield "Yale_64x64", *datasets.yale_64(), 5, True
    yield "ORL_32x32", *datasets.orl_32(), 5, True
    yield "Yale_32x32", *datasets.yale_32(), 5, True
    yield "COIL-20", *datasets.coil(), 5, True
    yield "USPS", *datasets.usps("test"), 20, False
    yield "ETH-80, by object", *datasets.eth80(), False
    yield "Indian Pines", *datasets.indian_pines(), 0.7, False
    for name in TABLES:
        yield name, *datasets.uci(name), 0.7, False


def _bundled_sets():
    """Small sets that come with scikit-learn and scikit-image, and ask for no one's identity."""
    digits, patches = load_digits(), (lfw_subset() * 255).round().astype(np.uint8)
    yield "Digits, 8x8", (digits.images * 255 // 16).astype(np.uint8), digits.target, 5, False
    yield "Face or not, 25x25", patches, np.repeat(["face", "other"], len(patches) // 2), 5, True


def _svc_on_gradients(samples, labels, train, test):
    rows = Gradients(grid(samples.shape[1:], 9)).transform(Features(samples))
    rows = rows.reshape(len(rows), -1)
    return 1 - SVC(C=10).fit(rows[train], labels[train]).score(rows[test], labels[test])


def _confidences(service, samples, labels):
    """(answer, 2): its probability, and whether it is right."""
    files = [("files", file) for file in files_of(samples, labels)]
    answers = service.client.post("/predict?model=accuracy", files=files).json()["predictions"]
    named = [answer for answer in answers if answer["label"] is not None]
    return [(one["probability"], str(one["label"]) == str(labels[one["index"]])) for one in named]


def _one_split(service, samples, labels, train, test, opencv, groups):
    options = {} if groups is None else {"groups": ",".join(groups[train])}
    report, metrics = train_and_evaluate(service, samples, labels, train, test, **options)
    answers = peers.classify(samples[train], labels[train], samples[test], opencv)
    is_picture = samples.ndim == 3 or samples.shape[3:] == (3,)
    ours = {
        "ours": 1 - metrics["accuracy"],
        "optimism": report["validation"]["accuracy"] - metrics["accuracy"],
        "calibration": metrics["calibration_error"],
        "alarms": metrics["false_alarm_rate"],
        "gradients": _svc_on_gradients(samples, labels, train, test) if is_picture else np.nan,
    }
    theirs = {name: np.mean(answer != labels[test]) for name, answer in answers.items()}
    return ours, theirs, _confidences(service, samples[test], labels[test])


def _mean(runs):
    return {key: np.mean([run[key] for run in runs]) for key in runs[0]}


def peer_rows(service, seeds, sets=_sets):
    yield (
        *("Set", "Errors, %", "Best peer", "Ratio", "SVC on gradients"),
        *("Validation − test", "ECE: a split / pooled", "False alarms, %"),
    )
    for name, samples, labels, share, opencv in sets():
        # Tables are small, so their splits differ more.
        rounds = range(seeds[0], seeds[0] + len(seeds) * (5 if samples.ndim == 2 else 1))
        splits = [
            datasets.split(labels, share, seed) if np.isscalar(share) else _by_object(share, seed)
            for seed in rounds
        ]
        groups = None if np.isscalar(share) else share
        runs = [_one_split(service, samples, labels, *split, opencv, groups) for split in splits]
        *columns, confidences = zip(*runs, strict=True)
        ours, theirs = map(_mean, columns)
        pooled = calibration_error(*np.concatenate(confidences).T)
        best = min(theirs, key=theirs.get)
        yield (
            name,
            f"{100 * ours['ours']:.2f}",
            f"{100 * theirs[best]:.2f} ({best})",
            f"{ours['ours'] / theirs[best]:.2f}",
            f"{100 * ours['gradients']:.2f}".replace("nan", ""),
            f"{100 * ours['optimism']:+.1f}",
            f"{ours['calibration']:.3f} / {pooled:.3f}",
            f"{100 * ours['alarms']:.1f}",
        )


def bundled_rows(service, seeds):
    return peer_rows(service, seeds, _bundled_sets)
