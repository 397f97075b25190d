"""The training report: what was chosen, how well it does, and what deserves a second look."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensormachines.core.model.curve import threshold_curve
from tensormachines.core.model.heads import Classifier
from tensormachines.core.model.metrics import auc, class_metrics, show_labels
from tensormachines.core.model.model import Answers, Model
from tensormachines.core.options import Options
from tensormachines.core.priors import GAIN_TO_ADVISE
from tensormachines.core.samples import Label, Skipped, label_key
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.training import intervals
from tensormachines.core.training.people import people_notes
from tensormachines.core.training.result import Result
from tensormachines.core.training.strangers import cost_of_stranger_rate, strangers_report
from tensormachines.core.training.suspects import MOST_SUSPECTS, mislabelled

_NO_CLASSES = "A one-class model has no classes to confuse."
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
    options: Options,
    recipe: Recipe,
    result: Result,
    data: TrainingSet,
    sources: Sequence[str] | None,
    provenance: Provenance,
    checks: Checks,
) -> dict[str, Any]:
    params, fitted, classes = dict(result.params), result.fit, model.classes
    if len(classes) > 2 and params.get("multiclass") == "ovr" and "c2" in params:
        params["c2"] = params["c1"]  # the weight in every plane
    approximations = result.approximations + ([fitted.approximate] if fitted else [])
    anomaly = _anomaly(model, result, data)
    validation = _validation(result, data, classes) | _against(checks.other_labels, result)
    notes = [
        *provenance.notes,
        *recipe.notes,
        _rank_advice(options.rank, recipe, validation["accuracy"]),
        *approximations,
        *people_notes(result, classes),
        _too_few_for_rate(anomaly),
        _untested(validation),
    ]
    started = provenance.started
    return {
        "warnings": [*provenance.warnings, *recipe.warnings, *cost_of_stranger_rate(anomaly)],
        "algorithm": params.pop("algorithm"),
        "params": {"shape": list(model.input_spec.frame_shape)} | params,
        "n_samples": len(data),
        "sample_shape": list(model.sample_shape),
        "classes": classes,
        "normal": None if classes else model.normal,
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


def _rank_advice(rank: int | str | None, recipe: Recipe, accuracy: float | None) -> str | None:
    unbound = [trial["accuracy"] for trial in recipe.tried if trial["params"]["rank"] == "full"]
    if not isinstance(rank, int) or accuracy is None:
        return None
    if max(unbound, default=0) < accuracy + GAIN_TO_ADVISE:
        return None
    return (
        f"Rank {rank} is too low for this data: it validated at {accuracy:.0%}, and full rank at "
        f"{max(unbound):.0%}. Leave `rank` out, or give `rank=full`."
    )


def _too_few_for_rate(anomaly: dict[str, Any]) -> str | None:
    asked, expected = anomaly["false_alarm_rate"], anomaly["expected_false_alarm_rate"]
    if (expected or 0) <= asked:
        return None
    return (
        f"There are too few independent samples to promise a false-alarm rate of {asked:g}: "
        f"expect about {expected:.2g}, and up to {anomaly['false_alarm_interval'][1]:.2g}."
    )


def _untested(validation: dict[str, Any]) -> str | None:
    if not (validation["n_held_out"] and (classes := validation["untested_classes"])):
        return None
    return (
        "These classes have too few independent samples to be tested, so the accuracy says nothing "
        f"of them: {show_labels([label_key(label) for label in classes])}. Add samples of each."
    )


def _validation(result: Result, data: TrainingSet, classes: list[Label]) -> dict[str, Any]:
    untested = np.setdiff1d(np.arange(len(classes)), data.classes[result.tested])
    validation: dict[str, Any] = {
        "method": result.method,
        "n_held_out": len(result.tested),
        "n_groups": int(data.units.max()) + 1,
        "untested_classes": [classes[place] for place in untested],
    }
    if not len(result.tested) or result.scores is None:
        reason = _NO_CLASSES if len(result.tested) else _NOTHING_HELD_OUT
        return validation | {"accuracy": None, "accuracy_interval": None, "reason": reason}
    predicted = result.scores.argmax(axis=1) if result.predicted is None else result.predicted
    validation |= class_metrics(data.classes[result.tested], predicted, classes)
    interval = intervals.accuracy_interval(validation["accuracy"], _independent(result, data))
    return validation | {"accuracy_interval": interval}


def _independent(result: Result, data: TrainingSet) -> int:
    return len(np.unique(data.units[result.tested]))


def _against(others: Answers | None, result: Result) -> dict[str, Any]:
    """Held-out normal samples against those with other labels."""
    if others is None or not len(result.tested):
        return {}
    scores = np.concatenate([result.anomaly_scores, others.anomaly_score])
    return {
        "auc": auc(scores, np.arange(len(scores)) >= len(result.tested)),
        "detection_rate": float(others.is_anomaly.mean()),
    } | threshold_curve(result.anomaly_scores, others.anomaly_score)


def _anomaly(model: Model, result: Result, data: TrainingSet) -> dict[str, Any]:
    count, rate = _independent(result, data), model.false_alarm_rate
    counts, edges = np.histogram(result.anomaly.ordinary.round(6), _HISTOGRAM_BINS)
    anomaly: dict[str, Any] = {
        "threshold": result.anomaly.threshold(rate),
        "false_alarm_rate": rate,
        "expected_false_alarm_rate": intervals.expected_false_alarm_rate(rate, count)
        if count
        else None,
        "false_alarm_interval": None,
        "histogram": {"edges": edges.tolist(), "counts": counts.tolist()},
    }
    anomaly |= strangers_report(model, anomaly["threshold"])
    if count:
        scores, classes = result.anomaly_scores, data.classes[result.tested]
        anomaly["false_alarm_interval"] = intervals.false_alarm_interval(
            anomaly["expected_false_alarm_rate"], intervals.effective_count(scores, classes, count)
        )
    return anomaly


def _suspects(
    result: Result, data: TrainingSet, classes: list[Label], sources: Sequence[str] | None
) -> list[dict[str, Any]]:
    """Samples that, held out, were firmly taken for another class, or stand far from the rest."""

    def naming(sample: int) -> dict[str, Any]:
        index = int(data.origin[sample])
        return {"index": index, "source": sources[index] if sources else None}

    if not len(result.tested):
        return []
    if result.scores is None or not isinstance(result.head, Classifier):
        scores = result.anomaly_scores
        return [
            naming(result.tested[place]) | {"anomaly_score": float(scores[place])}
            for place in np.argsort(-scores)[:MOST_SUSPECTS]
            if result.anomaly.is_suspect(scores[place]) or place in result.strays
        ]
    if (found := result.mislabelled) is None:
        truth = data.classes[result.tested]
        found = mislabelled(result.tested, result.scores, truth, result.head.sharpness)
    return [
        naming(sample)
        | {
            "label": classes[data.classes[sample]],
            "predicted": classes[other],
            "probability": chance,
        }
        for sample, other, chance in found
    ]
