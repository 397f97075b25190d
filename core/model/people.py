"""The head of a face model. A machine says who is nearest, and a cosine whether it is them.

The anomaly score is 1 minus that cosine. A class is usually one person, but may be several.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from tensormachines.core.features.registry import view_from_dict
from tensormachines.core.machines.machine import Machine
from tensormachines.core.model.heads import Classifier, Outputs
from tensormachines.core.samples import Array


@dataclass(frozen=True)
class PeopleClassifier(Classifier):
    """The machine's classes are people. centres: (person, entry), of unit length.

    owners: (person,), the class of each, ascending.
    """

    owners: Array

    def outputs(self, viewed: list[Array]) -> Outputs:
        (tensors,) = viewed
        scores = self.machine.scores(tensors)
        cosines = np.vecdot(self.centres[scores.argmax(axis=1)], tensors[..., 0])
        if len(self._firsts) < len(self.owners):
            scores = np.maximum.reduceat(scores, self._firsts, axis=1)
        return Outputs(scores, 1 - cosines[:, None].astype(np.float64))

    @cached_property
    def _firsts(self) -> Array:
        return np.unique(self.owners, return_index=True)[1]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"owners": self.owners}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        view, machine = view_from_dict(stored["view"]), Machine.from_dict(stored["machine"])
        return cls(view, machine, stored["centres"], stored["sharpness"], stored["owners"])
