"""What a model computes from frames: class scores, and signals of strangeness."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tensormachines.core.features import View, view_from_dict, view_to_dict
from tensormachines.core.machines.machine import Machine
from tensormachines.core.machines.residual import Residual
from tensormachines.core.samples import Array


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

    def judge(self, viewed: list[Array]) -> tuple[Array, Array]:
        """Scores (sample, class) and signals (sample, signal), from each part's tensors."""
        (tensors,) = viewed
        scores = self.machine.scores(tensors)
        offsets = self.centres.take(scores.argmax(axis=1), axis=0)
        offsets -= tensors.reshape(len(tensors), -1)
        return scores, class_signals(scores, np.vecdot(offsets, offsets))

    @property
    def parts(self) -> list[tuple[View, Machine]]:
        return [(self.view, self.machine)]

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

    parts: list[tuple[View, Machine | Residual]]

    def judge(self, viewed: list[Array]) -> tuple[None, Array]:
        signals = [
            scorer.signal(scorer(tensors))
            if isinstance(scorer, Residual)
            else -scorer.scores(tensors)[:, 0]
            for (_, scorer), tensors in zip(self.parts, viewed, strict=True)
        ]
        return None, np.stack(signals, axis=1, dtype=np.float64)

    def to_dict(self) -> dict[str, Any]:
        return {"parts": [(view_to_dict(view), scorer.to_dict()) for view, scorer in self.parts]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        def scorer(part: dict[str, Any]) -> Machine | Residual:
            return Residual(**part) if "whitening" in part else Machine.from_dict(part)

        return cls([(view_from_dict(view), scorer(part)) for view, part in stored["parts"]])


def viewed_by(head: Classifier | Detector, frames: Array) -> list[Array]:
    """The tensors that each part of a head takes."""
    return [view(frames) for view, _ in head.parts]
