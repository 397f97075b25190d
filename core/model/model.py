"""A trained model: everything between a user's sample and its answer."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.compute import Compute
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.faces.finder import FaceFinder
from tensormachines.core.faces.registry import FINDERS
from tensormachines.core.features.inputs import Features
from tensormachines.core.machines.patches import PatchScorer
from tensormachines.core.model.calibration import AnomalyScale, softmax
from tensormachines.core.model.defect_maps import DefectMap
from tensormachines.core.model.format_1 import is_format_1, upgraded
from tensormachines.core.model.heads import Classifier, Detector, Outputs, viewed_by
from tensormachines.core.model.people import PeopleClassifier
from tensormachines.core.model.preprocessor import Preprocessor
from tensormachines.core.model.strangers import StrangerCurve
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, Label, Samples

_BATCH_VALUES = 1 << 22
_OFF_SCALE_MARGIN = 10.0
_FLOPS = 3e10
_PLAIN = Compute()


@dataclass(frozen=True)
class Answers:
    """class_index: (sample,) into the model's classes. probabilities: (sample, class).

    Both are None for a one-class model. maps: where each sample is odd, if its scorer can tell.
    """

    class_index: Array | None
    probabilities: Array | None
    anomaly_score: Array
    is_anomaly: Array
    maps: Sequence[DefectMap] | None = None

    def __post_init__(self) -> None:
        total = np.add.reduce(self.anomaly_score)  # finite only if every term is
        if self.probabilities is not None:
            total += np.add.reduce(self.probabilities[:, 0])  # a NaN spreads along its row
        if not math.isfinite(total):
            raise DataError(
                "The model gave a score that is not a finite number: check the samples for extreme "
                "values. If ordinary samples do the same, the model is damaged: train it again."
            )


@dataclass(frozen=True)
class Model:
    """finder: what cuts its samples out of photos, if they are faces.
    classes: empty for a one-class model, whose label, if it had one, is `normal`.
    mean_tensors: for each part of the head, what stands in for whatever an explanation hides.
    patterns: (class, row, column), what each of the first planes responds to.
    recipe: the settings that were selected, for the versions that build on it.
    left_out: the indices of the training samples in which no face was found.
    of_people: its classes are people, or are taken for people.
    strangers: how many get through at each threshold, where that can be told.
    stranger_rate: if given, it sets the threshold in place of the false alarm rate.
    kept_threshold: one that a user chose in place of either rate.
    """

    input_spec: InputSpec
    finder: FaceFinder | None
    head: Classifier | Detector
    anomaly: AnomalyScale
    false_alarm_rate: float
    classes: list[Label]
    normal: Label | None
    mean_tensors: list[Array]
    patterns: Array
    recipe: dict[str, Any]
    left_out: list[int]
    report: dict[str, Any]
    of_people: bool = False
    strangers: StrangerCurve | None = None
    stranger_rate: float | None = None
    kept_threshold: float | None = None

    @cached_property
    def hides_strangers(self) -> bool:
        """Whether it is a face model, which gives no label where `is_anomaly` is set."""
        return self.head.parts[0][0].identifies

    @cached_property
    def preprocessor(self) -> Preprocessor:
        """What each picture goes through before `predict`."""
        extractors = {one.key: one for view, _ in self.head.parts for one in view.extractors}
        return Preprocessor(self.working_side, self.finder, tuple(extractors.values()))

    def features(self, samples: Samples, compute: Compute = _PLAIN) -> Features:
        originals = self.input_spec.originals(samples) if self.preprocessor.extractors else None
        return Features(self.input_spec.frames(samples), originals, compute)

    def predict(
        self, samples: Samples, false_alarm_rate: float | None = None, compute: Compute = _PLAIN
    ) -> Answers:
        """samples: already cut to their faces, if the model has a finder."""
        if not len(samples):
            raise DataError("There are no samples: send at least one.")
        features = self.features(samples, compute)
        off_scale = self.input_spec.off_scale(features.frames)
        scores, signals, maps = self._outputs(features)
        anomaly_score, rate = self.anomaly.score(signals), false_alarm_rate
        threshold = self.threshold if rate is None else self.anomaly.threshold(rate)
        if off_scale is not None:
            least = max(threshold, self.anomaly.ordinary[-1]) + _OFF_SCALE_MARGIN
            anomaly_score[off_scale] = np.maximum(anomaly_score[off_scale], least)
        is_anomaly = anomaly_score > threshold
        if scores is None or not isinstance(self.head, Classifier):
            centre, spread = float(self.anomaly.centre[0]), float(self.anomaly.spread[0])
            defects = [DefectMap(one, centre, spread) for one in maps] if maps else None
            return Answers(None, None, anomaly_score, is_anomaly, defects)
        probabilities = softmax(scores, self.head.sharpness)
        if off_scale is not None:  # nearly even odds, which keep the order of the classes
            probabilities[off_scale] = 0.99 / len(self.classes) + 0.01 * probabilities[off_scale]
        return Answers(scores.argmax(axis=1), probabilities, anomaly_score, is_anomaly)

    def _outputs(self, features: Features) -> Outputs:
        if features.frames.size <= _BATCH_VALUES:
            return self.head.outputs(viewed_by(self.head, features))
        parts = chunks(len(features), features.frames[0].size, _BATCH_VALUES)
        results = [self.head.outputs(viewed_by(self.head, features.take(part))) for part in parts]
        scores = [result.scores for result in results if result.scores is not None]
        return Outputs(
            np.concatenate(scores) if scores else None,
            np.concatenate([result.signals for result in results]),
            [one for result in results for one in result.maps or ()] or None,
        )

    @cached_property
    def threshold(self) -> float:
        """The anomaly score past which a sample is flagged, unless a request gives a rate."""
        if self.kept_threshold is not None:
            return self.kept_threshold
        if self.strangers and self.stranger_rate:
            return self.strangers.threshold(self.stranger_rate)
        return self.anomaly.threshold(self.false_alarm_rate)

    def threshold_for(
        self, false_alarm_rate: float | None = None, stranger_rate: float | None = None
    ) -> float:
        if stranger_rate is None:
            return self.anomaly.threshold(false_alarm_rate) if false_alarm_rate else self.threshold
        if self.strangers is None:
            raise OptionError(
                "`stranger_rate` needs a model of people or of at least three classes: give "
                "`false_alarm_rate` instead.",
                "false_alarm_rate",
            )
        return self.strangers.threshold(stranger_rate)

    def with_threshold(self, threshold: float) -> Self:
        return replace(self, kept_threshold=threshold)

    @cached_property
    def has_maps(self) -> bool:
        """Whether its answers say where a picture is odd."""
        return isinstance(self.head.parts[0][1], PatchScorer)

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
            view.seconds(size) + scorer.flops_per_sample / _FLOPS
            for view, scorer in self.head.parts
        )

    @cached_property
    def nbytes(self) -> int:
        """Memory held once it has answered: scorers keep rearranged copies of their arrays."""
        return 2 * _nbytes(self.to_dict()) + sum(scorer.nbytes for _, scorer in self.head.parts)

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "input_spec": asdict(self.input_spec),
            "finder": self.finder and self.finder.kind,
            "head": self.head.to_dict(),
            "anomaly": asdict(self.anomaly),
            "strangers": self.strangers and self.strangers.thresholds,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        stored = upgraded(stored) if is_format_1(stored) else stored
        classifier = PeopleClassifier if "owners" in stored["head"] else Classifier
        head, curve = classifier if stored["classes"] else Detector, stored.get("strangers")
        parts: dict[str, Any] = {
            "input_spec": InputSpec(**stored["input_spec"]),
            "finder": stored["finder"] and FINDERS[stored["finder"]],
            "head": head.from_dict(stored["head"]),
            "anomaly": AnomalyScale(**stored["anomaly"]),
            "strangers": None if curve is None else StrangerCurve(curve),
        }
        return cls(**stored | parts)


def _nbytes(value: object) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, dict):
        return sum(map(_nbytes, value.values()))
    return sum(map(_nbytes, value)) if isinstance(value, list | tuple) else 16
