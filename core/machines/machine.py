"""What defines a machine, and the fitted machine: the only prediction code."""

import math
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from tensormachines.core.chunks import in_chunks
from tensormachines.core.errors import OptionError
from tensormachines.core.machines import winner_search
from tensormachines.core.machines.kernels import column_count
from tensormachines.core.machines.losses import TWIN_SQUARES, Loss
from tensormachines.core.machines.multiclass import Scheme
from tensormachines.core.machines.planes import ExplicitPlanes, KernelPlanes, Planes
from tensormachines.core.samples import Array

_REAL = (float, int, np.floating, np.integer)


def _counts(value: object) -> bool:
    return isinstance(value, int | np.integer) and int(value) >= 1


def _require(holds: object, name: str, wanted: str) -> None:
    if not holds:
        raise OptionError(f"`{name}` must be {wanted}.")


@dataclass(frozen=True)
class MachineSpec:
    """A loss, a kernel and a rank, with their settings.

    rank: None for full rank. sigma: None for the linear machine.
    c1, c2: in a twin machine, the weight of the samples that a plane is to keep away from; c2 for
        the plane of the second class of a pair, c1 for every other plane.
    ridge, relative_c: with s = kernels.total_variance, the twin penalty is ½·ridge·s·|W|², and
        the hinge machine's C is relative_c / s. So neither depends on the data's units.
    c: the hinge machine's C as it is, in place of relative_c.
    tol: a plane is finished once a sweep over its modes lowers its objective by a smaller share.
    """

    loss: Loss = TWIN_SQUARES
    rank: int | None = 1
    sigma: float | None = None
    c1: float = 1.0
    c2: float = 1.0
    c: float | None = None
    relative_c: float = 100.0
    nu: float = 0.1
    ridge: float = 0.01
    tol: float = 0.01
    max_iter: int = 100
    multiclass: Literal["ovr", "ovo"] = "ovr"
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("sigma", "c1", "c2", "c", "relative_c", "nu", "ridge", "tol"):
            value = getattr(self, name)
            positive = isinstance(value, _REAL) and 0 < value < math.inf
            _require(
                positive or (name in ("sigma", "c") and value is None), name, "a number above 0"
            )
        _require(self.nu <= 1, "nu", "at most 1")
        _require(self.rank is None or _counts(self.rank), "rank", "a whole number from 1, or full")
        _require(_counts(self.max_iter), "max_iter", "a whole number from 1")
        _require(self.multiclass in ("ovr", "ovo"), "multiclass", "ovr or ovo")

    @property
    def algorithm(self) -> str:
        return self.loss.algorithms[self.sigma is not None]

    def scheme(self, n_classes: int) -> Scheme:
        pairwise = n_classes == 2 or (n_classes > 2 and self.multiclass == "ovo")
        even = self.loss.quadratic and self.c1 == self.c2 == 1
        mirrored = even and pairwise and n_classes > 2
        return Scheme(n_classes, pairwise, self.loss.twin, mirrored)

    def binding_rank(self, shape: tuple[int, ...]) -> int | None:
        """The rank, or None where every W over samples of this shape is within it."""
        highest = math.prod(shape) // max(shape) if self.sigma is None else column_count(shape)
        return self.rank if self.rank is not None and self.rank < highest else None


@dataclass(frozen=True)
class Machine:
    """Planes, their |W| as (plane,), and the scheme that turns their values into scores."""

    planes: Planes
    norms: Array
    scheme: Scheme

    def scores(self, tensors: Array) -> Array:
        """(sample, class), larger if likelier. For one class it is <W, φ(X)>, larger if normal."""
        return in_chunks(self._scores, tensors, self.planes.width)

    def _scores(self, tensors: Array) -> Array:
        tensors = tensors.astype(self.norms.dtype, copy=False)
        if self._search is not None and self._search.pays_for(len(tensors)):
            return self._search.scores(tensors)
        return self.scheme.scores(self.planes.values(tensors), self.norms)

    @cached_property
    def _search(self) -> winner_search.WinnerSearch | None:
        return winner_search.search_for(self.planes, self.norms, self.scheme)

    @property
    def flops_per_sample(self) -> int:
        share = 1 if self._search is None else winner_search.COST_IN_CLASSES / self.scheme.n_classes
        return int(self.planes.flops * min(1, share))

    @property
    def nbytes(self) -> int:
        return self.planes.nbytes

    def to_dict(self) -> dict[str, Any]:
        planes = {field.name: getattr(self.planes, field.name) for field in fields(self.planes)}
        return {"planes": planes, "norms": self.norms, "scheme": asdict(self.scheme)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        form = KernelPlanes if "support" in stored["planes"] else ExplicitPlanes
        return cls(form(**stored["planes"]), stored["norms"], Scheme(**stored["scheme"]))
