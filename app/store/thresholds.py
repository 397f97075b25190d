"""Thresholds that are kept without training, and how they pass to the next version."""

from typing import Any, NamedTuple

from tensormachines.core.errors import OptionError
from tensormachines.core.model.model import Model

RATES = ("false_alarm_rate", "stranger_rate")


class KeptThreshold(NamedTuple):
    """asked: `threshold` or one of the rates, with its value."""

    value: float
    asked: dict[str, float]

    @classmethod
    def for_model(cls, model: Model, asked: dict[str, float]) -> "KeptThreshold":
        return cls(
            asked["threshold"] if "threshold" in asked else model.threshold_for(**asked), asked
        )


def carried_over(
    kept: KeptThreshold, old_report: dict[str, Any], old: Model | None, new: Model
) -> KeptThreshold | None:
    """A rate stays that rate, and a number stays that number while scores mean the same.

    Otherwise the number moves to the same place among the held-out scores of ordinary samples.
    old: None if its file is damaged, and those scores with it.
    """
    if "threshold" not in kept.asked:
        try:
            return KeptThreshold.for_model(new, kept.asked)
        except OptionError:  # the rate does not apply to the new version
            return None
    if _scale(old_report) == _scale(new.report):
        return kept
    if old is None:
        return None
    ordinary = old.anomaly.ordinary
    rate = max(1, int((ordinary > kept.value).sum())) / (len(ordinary) + 1)
    value = new.threshold_for(false_alarm_rate=rate)
    # A face model's score is a cosine and any other's a count of spreads, so no distance passes.
    if old.hides_strangers == new.hides_strangers:
        value += kept.value - old.threshold_for(false_alarm_rate=rate)
    return KeptThreshold(value, {"threshold": value})


def _scale(report: dict[str, Any]) -> tuple[object, ...]:
    features = report["params"].get("features")
    # Of one person or many, a face model's scores are cosines.
    return (features,) if features == "face" else (report["algorithm"], features)
