"""The training report: what was chosen, how well it does, and what deserves a second look."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensormachines.core.model.calibration import softmax
from tensormachines.core.model.heads import Classifier
from tensormachines.core.model.metrics import auc, class_metrics
from tensormachines.core.model.model import Answers, Model
from tensormachines.core.priors import GAIN_TO_ADVISE
from tensormachines.core.samples import Label, Skipped
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.training.result import Result
from tensormachines.core.training.strangers import strangers_report

_MOST_SUSPECTS = 50
_HISTOGRAM_BINS = 24
_NOTHING_HELD_OUT = (
    "Nothing can be held out: each class has only one sample, one group, or near-copies of one. "
    "Probabilities and the anomaly threshold rest on disturbed copies; add samples to measure them."
)


@dataclass(frozen=True)
class Provenance:
    """What reading the samples found. started: when that began, by time.perf_counter."""

    labels_from: str = "field"
    skipped: Sequence[Skipped] = ()
    notes: Sequence[str] = ()
    started: float | None = None
    warnings: Sequence[str] = ()
    several_faces: Sequence[dict[str, Any]] = ()


@dataclass(frozen=True)
class Checks:
    """On samples that steered nothing.

    other_labels: the answers for those beside the normal class. test: metrics on a test split.
    """

    other_labels: Answers | None
    test: dict[str, Any] | None


def write_report(
    model: Model,
    recipe: Recipe,
    result: Result,
    data: TrainingSet,
    sources: Sequence[str] | None,
    provenance: Provenance,
    checks: Checks,
) -> dict[str, Any]:
    params, fitted, classes = dict(result.params), result.fit, model.classes
    approximations = result.approximations + ([fitted.approximate] if fitted else [])
    anomaly = _anomaly(result, data, model.false_alarm_rate)
    anomaly |= strangers_report(model, anomaly["threshold"])
    validation = _validation(result, data, classes) | _against(checks.other_labels, result)
    notes = [
        *provenance.notes,
        *recipe.notes,
        _rank_advice(recipe, validation["accuracy"]),
        *approximations,
        _too_few_for_rate(anomaly),
    ]
    started = provenance.started
    return {
        "warnings": list(dict.fromkeys([*provenance.warnings, *recipe.warnings])),
        "algorithm": params.pop("algorithm"),
        "params": {"shape": list(model.input_spec.frame_shape)} | params,
        "n_samples": len(data),
        "sample_shape": list(model.sample_shape),
        "classes": classes,
        "class_counts": np.bincount(data.classes).tolist() if classes else [],
        "validation": validation,
        "tried": recipe.tried,
        "convergence": {
            "converged": fitted.converged if fitted else True,
            "iterations": fitted.iterations if fitted else 1,
            "objective": [float(value) for value in fitted.objective] if fitted else [],
        },
        "approximate": any(approximations),
        "anomaly": anomaly,
        "suspects": _suspects(result, data, classes, sources),
        "notes": [note for note in notes if note],
        "crop": "face" if model.finder else "none",
        "several_faces": list(provenance.several_faces),
        "skipped": list(provenance.skipped),
        "labels_from": provenance.labels_from,
        "test": checks.test,
        "seconds": started and round(time.perf_counter() - started, 3),
    }


def _rank_advice(recipe: Recipe, accuracy: float | None) -> str | None:
    rank = recipe.parts[0].spec.rank
    unbound = [trial["accuracy"] for trial in recipe.tried if trial["params"]["rank"] == "full"]
    if rank is None or accuracy is None or max(unbound, default=0) < accuracy + GAIN_TO_ADVISE:
        return None
    return (
        f"Rank {rank} is too low for this data: it validated at {accuracy:.0%}, and full rank at "
        f"{max(unbound):.0%}. Leave `algorithm` and `rank` out, or give `rank=full`."
    )


def _too_few_for_rate(anomaly: dict[str, Any]) -> str | None:
    asked, expected = anomaly["false_alarm_rate"], anomaly["expected_false_alarm_rate"]
    if (expected or 0) <= asked:
        return None
    return (
        f"There are too few independent samples to promise a false-alarm rate of {asked:g}: "
        f"expect up to {expected:.2g}."
    )


def _validation(result: Result, data: TrainingSet, classes: list[Label]) -> dict[str, Any]:
    validation: dict[str, Any] = {
        "method": result.method,
        "n_held_out": len(result.tested),
        "n_groups": int(data.groups.max()) + 1,
    }
    if not len(result.tested):
        return validation | {"accuracy": None, "reason": _NOTHING_HELD_OUT}
    if result.scores is None:
        return validation | {
            "accuracy": None,
            "reason": "A one-class model has no classes to confuse.",
        }
    truth, predicted = data.classes[result.tested], result.scores.argmax(axis=1)
    return validation | class_metrics(truth, predicted, classes)


def _against(others: Answers | None, result: Result) -> dict[str, float | None]:
    """Held-out normal samples against those with other labels."""
    if others is None or not len(result.tested):
        return {}
    scores = np.concatenate([result.anomaly_scores, others.anomaly_score])
    return {
        "auc": auc(scores, np.arange(len(scores)) >= len(result.tested)),
        "detection_rate": float(others.is_anomaly.mean()),
    }


def _anomaly(result: Result, data: TrainingSet, rate: float) -> dict[str, Any]:
    independent = len(np.unique(data.groups[result.tested]))
    counts, edges = np.histogram(result.anomaly.ordinary.round(6), _HISTOGRAM_BINS)
    return {
        "threshold": result.anomaly.threshold(rate),
        "false_alarm_rate": rate,
        "expected_false_alarm_rate": max(rate, 1 / (independent + 1)) if independent else None,
        "histogram": {"edges": edges.tolist(), "counts": counts.tolist()},
    }


def _suspects(
    result: Result, data: TrainingSet, classes: list[Label], sources: Sequence[str] | None
) -> list[dict[str, Any]]:
    """Samples that, held out, were firmly taken for another class, or stand far from the rest."""

    def naming(place: int) -> dict[str, Any]:
        index = int(data.origin[result.tested[place]])
        return {"index": index, "source": sources[index] if sources else None}

    if not len(result.tested):
        return []
    if result.scores is None or not isinstance(result.head, Classifier):
        scores = result.anomaly_scores
        lower, upper = np.percentile(scores, [25, 75])
        places = [
            p for p in np.argsort(-scores)[:_MOST_SUSPECTS] if scores[p] > 4 * upper - 3 * lower
        ]
        return [naming(place) | {"anomaly_score": float(scores[place])} for place in places]
    chances = softmax(result.scores, result.head.sharpness)
    truth, predicted = data.classes[result.tested], chances.argmax(axis=1)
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
