"""A trained model: everything between a user's sample and its answer."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.errors import DataError
from tensormachines.core.features import Gradients
from tensormachines.core.machines.machine import Machine
from tensormachines.core.model.calibration import AnomalyScale, softmax
from tensormachines.core.model.heads import Classifier, Detector, viewed_by
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, Label, Samples

_BATCH_VALUES = 1 << 22
_OFF_SCALE_MARGIN = 10.0


@dataclass(frozen=True)
class Answers:
    """class_index: (sample,) into the model's classes. probabilities: (sample, class).

    Both are None for a one-class model.
    """

    class_index: Array | None
    probabilities: Array | None
    anomaly_score: Array
    is_anomaly: Array


@dataclass(frozen=True)
class Model:
    """classes: empty for a one-class model, whose label, if it had one, is `normal`.
    mean_tensors: for each part of the head, what stands in for whatever an explanation hides.
    patterns: (class, row, column), what each of the first planes responds to.
    """

    input_spec: InputSpec
    head: Classifier | Detector
    anomaly: AnomalyScale
    false_alarm_rate: float
    classes: list[Label]
    normal: Label | None
    mean_tensors: list[Array]
    patterns: Array
    report: dict[str, Any]

    def predict(self, samples: Samples, false_alarm_rate: float | None = None) -> Answers:
        if not len(samples):
            raise DataError("There are no samples: send at least one.")
        frames = self.input_spec.frames(samples)
        off_scale = self.input_spec.off_scale(frames)
        scores, strangeness = self._judge(frames)
        rate = false_alarm_rate
        threshold = self._threshold if rate is None else self.anomaly.threshold(rate)
        if off_scale is not None:
            least = max(threshold, self.anomaly.ordinary[-1]) + _OFF_SCALE_MARGIN
            strangeness[off_scale] = np.maximum(strangeness[off_scale], least)
        if scores is None or not isinstance(self.head, Classifier):
            return Answers(None, None, strangeness, strangeness > threshold)
        probabilities = softmax(scores, self.head.sharpness)
        if off_scale is not None:  # nearly even odds, which keep the order of the classes
            probabilities[off_scale] = 0.99 / len(self.classes) + 0.01 * probabilities[off_scale]
        return Answers(scores.argmax(axis=1), probabilities, strangeness, strangeness > threshold)

    def _judge(self, frames: Array) -> tuple[Array | None, Array]:
        """Class scores (sample, class), if there are classes, and anomaly scores (sample,)."""
        if frames.size <= _BATCH_VALUES:
            whole, signals = self.head.judge(viewed_by(self.head, frames))
            return whole, self.anomaly.score(signals)
        parts = chunks(len(frames), frames[0].size, _BATCH_VALUES)
        results = [self.head.judge(viewed_by(self.head, frames[part])) for part in parts]
        scores = [result[0] for result in results if result[0] is not None]
        signals = np.concatenate([result[1] for result in results])
        return np.concatenate(scores) if scores else None, self.anomaly.score(signals)

    @cached_property
    def _threshold(self) -> float:
        return self.anomaly.threshold(self.false_alarm_rate)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return self.input_spec.shape

    @property
    def takes_pictures(self) -> bool:
        """Whether it was trained on pictures, and so resizes any matrix."""
        return self.input_spec.from_pictures

    @property
    def working_side(self) -> int:
        return self.input_spec.working_side

    def conform(self, samples: Samples) -> Samples:
        return self.input_spec.conform(samples)

    def work(self, n_samples: int) -> float:
        """Rough seconds of CPU to answer."""
        return n_samples * self._seconds_per_sample

    @cached_property
    def _seconds_per_sample(self) -> float:
        size = math.prod(self.input_spec.frame_shape)
        return sum(
            size * (2e-8 if isinstance(view, Gradients) else 2e-9) + scorer.flops_per_sample / 3e10
            for view, scorer in self.head.parts
        )

    @cached_property
    def nbytes(self) -> int:
        """Memory held once it has answered: scorers keep rearranged copies of their arrays."""
        machines = [scorer for _, scorer in self.head.parts if isinstance(scorer, Machine)]
        return 2 * _nbytes(self.to_dict()) + sum(machine.nbytes for machine in machines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "intake": asdict(self.input_spec),
            "head": self.head.to_dict(),
            "anomaly": asdict(self.anomaly),
            "false_alarm_rate": self.false_alarm_rate,
            "classes": self.classes,
            "normal": self.normal,
            "mean_tensors": self.mean_tensors,
            "patterns": self.patterns,
            "report": self.report,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        stored = dict(stored)
        head = Classifier if stored["classes"] else Detector
        parts: dict[str, Any] = {
            "input_spec": InputSpec(**stored.pop("intake")),
            "head": head.from_dict(stored["head"]),
            "anomaly": AnomalyScale(**stored["anomaly"]),
        }
        return cls(**stored | parts)


def _nbytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, dict):
        return sum(map(_nbytes, value.values()))
    return sum(map(_nbytes, value)) if isinstance(value, list | tuple) else 16
