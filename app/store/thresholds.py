"""Thresholds that are kept without training, and how they pass to the next version."""

from typing import NamedTuple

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


def carried_over(kept: KeptThreshold, old: Model | None, new: Model) -> KeptThreshold | None:
    """A rate stays that rate, and a number stays that number while scores mean the same.

    Otherwise the number moves to the same place among the held-out scores of ordinary samples.
    """
    if "threshold" not in kept.asked:
        try:
            return KeptThreshold.for_model(new, kept.asked)
        except OptionError:  # the rate does not apply to the new version
            return None
    if old is None or _scale(old) == _scale(new):
        return kept
    ordinary = old.anomaly.ordinary
    rate = max(1, int((ordinary > kept.value).sum())) / (len(ordinary) + 1)
    value = new.threshold_for(false_alarm_rate=rate)
    # A face model's score is a cosine and any other's a count of spreads, so no distance passes.
    if old.hides_strangers == new.hides_strangers:
        value += kept.value - old.threshold_for(false_alarm_rate=rate)
    return KeptThreshold(value, {"threshold": value})


def _scale(model: Model) -> tuple[object, ...]:
    if model.hides_strangers:  # one person or many
        return ("face",)
    return model.report["algorithm"], model.report["params"].get("features")
