"""False alarms against detections over all thresholds, and the threshold that does best."""

from typing import Any

import numpy as np

from tensormachines.core.samples import Array

_MOST_POINTS = 200
_MOST_SCORES = 1000


def threshold_curve(ordinary: Array, anomalous: Array) -> dict[str, Any]:
    """`curve`, `suggested_threshold` and `anomalous_scores`, from both kinds of sample.

    Each threshold lies halfway between two scores. The suggestion has the fewest misses plus
    false alarms, as shares; among equals, the most room on both sides.
    """
    scores = np.unique(np.concatenate([ordinary, anomalous]).astype(np.float64))
    thresholds = np.concatenate([[scores[0] - 1], (scores[:-1] + scores[1:]) / 2, [scores[-1] + 1]])
    false_alarms, detections = (_shares_past(own, thresholds) for own in (ordinary, anomalous))
    shown = np.linspace(0, len(scores), min(len(thresholds), _MOST_POINTS - 1)).round().astype(int)
    suggested = None
    if len(ordinary) and len(anomalous):
        room = np.concatenate([[0], np.diff(scores), [0]])
        best = np.lexsort((thresholds, room, (detections - false_alarms).round(12)))[-1]
        suggested, shown = float(thresholds[best]), np.union1d(shown, [best])
    curve = [
        {
            "threshold": float(thresholds[at]),
            "false_alarm_rate": float(false_alarms[at]) if len(ordinary) else None,
            "detection_rate": float(detections[at]) if len(anomalous) else None,
        }
        for at in shown
    ]
    return {
        "curve": curve,
        "suggested_threshold": suggested,
        "anomalous_scores": _evenly_spread(anomalous),
    }


def _evenly_spread(scores: Array) -> list[float]:
    kept = np.linspace(0, len(scores) - 1, min(len(scores), _MOST_SCORES)).round().astype(int)
    return [float(score) for score in np.sort(scores)[kept]]


def _shares_past(scores: Array, thresholds: Array) -> Array:
    past = len(scores) - np.searchsorted(np.sort(scores), thresholds, "right")
    return past / max(1, len(scores))
