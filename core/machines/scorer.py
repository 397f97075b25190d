"""What a one-class model makes of a view's tensors: how odd each sample is, and maybe where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from tensormachines.core.machines.machine import Machine
from tensormachines.core.samples import Array


class PatchMap(NamedTuple):
    """grids: (row, column) of log distances over the whole picture, which add up to its map.

    signal: the picture's. outline: the picture itself, small and grey.
    """

    signal: float
    grids: list[Array]
    outline: Array


class Scored(NamedTuple):
    """signal: (sample,), higher if odder. maps: where each sample is odd."""

    signal: Array
    maps: Sequence[PatchMap] | None = None


class Scorer(Protocol):
    """kind: its name in stored models. saturates: far from the data, its signal stops rising."""

    kind: ClassVar[str]
    saturates: ClassVar[bool] = False

    def score(self, tensors: Array) -> Scored: ...

    @property
    def flops_per_sample(self) -> int: ...

    @property
    def nbytes(self) -> int:
        """Memory that it holds once it has answered, beyond twice what it stores."""
        return 0

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self: ...


@dataclass(frozen=True)
class PlaneScorer(Scorer):
    """OCSTM's plane: a sample is odd where <W, φ(X)> is low.

    logarithmic: with a kernel it falls towards 0, where all strangers would crowd but for this.
    """

    machine: Machine
    logarithmic: bool = False

    kind: ClassVar[str] = "plane"
    saturates: ClassVar[bool] = True

    def score(self, tensors: Array) -> Scored:
        return Scored(self.signal(self.machine.scores(tensors)[:, 0]))

    def signal(self, values: Array) -> Array:
        return np.asarray(-np.log(np.maximum(values, 1e-9)) if self.logarithmic else -values)

    @property
    def flops_per_sample(self) -> int:
        return self.machine.flops_per_sample

    @property
    def nbytes(self) -> int:
        return self.machine.nbytes

    def to_dict(self) -> dict[str, Any]:
        return self.machine.to_dict() | {"logarithmic": self.logarithmic}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(Machine.from_dict(stored), stored.get("logarithmic", False))
