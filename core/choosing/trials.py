"""A candidate model, and how it did on samples that it had not seen."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tensormachines.core.features import Gradients, View
from tensormachines.core.machine import MachineSpec
from tensormachines.core.samples import Array

_ALGORITHMS = {"twin_hinge": "tstm", "hinge": "stm", "one_class_hinge": "ocstm"}
_SOFTNESS = 0.25


@dataclass(frozen=True)
class Candidate:
    """mirrored: each picture is also trained on flipped left to right."""

    view: View
    spec: MachineSpec
    mirrored: bool = False

    @property
    def algorithm(self) -> str:
        least_squares = "lls-tstm" if self.spec.sigma is None else "nls-tstm"
        return _ALGORITHMS.get(self.spec.loss, least_squares)

    def with_copies(self, tensors: Array, *columns: Array) -> tuple[Array, ...]:
        """The tensors to train on, and values (sample,) repeated to go with them."""
        if not self.mirrored or not isinstance(self.view, Gradients):
            return tensors, *columns
        both = np.concatenate([tensors, self.view.mirror(tensors)])
        return both, *(np.tile(column, 2) for column in columns)

    def params(self) -> dict[str, Any]:
        spec = self.spec
        params = {"algorithm": self.algorithm, "rank": spec.rank or "full"} | self.view.params()
        params |= {"kernel": "linear" if spec.sigma is None else "rbf", "sigma": spec.sigma}
        if spec.loss == "one_class_hinge":
            return params | {"nu": spec.nu}
        twin = {"c1": spec.c1, "c2": spec.c2, "ridge": spec.ridge}
        params |= {"c": spec.c} if spec.loss == "hinge" else twin
        return params | {"multiclass": spec.multiclass, "mirrored": self.mirrored}


@dataclass(frozen=True)
class Trial:
    """scores: (sample, class), meaningful where `tested`. loss: a smoothed share of errors."""

    candidate: Candidate
    scores: Array
    tested: Array
    loss: float
    accuracy: float

    @classmethod
    def judge(cls, candidate: Candidate, scores: Array, classes: Array, tested: Array) -> Self:
        """Accuracy ties at 100%, so a narrow win counts as part of an error."""
        rivals = scores[tested]
        places = np.arange(len(rivals)), classes[tested]
        own = rivals[places]
        rivals[places] = -np.inf
        margins = own - rivals.max(axis=1)
        softness = _SOFTNESS * float(np.abs(margins).mean()) or 1.0
        loss = float((0.5 - 0.5 * np.tanh(0.5 * margins / softness)).mean())
        return cls(candidate, scores, tested, loss, float((margins > 0).mean()))

    def summary(self) -> dict[str, Any]:
        return {"params": self.candidate.params(), "loss": self.loss, "accuracy": self.accuracy}
