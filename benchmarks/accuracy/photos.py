"""Classes of everyday photos, beside a logistic regression on DINOv2's class token in torch."""

from collections import Counter
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from benchmarks.peers import environments

SETS = ("flowers", "caltech20", "neu_steel")
MACHINES = ("auto", "lls-tstm", "nls-tstm", "tstm", "stm")


def _files(photos, labels, which):
    return [(f"{labels[at]}/{at}.jpg", photos[at]) for at in which]


@cache
def _run(service, name, count, seed, algorithm):
    photos, labels = datasets.photo_classes(name)
    train, test = datasets.split(labels, count, seed)
    report = service.train("photos", _files(photos, labels, train), algorithm=algorithm)["report"]
    files = [("files", file) for file in _files(photos, labels, test)]
    return report, service.client.post(
        "/evaluate?model=photos", files=files
    ).raise_for_status().json()


def _errors(runs):
    return 100 * np.mean([1 - metrics["accuracy"] for _, metrics in runs])


def rows(service, seeds):
    yield (
        "Set",
        "Photos a class",
        "Errors, %",
        "Logistic regression",
        "Ratio",
        "False alarms, %",
        "Features",
    )
    for name in SETS:
        photos, labels = datasets.photo_classes(name)
        tokens = np.array(environments.kept_call("class_token", "all_class_tokens", photos))
        for count in (5, 15):
            runs = [_run(service, name, count, seed, "auto") for seed in seeds]
            theirs = 100 * np.mean(
                [
                    1
                    - LogisticRegression(max_iter=1000)
                    .fit(tokens[train], labels[train])
                    .score(tokens[test], labels[test])
                    for train, test in (datasets.split(labels, count, seed) for seed in seeds)
                ]
            )
            alarms = 100 * np.mean([metrics["false_alarm_rate"] for _, metrics in runs])
            views = Counter(report["params"]["features"] for report, _ in runs)
            yield (
                *(name, str(count), f"{_errors(runs):.2f}", f"{theirs:.2f}"),
                f"{_errors(runs) / theirs:.2f}" if theirs else "",
                f"{alarms:.1f}",
                ", ".join(f"{view} {times}x" for view, times in views.most_common()),
            )


def machine_rows(service, seeds):
    yield "Errors from 5 photos a class, %", *MACHINES
    for name in SETS:
        runs = ([_run(service, name, 5, seed, machine) for seed in seeds] for machine in MACHINES)
        yield name, *(f"{_errors(own):.2f}" for own in runs)
