"""A candidate model, and how it did on samples that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tensormachines.core import priors
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.view import View
from tensormachines.core.machines.losses import loss_of
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.model.calibration import own_and_best_rival
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.solvers.fit import Fit, fit

_SETTINGS = ("sigma", "c1", "c2", "c", "relative_c", "nu", "ridge", "multiclass")


@dataclass(frozen=True)
class Candidate:
    """Each picture may also be trained on `mirrored` left to right, and `shifted` a little."""

    view: View
    spec: MachineSpec
    mirrored: bool = False
    shifted: bool = False

    @property
    def copies(self) -> int:
        return (1 + self.mirrored) * (1 + 4 * self.shifted)

    def with_copies(self, features: Features, tensors: Array, *columns: Array) -> tuple[Array, ...]:
        """The samples' tensors and then their copies, with values (sample,) repeated to match."""
        if self.shifted:
            shifted = (Features(frames) for frames in _shifted(features.frames))
            tensors = np.concatenate([tensors, *map(self.view.transform, shifted)])
        if self.mirrored:
            tensors = np.concatenate([tensors, self.view.mirror(tensors)])
        return tensors, *(np.resize(column, len(tensors)) for column in columns)

    def params(self, variance: float | None = None) -> dict[str, Any]:
        """variance: of the samples that it was fitted on, which some settings are relative to."""
        spec = self.spec
        params = {"algorithm": spec.algorithm, "rank": spec.rank or "full"} | self.view.params()
        params |= {"kernel": "linear" if spec.sigma is None else "rbf", "sigma": spec.sigma}
        params |= spec.loss.params(spec, variance)
        if spec.loss.one_class:
            return params
        copies = {"mirrored": self.mirrored, "shifted": self.shifted}
        return params | {"multiclass": spec.multiclass} | copies

    @classmethod
    def from_params(cls, view: View, params: dict[str, Any]) -> Self:
        settings = {name: params[name] for name in _SETTINGS if name in params}
        if "relative_c" in settings:  # a report also gives the `c` that it came to
            settings.pop("c", None)
        rank = params.get("rank", "full")
        loss = loss_of(params["algorithm"])
        spec = MachineSpec(loss, None if rank == "full" else rank, **settings)
        return cls(view, spec, params.get("mirrored", False), params.get("shifted", False))

    def fit(self, data: TrainingSet, tensors: Array, folds: Array | None = None) -> Fit:
        """The machine for a classifier, on the set's tensors and their copies."""
        tensors, classes = self.with_copies(data.features, tensors, data.classes)
        compute = data.features.compute
        return fit(
            tensors,
            classes,
            self.spec,
            memory_budget=compute.memory_budget,
            progress=lambda done: compute.progress(done, "fitting"),
            folds=None if folds is None else np.resize(folds, len(classes)),
        )


@dataclass(frozen=True)
class Trial:
    """scores: (sample, class), meaningful for testable samples. loss: a smoothed share of errors.

    cost: the loss in errors, plus the candidate's prior.
    """

    candidate: Candidate
    scores: Array
    loss: float
    accuracy: float
    cost: float

    @classmethod
    def of(cls, candidate: Candidate, scores: Array, data: TrainingSet, prior: float) -> Self:
        own, rival = own_and_best_rival(scores[data.testable], data.classes[data.testable])
        margins = own - rival
        loss, accuracy = _margin_loss(margins), float((margins > 0).mean())
        return cls(candidate, scores, loss, accuracy, loss * len(margins) + prior)

    def summary(self) -> dict[str, Any]:
        return {"params": self.candidate.params(), "loss": self.loss, "accuracy": self.accuracy}


def best_of(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.cost)


def _margin_loss(margins: Array) -> float:
    """Logistic loss at the margins' best scale: unlike accuracy, it does not tie at 100%."""
    logits = np.array(priors.MARGIN_SCALES)[:, None] * (margins / (np.abs(margins).mean() or 1.0))
    losses = np.logaddexp(0, -logits) + 0.5 / (len(margins) + 1) * logits
    return float(losses.mean(axis=1).min()) / priors.NATS_AN_ERROR


def _shifted(frames: Array) -> list[Array]:
    """The pictures moved a little up, down, left and right."""
    height, width = frames.shape[1:3]
    step = max(1, round(priors.SHIFT * (height * width) ** 0.5))
    rows, columns = np.arange(height), np.arange(width)
    return [
        frames.take(places + move, axis, mode="clip")
        for axis, places in ((1, rows), (2, columns))
        for move in (-step, step)
    ]
