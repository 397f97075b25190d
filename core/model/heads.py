"""What a model computes from its views' tensors: class scores, and signals of anomaly."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tensormachines.core.features.inputs import Features
from tensormachines.core.features.registry import view_from_dict, view_to_dict
from tensormachines.core.features.view import View
from tensormachines.core.machines.machine import Machine
from tensormachines.core.machines.patches import PatchScorer
from tensormachines.core.machines.people import PeopleScorer
from tensormachines.core.machines.residual import Residual
from tensormachines.core.machines.scorer import PatchMap, PlaneScorer, Scorer
from tensormachines.core.samples import Array

SCORERS: dict[str, type[Scorer]] = {
    scorer.kind: scorer for scorer in (PatchScorer, PeopleScorer, PlaneScorer, Residual)
}


class Outputs(NamedTuple):
    """scores: (sample, class), if there are classes. signals: (sample, signal), higher if odder.

    maps: those of the first scorer that gives any.
    """

    scores: Array | None
    signals: Array
    maps: Sequence[PatchMap] | None = None


def class_signals(scores: Array, distances: Array) -> Array:
    """(sample, 2): no plane claims the sample; it is far from the centre of the nearest class."""
    return np.array([-np.maximum.reduce(scores, 1), np.log(distances + 1e-30)], np.float64).T


@dataclass(frozen=True)
class Classifier:
    """centres: (class, entry), the mean tensor of each class. sharpness: see calibration."""

    view: View
    machine: Machine
    centres: Array
    sharpness: float

    def outputs(self, viewed: list[Array]) -> Outputs:
        """viewed: the tensors of each part."""
        (tensors,) = viewed
        scores = self.machine.scores(tensors)
        offsets = self.centres.take(scores.argmax(axis=1), axis=0)
        offsets -= tensors.reshape(len(tensors), -1)
        scores = np.asfortranarray(scores)  # reducing over classes then runs along the samples
        return Outputs(scores, class_signals(scores, np.vecdot(offsets, offsets)))

    @property
    def parts(self) -> list[tuple[View, Machine]]:
        return [(self.view, self.machine)]

    @property
    def saturates(self) -> bool:
        return True

    def to_dict(self) -> dict[str, Any]:
        return {
            "view": view_to_dict(self.view),
            "machine": self.machine.to_dict(),
            "centres": self.centres,
            "sharpness": self.sharpness,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        view, machine = view_from_dict(stored["view"]), Machine.from_dict(stored["machine"])
        return cls(view, machine, stored["centres"], stored["sharpness"])


@dataclass(frozen=True)
class Detector:
    """A one-class model: each part gives one signal."""

    parts: list[tuple[View, Scorer]]

    def outputs(self, viewed: list[Array]) -> Outputs:
        scored = [scorer.score(one) for (_, scorer), one in zip(self.parts, viewed, strict=True)]
        signals = np.stack([one.signal for one in scored], axis=1, dtype=np.float64)
        return Outputs(None, signals, next((o.maps for o in scored if o.maps is not None), None))

    @property
    def saturates(self) -> bool:
        return self.parts[0][1].saturates

    def to_dict(self) -> dict[str, Any]:
        return {
            "parts": [
                (view_to_dict(view), scorer.kind, scorer.to_dict()) for view, scorer in self.parts
            ]
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(
            [
                (view_from_dict(view), SCORERS[kind].from_dict(scorer))
                for view, kind, scorer in stored["parts"]
            ]
        )


def viewed_by(head: Classifier | Detector, features: Features) -> list[Array]:
    """The tensors that each part of a head takes."""
    return [view.transform(features) for view, _ in head.parts]
