"""The Python interface, `AutoTSM` and `load`, beside the peers."""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import joblib
import numpy as np
from sklearn.svm import SVC

import tensormachines
from benchmarks import datasets
from benchmarks.peers import environments
from benchmarks.peers.opencv import OpenCV
from benchmarks.people import as_files, lfw
from benchmarks.speed.measure import Figure, Row
from benchmarks.speed.people import in_opencv
from benchmarks.speed.training import grid_search, in_process, orl_split, orl_splits
from tensormachines.app import networks
from tensormachines.app.resources import cpu_quota
from tests.service import Service

PHOTOS = 96
_OUR_SCRIPT = "import tensormachines as t; t.load('small', sys.argv[1]).predict(one)"
_THEIR_SCRIPT = "import joblib; joblib.load(sys.argv[1]).predict(one.reshape(1, -1))"


def _seconds(work, times=1):
    work()
    return float(np.median(timeit.repeat(work, number=times, repeat=5))) / times


def _script(text, path):
    program = f"import sys, numpy; one = numpy.ones((56, 46)); {text}"
    return _seconds(partial(subprocess.run, [sys.executable, "-c", program, path], check=True))


def _arrays(service):
    warm_up, *splits = orl_splits()
    ours = in_process(tensormachines.AutoTSM(), splits, warm_up)
    theirs = in_process(grid_search(), splits, warm_up)
    yield Row("`AutoTSM` on 40 people, fit and predict", ours, "GridSearchCV(SVC)", theirs, 7)

    train, labels, test, _ = orl_split((56, 46), 0)
    service.train("small", train, labels)
    model, file = tensormachines.load("small", service.store), Path(service.store, "svc.joblib")
    peer = SVC(C=10).fit(train.reshape(len(train), -1), labels)
    for count in (1, 200, 20_000):
        some, times = np.resize(test, (count, *test.shape[1:])), max(1, 100 // count)
        ours = _seconds(partial(model.predict, some), times)
        theirs = _seconds(partial(peer.predict, some.reshape(count, -1)), times)
        yield Row(f"`predict` on {count:,} of 56x46", Figure(ours), "SVC", Figure(theirs), 2)
    joblib.dump(peer, file)
    ours, theirs = _script(_OUR_SCRIPT, service.store), _script(_THEIR_SCRIPT, file)
    file.unlink()
    yield Row("A script that loads it and asks once", Figure(ours), "SVC", Figure(theirs), 2)


def _photos(model, what, photos, peer, theirs, target):
    """theirs: the peer's seconds a photo, when they come in turn and when they all wait."""
    for title, other, work in (
        (f"one {what}", theirs[0], lambda: list(map(model.predict, photos))),
        (f"a list of {len(photos)}, each", theirs[1], partial(model.predict, photos)),
    ):
        ours = Figure(_seconds(work) / len(photos))
        yield Row(f"`predict` on {title}", ours, peer, Figure(other), target)


def _faces(service):
    service.train("team", as_files({person: album[:3] for person, album in lfw().items()}))
    photos = [photo for album in lfw().values() for photo in album[7:9]][:PHOTOS]
    peers = [OpenCV(datasets.NETWORKS) for _ in range(cpu_quota())]
    model = tensormachines.load("team", service.store)
    in_opencv(peers, photos[:8], in_turn=False)
    theirs = [in_opencv(peers, photos, in_turn)[0] for in_turn in (True, False)]
    return _photos(model, "LFW photo", photos, "OpenCV", theirs, 1.5)


def _classes(service):
    photos, labels = datasets.photo_classes("caltech20")
    train, test = datasets.split(labels, 2, 0)
    service.train("things", [(f"{labels[at]}/{at}.jpg", photos[at]) for at in train])
    model, asked = tensormachines.load("things", service.store), [photos[at] for at in test[::12]]
    asked = asked[: len(asked) // 8 * 8]
    theirs = environments.call("class_token", "seconds_a_photo", asked, cpu_quota())
    return _photos(model, "photo of a thing", asked, "DINOv2 in torch", theirs, 2)


def rows():
    networks.use_folder(datasets.NETWORKS)
    with (
        tempfile.TemporaryDirectory() as store,
        Service(store, networks=datasets.NETWORKS) as service,
    ):
        for some in (_arrays, _faces, _classes):
            yield from some(service)
