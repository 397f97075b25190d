"""A candidate model, and how it did on samples that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tensormachines.core.features import Gradients, View
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.model.calibration import own_and_best_rival
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet

_ALGORITHMS = {"twin_hinge": "tstm", "hinge": "stm", "one_class_hinge": "ocstm"}
_SHARPNESSES = np.array([0.5, 1, 2, 3, 4.5, 7, 10, 15])
_NATS_AN_ERROR = 2.5
_SHIFT = 0.035


@dataclass(frozen=True)
class Candidate:
    """Each picture may also be trained on `mirrored` left to right, and `shifted` a little."""

    view: View
    spec: MachineSpec
    mirrored: bool = False
    shifted: bool = False

    @property
    def algorithm(self) -> str:
        least_squares = "lls-tstm" if self.spec.sigma is None else "nls-tstm"
        return _ALGORITHMS.get(self.spec.loss, least_squares)

    @property
    def copies(self) -> int:
        return (1 + self.mirrored) * (1 + 4 * self.shifted)

    def with_copies(self, frames: Array, tensors: Array, *columns: Array) -> tuple[Array, ...]:
        """The frames' tensors and then their copies, with values (sample,) repeated to match."""
        if self.shifted:
            tensors = np.concatenate([tensors, *map(self.view, _shifted(frames))])
        if self.mirrored and isinstance(self.view, Gradients):
            tensors = np.concatenate([tensors, self.view.mirror(tensors)])
        return tensors, *(np.resize(column, len(tensors)) for column in columns)

    def params(self) -> dict[str, Any]:
        spec = self.spec
        params = {"algorithm": self.algorithm, "rank": spec.rank or "full"} | self.view.params()
        params |= {"kernel": "linear" if spec.sigma is None else "rbf", "sigma": spec.sigma}
        if spec.loss == "one_class_hinge":
            return params | {"nu": spec.nu}
        twin = {"c1": spec.c1, "c2": spec.c2, "ridge": spec.ridge}
        hinge = {"c": spec.c} if spec.c else {"firmness": spec.firmness}
        params |= hinge if spec.loss == "hinge" else twin
        copies = {"mirrored": self.mirrored, "shifted": self.shifted}
        return params | {"multiclass": spec.multiclass} | copies


@dataclass(frozen=True)
class Trial:
    """scores: (sample, class), meaningful for testable samples. loss: a smoothed share of errors.

    cost: the loss in errors, plus the doubt that the candidate had to overcome. Validation on few
    samples is noisy, so an unlikely candidate must win by more than a likely one.
    """

    candidate: Candidate
    scores: Array
    loss: float
    accuracy: float
    cost: float

    @classmethod
    def judge(cls, candidate: Candidate, scores: Array, data: TrainingSet, doubt: float) -> Self:
        own, rival = own_and_best_rival(scores[data.testable], data.classes[data.testable])
        margins = own - rival
        loss, accuracy = _margin_loss(margins), float((margins > 0).mean())
        return cls(candidate, scores, loss, accuracy, loss * len(margins) + doubt)

    def summary(self) -> dict[str, Any]:
        return {"params": self.candidate.params(), "loss": self.loss, "accuracy": self.accuracy}


def best_of(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.cost)


def _margin_loss(margins: Array) -> float:
    """Logistic loss at the margins' best scale: unlike accuracy, it does not tie at 100%."""
    logits = _SHARPNESSES[:, None] * (margins / (np.abs(margins).mean() or 1.0))
    losses = np.logaddexp(0, -logits) + 0.5 / (len(margins) + 1) * logits
    return float(losses.mean(axis=1).min()) / _NATS_AN_ERROR


def _shifted(frames: Array) -> list[Array]:
    """The pictures moved a little up, down, left and right."""
    height, width = frames.shape[1:3]
    step = max(1, round(_SHIFT * (height * width) ** 0.5))
    rows, columns = np.arange(height), np.arange(width)
    return [
        frames.take(places + move, axis, mode="clip")
        for axis, places in ((1, rows), (2, columns))
        for move in (-step, step)
    ]
