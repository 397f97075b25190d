"""Fit on five ORL pictures of each of two people at 28x23 and predict their other ten, in Python.

The peers are in tests/engine/paper.py. The transcription of the paper stops by the paper's rule,
when no factor moves by 0.001; the other peers, and the rows marked "same stop", by the engine's.
"""

import time
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.speed.measure import Figure, Row
from tensormachines import LLSTSTM, NLSTSTM, OCSTM, STM, TSTM
from tensormachines.core.machines.kernels import total_variance
from tensormachines.core.machines.machine import MachineSpec
from tests.engine import paper

PAIRS, REPEATS = 20, 7
CLASSES = np.repeat([0, 1], 5)
C1, SIGMA = 0.15, 300.0
RIDGE, C, NU = MachineSpec.ridge, MachineSpec.relative_c, MachineSpec.nu
PAPERS_STOP, SAME_STOP = paper.Stop(epsilon=1e-3), paper.Stop(gain=MachineSpec.tol)


class Pair(NamedTuple):
    """The variances put the peers' penalties in the engine's units, outside the timing."""

    train: np.ndarray
    test: np.ndarray
    variance: float
    kernel_variance: float

    @property
    def sides(self):
        return self.train[:5], self.train[5:]


def make_pairs():
    pictures, labels = datasets.orl()
    pixels, rng = datasets.resized(pictures, 28, 23).astype(float), np.random.default_rng(0)
    for _ in range(PAIRS):
        people = rng.choice(np.unique(labels), 2, replace=False)
        shuffled = [rng.permutation(pixels[labels == person]) for person in people]
        train, test = (half.reshape(10, 28, 23) for half in np.split(np.array(shuffled), 2, axis=1))
        yield Pair(train, test, total_variance(train, None), total_variance(train, SIGMA))


def classifier(kind, **settings):
    return lambda pair: kind(**settings).fit(pair.train, CLASSES).predict(pair.test)


def ocstm(**settings):
    settings |= {"rank": 1, "sigma": SIGMA}
    return lambda pair: OCSTM(**settings).fit(pair.train[:5]).predict(pair.test) < 0


def plain_twin(algorithm, stop):
    def run(pair):
        return algorithm(*pair.sides, C1, C1, RIDGE * pair.variance, stop)(pair.test).argmin(axis=1)

    return run


def plain_nls(stop):
    def run(pair):
        machine = paper.nls_tstm(*pair.sides, C1, C1, RIDGE * pair.kernel_variance, SIGMA, stop)
        return machine(pair.test).argmin(axis=1)

    return run


def plain_stm(pair):
    return paper.stm(*pair.sides, C / pair.variance, SAME_STOP)(pair.test) < 0


def plain_ocstm(pair):
    return paper.ocstm(pair.train[:5], NU, SIGMA, SAME_STOP)(pair.test) < 0


def hottbox(pair):
    from hottbox.algorithms.classification import LSSTM
    from hottbox.core import Tensor

    np.random.seed(0)  # it starts from numpy's global generator
    train, test = ([Tensor(picture / 255) for picture in part] for part in pair[:2])
    return LSSTM().fit(train, CLASSES).predict(test)


def measure(contestants, pairs):
    """CPU time a pair: the best of several rounds, taken in turns so that load hits both alike."""
    seconds, answers = np.empty((REPEATS, len(contestants))), {}
    for turn, place in np.ndindex(seconds.shape):
        started = time.process_time()
        answers[place] = [contestants[place](pair) for pair in pairs]
        seconds[turn, place] = (time.process_time() - started) / len(pairs)
    return [
        Figure(best, np.mean(np.array(answers[place]) == CLASSES))
        for place, best in enumerate(seconds.min(axis=0))
    ]


def rows():
    lls, tstm = classifier(LLSTSTM, c1=C1, c2=C1), classifier(TSTM, c1=C1, c2=C1)
    nls, one_class = classifier(NLSTSTM, c1=C1, c2=C1, sigma=SIGMA), "alternation on OneClassSVM"
    contests = [
        ("lls-tstm", lls, "Algorithm 2, plainly", plain_twin(paper.lls_tstm, PAPERS_STOP), 4),
        ("lls-tstm", lls, "Algorithm 2, same stop", plain_twin(paper.lls_tstm, SAME_STOP), None),
        ("lls-tstm", lls, "hottbox LSSTM", hottbox, 10),
        ("nls-tstm", nls, "Algorithm 3, plainly", plain_nls(PAPERS_STOP), 4),
        ("nls-tstm", nls, "Algorithm 3, same stop", plain_nls(SAME_STOP), None),
        ("stm", classifier(STM), "alternation on SVC", plain_stm, 4),
        ("tstm", tstm, "alternation on L-BFGS-B", plain_twin(paper.tstm, SAME_STOP), 4),
        ("ocstm, threshold ρ", ocstm(false_alarm_rate=None), one_class, plain_ocstm, 4),
        ("ocstm, held-out threshold (6 fits)", ocstm(), one_class, plain_ocstm, None),
    ]
    pairs = list(make_pairs())
    for name, ours, peer, theirs, target in contests:
        with threadpool_limits(1):
            figures = measure([ours, theirs], pairs)
        yield Row(f"Fit and predict an ORL pair: {name}", figures[0], peer, figures[1], target)
