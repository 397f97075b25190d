"""Upload, choose, store and predict over HTTP, beside scikit-learn in its own process."""

import statistics
import tempfile
import time

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from benchmarks import datasets
from benchmarks.speed.measure import Figure, Row, in_own_process, peak_memory, wait_until_idle
from tests.service import Service, npz_bytes

FACE_SPLITS = 5


def over_http(splits, warm_up):
    """The median time and mean accuracy over (train, labels, test, test labels) splits."""
    seconds, accuracies = [], []
    with tempfile.TemporaryDirectory() as store, Service(store, workers=None) as service:
        service.train("warm-up", *warm_up[:2])
        service.predict("warm-up", warm_up[2])
        wait_until_idle(service.process.pid)
        with peak_memory(service.process.pid) as peak:
            for train, labels, test, truth in splits:
                started = time.perf_counter()
                service.train("timed", [("set.npz", npz_bytes(X=train, y=labels))])
                answers = service.predict("timed", test)
                seconds.append(time.perf_counter() - started)
                accuracies.append(np.mean([answer["label"] for answer in answers] == truth))
    return Figure(statistics.median(seconds), np.mean(accuracies), peak.bytes)


def _fit_and_predict(peer, splits, warm_up):
    def flat(pictures):
        return pictures.reshape(len(pictures), -1) / 255

    peer.fit(flat(warm_up[0]), warm_up[1])
    seconds, accuracies = [], []
    for train, labels, test, truth in splits:
        started = time.perf_counter()
        answers = peer.fit(flat(train), labels).predict(flat(test))
        seconds.append(time.perf_counter() - started)
        accuracies.append(np.mean(answers == truth))
    get_reusable_executor().shutdown()
    return statistics.median(seconds), np.mean(accuracies)


def in_process(peer, splits, warm_up):
    (seconds, accuracy), memory = in_own_process(_fit_and_predict, peer, splits, warm_up)
    return Figure(seconds, accuracy, memory)


def orl_split(size, seed):
    pictures, labels = datasets.orl()
    pictures = datasets.resized(pictures, *size)
    train, test = datasets.split(labels, 5, seed)
    return pictures[train], labels[train], pictures[test], labels[test]


def orl_splits():
    """The first is for warming up."""
    return [orl_split((56, 46), seed) for seed in range(FACE_SPLITS + 1)]


def grid_search():
    return GridSearchCV(SVC(), {"C": [1, 10, 100], "gamma": [0.001, 0.003, 0.01]}, cv=5, n_jobs=-1)


def faces():
    warm_up, *splits = orl_splits()
    yield Row(
        "40 people: train on 200 of 56x46, predict 200, over HTTP",
        over_http(splits, warm_up),
        "GridSearchCV(SVC), 3x3, 5 folds, all cores",
        in_process(grid_search(), splits, warm_up),
        target=7,
    )


def shifted_digits(part, count):
    """USPS digits, enlarged to 24x24 and put at random places in 28x28."""
    digits, labels = datasets.usps(part)
    digits = datasets.resized((digits * 255).round().astype(np.uint8), 24, 24)
    padded = np.pad(digits, ((0, 0), (4, 4), (4, 4)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (28, 28), axis=(1, 2))
    # Every (digit, shift) at most once.
    chosen = np.random.default_rng(0).permutation(len(digits) * 25)[:count]
    which, down, across = np.unravel_index(chosen, windows.shape[:3])
    return windows[which, down, across], labels[which]


def large():
    split = (*shifted_digits("train", 60_000), *shifted_digits("test", 10_000))
    warm_up = [part[:100] for part in split]
    yield Row(
        "Train on 60,000 digits of 28x28, predict 10,000, over HTTP",
        over_http([split], warm_up),
        "SVC(C=10)",
        in_process(SVC(C=10), [split], warm_up),
        target=25,
    )
