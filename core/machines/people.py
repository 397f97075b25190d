"""The scorer of a one-class face model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from tensormachines.core.machines.machine import Machine
from tensormachines.core.machines.scorer import Scored, Scorer
from tensormachines.core.samples import Array


@dataclass(frozen=True)
class PeopleScorer(Scorer):
    """One class of people, each with an OCSTM of their own. centres: (person, entry).

    A plane's value is put on the scale of cosines, on which the strangers' scores are known, and
    never counts for more than the cosine to the person's centre. sigma: the machines' own.
    """

    centres: Array
    machines: list[Machine]
    sigma: float | None

    kind: ClassVar[str] = "people"

    def score(self, tensors: Array) -> Scored:
        cosines = tensors[..., 0] @ self.centres.T
        nearest, likeness = cosines.argmax(axis=1), cosines.max(axis=1).astype(np.float64)
        for person in np.unique(nearest):
            own = nearest == person
            values = self._as_cosines(person, tensors[own]) / self._peaks[person]
            likeness[own] = np.minimum(likeness[own], values)
        return Scored(1 - likeness)

    def _as_cosines(self, person: int, tensors: Array) -> Array:
        """Between unit vectors, the kernel is exp(2·(cosine - 1) / σ²)."""
        values = self.machines[person].scores(tensors)[:, 0].astype(np.float64)
        if self.sigma is None:
            return values
        return np.asarray(np.maximum(-1, 1 + self.sigma**2 / 2 * np.log(values.clip(1e-300))))

    @cached_property
    def _peaks(self) -> list[float]:
        centres = enumerate(self.centres[:, None, :, None])
        return [max(1e-6, self._as_cosines(person, centre)[0]) for person, centre in centres]

    @property
    def flops_per_sample(self) -> int:
        return 2 * self.centres.size + self.machines[0].flops_per_sample

    def to_dict(self) -> dict[str, Any]:
        machines = [machine.to_dict() for machine in self.machines]
        return {"centres": self.centres, "machines": machines, "sigma": self.sigma}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        machines = list(map(Machine.from_dict, stored["machines"]))
        return cls(stored["centres"], machines, stored["sigma"])
