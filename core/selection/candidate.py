"""A view with a machine's settings: what it costs, and fitting it."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tensormachines.core import priors
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.view import View
from tensormachines.core.machines.losses import loss_of
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.samples import Array
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.solvers.cost import Cost, estimate
from tensormachines.core.solvers.fit import Fit, fit
from tensormachines.core.solvers.kernel_ridge import fit_leaving_out, has_closed_form

Shape = tuple[int, ...]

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

    def _tensor_bytes(self, n_samples: int, shape: Shape) -> int:
        """The tensors, their sums by group, and their copies as they are made and joined."""
        return 4 * math.prod(shape) * n_samples * (1 + 2 * self.copies)

    def is_direct(self, n_samples: int, shape: Shape, n_classes: int, budget: int) -> bool:
        """Whether one factorisation of the samples' kernel gives its fit and held-out scores."""
        if not has_closed_form(self.spec) or (self.spec.multiclass == "ovo" and n_classes > 2):
            return False
        count = n_samples * replace(self, mirrored=False).copies
        room = budget - self._tensor_bytes(n_samples, shape)
        is_exact = estimate(self.spec, count, shape, n_classes, room).route == "gram"
        return is_exact or count <= priors.MOST_TO_SCREEN

    def cost(self, n_samples: int, shape: Shape, n_classes: int, budget: int) -> Cost:
        """Of `fit`, the tensors included."""
        held = self._tensor_bytes(n_samples, shape)
        is_direct = self.is_direct(n_samples, shape, n_classes, budget)
        count = n_samples * replace(self, mirrored=self.mirrored and not is_direct).copies
        cost = estimate(self.spec, count, shape, n_classes, budget - held)
        return replace(cost, bytes=cost.bytes + held)

    def fit(self, data: TrainingSet, tensors: Array, folds: Array | None = None) -> Fit:
        """The machine for a classifier, on the set's tensors and their copies.

        Where it `is_direct`, the held-out scores leave out one group at a time, whatever `folds`.
        """
        compute = data.features.compute
        compute.progress(0.0, "fitting")
        shape, budget = tensors.shape[1:], compute.memory_budget
        if self.is_direct(len(data), shape, data.n_classes, budget):
            tensors, classes, groups = replace(self, mirrored=False).with_copies(
                data.features, tensors, data.classes, data.groups
            )
            mirrors = self.view.mirror(tensors) if self.mirrored else None
            return fit_leaving_out(tensors, mirrors, classes, groups, self.spec)
        tensors, classes = self.with_copies(data.features, tensors, data.classes)
        return fit(
            tensors,
            classes,
            self.spec,
            memory_budget=budget - self._tensor_bytes(len(data), shape),
            progress=lambda done: compute.progress(done, "fitting"),
            folds=None if folds is None else np.resize(folds, len(classes)),
        )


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
