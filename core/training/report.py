"""The training report: what was chosen, how well it does, and what deserves a second look."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormachines.core.model.calibration import softmax
from tensormachines.core.model.heads import Classifier
from tensormachines.core.model.metrics import class_metrics
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Label
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.training.result import Outcome

_MOST_SUSPECTS = 50
_HISTOGRAM_BINS = 24
_NOTHING_HELD_OUT = (
    "Nothing can be held out: each class has only one sample, one group, or near-copies of one. "
    "Probabilities and the anomaly threshold rest on disturbed copies; add samples to measure them."
)


def write_report(
    outcome: Outcome,
    data: TrainingSet,
    input_spec: InputSpec,
    classes: list[Label],
    sources: Sequence[str] | None,
    false_alarm_rate: float,
) -> dict[str, Any]:
    params, fitted = dict(outcome.params), outcome.fit
    anomaly, notes = _anomaly(outcome, data, false_alarm_rate), list(outcome.notes)
    if fitted and "firmness" in params:
        params["c"] = params["firmness"] / fitted.variance
    if fitted and fitted.approximate:
        notes.append(fitted.approximate)
    if (anomaly["expected_false_alarm_rate"] or 0) > false_alarm_rate:
        notes.append(
            f"There are too few independent samples to promise a false-alarm rate of "
            f"{false_alarm_rate:g}: expect up to {anomaly['expected_false_alarm_rate']:.2g}."
        )
    return {
        "algorithm": params.pop("algorithm"),
        "params": {"shape": list(input_spec.frame_shape)} | params,
        "n_samples": len(data),
        "sample_shape": list(input_spec.shape),
        "classes": classes,
        "class_counts": np.bincount(data.classes).tolist() if classes else [],
        "validation": _validation(outcome, data, classes),
        "tried": outcome.tried,
        "convergence": {
            "converged": fitted.converged if fitted else True,
            "iterations": fitted.iterations if fitted else 1,
            "objective": [float(value) for value in fitted.objective] if fitted else [],
        },
        "approximate": bool(fitted.approximate if fitted else outcome.notes),
        "anomaly": anomaly,
        "suspects": _suspects(outcome, data, classes, sources),
        "notes": notes,
    }


def _validation(outcome: Outcome, data: TrainingSet, classes: list[Label]) -> dict[str, Any]:
    validation: dict[str, Any] = {
        "method": outcome.method,
        "n_held_out": len(outcome.tested),
        "n_groups": int(data.groups.max()) + 1,
    }
    if not len(outcome.tested):
        return validation | {"accuracy": None, "reason": _NOTHING_HELD_OUT}
    if outcome.scores is None:
        return validation | {
            "accuracy": None,
            "reason": "A one-class model has no classes to confuse.",
        }
    truth, predicted = data.classes[outcome.tested], outcome.scores.argmax(axis=1)
    return validation | class_metrics(truth, predicted, classes)


def _anomaly(outcome: Outcome, data: TrainingSet, rate: float) -> dict[str, Any]:
    independent = len(np.unique(data.groups[outcome.tested]))
    counts, edges = np.histogram(outcome.anomaly.ordinary.round(6), _HISTOGRAM_BINS)
    return {
        "threshold": outcome.anomaly.threshold(rate),
        "false_alarm_rate": rate,
        "expected_false_alarm_rate": max(rate, 1 / (independent + 1)) if independent else None,
        "histogram": {"edges": edges.tolist(), "counts": counts.tolist()},
    }


def _suspects(
    outcome: Outcome, data: TrainingSet, classes: list[Label], sources: Sequence[str] | None
) -> list[dict[str, Any]]:
    """Samples that, held out, were firmly taken for another class, or stand far from the rest."""

    def naming(place: int) -> dict[str, Any]:
        index = int(data.origin[outcome.tested[place]])
        return {"index": index, "source": sources[index] if sources else None}

    if not len(outcome.tested):
        return []
    if outcome.scores is None or not isinstance(outcome.head, Classifier):
        scores = outcome.strangeness
        lower, upper = np.percentile(scores, [25, 75])
        places = [
            p for p in np.argsort(-scores)[:_MOST_SUSPECTS] if scores[p] > 4 * upper - 3 * lower
        ]
        return [naming(place) | {"anomaly_score": float(scores[place])} for place in places]
    chances = softmax(outcome.scores, outcome.head.sharpness)
    truth, predicted = data.classes[outcome.tested], chances.argmax(axis=1)
    odds = chances[np.arange(len(truth)), truth] / chances.max(axis=1)
    return [
        naming(place)
        | {
            "label": classes[truth[place]],
            "predicted": classes[predicted[place]],
            "probability": float(chances[place].max()),
        }
        for place in np.argsort(odds, kind="stable")[:_MOST_SUSPECTS]
        if odds[place] < 0.25
    ]
