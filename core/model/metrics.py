"""How well answers agree with labels, for training reports and for evaluation."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.curve import threshold_curve
from tensormachines.core.model.defect_maps import pixel_auc
from tensormachines.core.model.model import Model
from tensormachines.core.samples import Array, Label, Samples, label_key

_LARGEST_MATRIX = 200
_LISTED_CONFUSIONS = 50


def class_metrics(truth: Array, predicted: Array, classes: Sequence[Label]) -> dict[str, Any]:
    """truth, predicted: (sample,) indices into classes. The matrix is [true][predicted]."""
    count, right = len(classes), truth == predicted
    support, claimed, hits = (
        np.bincount(indices, minlength=count).tolist()
        for indices in (truth, predicted, truth[right])
    )
    mistakes = Counter(zip(truth[~right].tolist(), predicted[~right].tolist(), strict=True))
    matrix = None
    if count <= _LARGEST_MATRIX:
        matrix = np.bincount(truth * count + predicted, minlength=count**2).reshape(count, count)
    return {
        "accuracy": float(right.mean()) if len(right) else None,
        "per_class": [
            {
                "label": label,
                "precision": hit / claims if claims else None,
                "recall": hit / members if members else None,
                "support": members,
            }
            for label, hit, claims, members in zip(classes, hits, claimed, support, strict=True)
        ],
        "confusion_matrix": None if matrix is None else matrix.tolist(),
        "confusions": [
            {"label": classes[true], "predicted": classes[taken], "count": times}
            for (true, taken), times in mistakes.most_common(_LISTED_CONFUSIONS)
        ],
    }


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive sample outscores a negative one; None without both."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, scores[positive], "left")
    not_above = np.searchsorted(negatives, scores[positive], "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def calibration_error(confidence: Array, right: Array) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def evaluate(
    model: Model,
    samples: Samples,
    labels: Sequence[Label] | None,
    normal: Label | None = None,
    false_alarm_rate: float | None = None,
    compute: Compute | None = None,
    masks: Sequence[Array | None] | None = None,
) -> dict[str, Any]:
    """Metrics on labelled samples. A label that the model does not know marks an anomaly.

    masks: for each picture that has one, True on its defects.
    """
    keys = label_keys(labels, len(samples))
    known = model.classes or [_normal_label(model, normal, keys)]
    places = {label_key(label): index for index, label in enumerate(known)}
    truth = np.array([places.get(key, -1) for key in keys])
    answers, strange = model.predict(samples, false_alarm_rate, compute or Compute()), truth < 0
    result: dict[str, Any] = {"n_samples": len(keys), "n_anomalies": int(strange.sum())}
    if answers.class_index is None or answers.probabilities is None:
        result["accuracy"] = float((answers.is_anomaly == strange).mean())
        if masks is not None and answers.maps:
            known_pixels = [
                at for at, mask in enumerate(masks) if mask is not None or not strange[at]
            ]
            result["pixel_auc"] = pixel_auc((answers.maps[at], masks[at]) for at in known_pixels)
    else:
        truth, predicted = truth[~strange], answers.class_index[~strange]
        confidence = answers.probabilities[~strange].max(axis=1)
        result |= {"classes": known} | class_metrics(truth, predicted, known)
        result["calibration_error"] = (
            calibration_error(confidence, truth == predicted) if len(truth) else None
        )
    return result | {
        "auc": auc(answers.anomaly_score, strange),
        "detection_rate": _share(answers.is_anomaly[strange]),
        "false_alarm_rate": _share(answers.is_anomaly[~strange]),
        # Where only anomalies were sent, the model's held-out scores stand for the ordinary.
        **threshold_curve(
            model.anomaly.ordinary if strange.all() else answers.anomaly_score[~strange],
            answers.anomaly_score[strange],
        ),
    }


def label_keys(labels: Sequence[Label] | None, n_samples: int, field: str = "labels") -> list[str]:
    if labels is None:
        raise DataError("The samples have no labels: put them in class folders, or give `labels`.")
    if len(labels) != n_samples:
        raise DataError(
            f"There are {n_samples} samples but {len(labels)} `{field}`: give one for each sample."
        )
    return [label_key(label) for label in labels]


def show_labels(keys: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(keys))
    return ", ".join(map(repr, distinct[:10])) + (", …" if len(distinct) > 10 else "")


def _normal_label(model: Model, normal: Label | None, keys: list[str]) -> Label:
    """The normal label need not occur if there is one label, or if the caller confirms it."""
    named = model.normal if normal is None else normal
    confirmed = (
        normal is not None
        and model.normal is not None
        and label_key(normal) == label_key(model.normal)
    )
    if named is not None and (confirmed or label_key(named) in keys or len(set(keys)) == 1):
        return named
    choices = dict.fromkeys([*keys, *([] if model.normal is None else [label_key(model.normal)])])
    if normal is not None:
        message = f"`normal={normal}` is not among the labels: {show_labels(keys)}."
    else:
        message = (
            "The model is one-class: give `normal`, the label of the ordinary samples, as one of "
            f"{show_labels(list(choices))}."
        )
    raise OptionError(message, field="normal", choices=choices)


def _share(flags: Array) -> float | None:
    return float(flags.mean()) if len(flags) else None
