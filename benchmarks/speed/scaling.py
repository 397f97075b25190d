"""How each machine's training grows with samples and with classes, in Python, at rank 1.

Samples are shifted USPS digits; the 1,000 classes are made up, since no set at hand has as many.
"""

import time

import numpy as np

from benchmarks import datasets
from benchmarks.speed.measure import Figure, Row, in_own_process
from tensormachines import LLSTSTM, NLSTSTM, OCSTM, STM, TSTM

MACHINES = {
    "lls-tstm": LLSTSTM(),
    "nls-tstm": NLSTSTM(),
    "nls-tstm, full rank": NLSTSTM(rank="full"),
    "tstm": TSTM(),
    "stm": STM(),
    "ocstm": OCSTM(rank=1),
}
FEW, MANY = 6_000, 60_000
MOST_GROWTH, MOST_SECONDS = 15, 30


def digits(count):
    pictures, labels = datasets.usps()
    rng = np.random.default_rng(0)
    chosen = np.arange(count) % len(pictures)
    padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (16, 16), axis=(1, 2))
    return windows[chosen, *rng.integers(0, 3, (2, count))], labels[chosen], *datasets.usps("test")


def patterns(n_classes):
    rng = np.random.default_rng(0)
    labels = np.arange(6 * n_classes) % n_classes
    samples = rng.standard_normal((n_classes, 28, 23))[labels]
    samples += 0.6 * rng.standard_normal(samples.shape)
    return samples[n_classes:], labels[n_classes:], samples[:n_classes], labels[:n_classes]


def _train(name, make_data, size):
    machine, (train, labels, test, truth) = MACHINES[name], make_data(size)
    started = time.perf_counter()
    machine.fit(train, labels)
    seconds = time.perf_counter() - started
    return seconds, machine.score(test, truth) if hasattr(machine, "score") else None


def measure(name, make_data, size):
    (seconds, accuracy), memory = in_own_process(_train, name, make_data, size)
    return Figure(seconds, accuracy, memory)


def rows():
    for name in MACHINES:
        few, many = measure(name, digits, FEW), measure(name, digits, MANY)
        yield Row(f"Train {name} on {FEW:,} digits of 16x16", few)
        yield Row(f"Train {name} on {MANY:,}", many, target=MOST_GROWTH * few.value)
    for name in (name for name in MACHINES if name != "ocstm"):
        figure = measure(name, patterns, 1000)
        yield Row(f"Train {name} on 1,000 classes of 5 at 28x23", figure, target=MOST_SECONDS)
