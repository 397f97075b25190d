"""The losses. Solvers and selection ask a loss about itself, and never look at its name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tensormachines.core.machines.dual import LEFT_OUT, Problem
from tensormachines.core.samples import Array

if TYPE_CHECKING:
    from tensormachines.core.machines.machine import MachineSpec


@dataclass(frozen=True)
class Loss(ABC):
    """What a plane pays for its values on the training samples. Its settings are in a MachineSpec.

    name: in stored recipes. algorithms: the machine's name when linear, and with a kernel.
    twin: a pair of classes has two planes, each near its own class; else one plane parts them.
    quadratic: a step is one linear solve; else it is a quadratic programme.
    piecewise_linear: nothing is squared, so that the best bias may be a whole interval.
    rows_first: alternation starts from u = 1, not from v = 1.
    """

    name: ClassVar[str]
    algorithms: ClassVar[tuple[str, str]]
    twin: ClassVar[bool] = False
    one_class: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    piecewise_linear: ClassVar[bool] = False
    rows_first: ClassVar[bool] = False

    @abstractmethod
    def dual(
        self, spec: "MachineSpec", signs: Array, rival_weight: Array, variance: float
    ) -> Problem:
        """signs (plane, row): 1 for a plane's own class, -1 for its rivals, 0 for an ignored row.

        rival_weight (plane, 1) is c1 or c2. variance: kernels.total_variance of the samples.
        """

    @abstractmethod
    def params(self, spec: "MachineSpec", variance: float | None = None) -> dict[str, Any]:
        """Its settings, as a report shows them."""

    def ridge(self, spec: "MachineSpec", variance: float) -> float:
        """The penalty on |W|² against errors of weight 1, in units of the variance."""
        return spec.ridge

    def penalised(self, spec: "MachineSpec", factor: float) -> dict[str, float]:
        """The change of settings that makes the penalty on |W|² so many times stronger."""
        return {"ridge": spec.ridge * factor}


class _TwinLoss(Loss):
    """The objective is the paper's, divided by the ridge."""

    twin = True

    def params(self, spec: "MachineSpec", variance: float | None = None) -> dict[str, Any]:
        return {"c1": spec.c1, "c2": spec.c2, "ridge": spec.ridge}


class TwinSquares(_TwinLoss):
    """Squared distances from 0 for a plane's own class, and from -1 for its rivals."""

    name, algorithms = "twin_squares", ("lls-tstm", "nls-tstm")
    quadratic = True

    def dual(
        self, spec: "MachineSpec", signs: Array, rival_weight: Array, variance: float
    ) -> Problem:
        own, rival, zeros = _sides(signs)
        ridge = spec.ridge * variance
        softness = np.where(own, ridge, np.where(rival, ridge / rival_weight, LEFT_OUT))
        return Problem(zeros - rival, softness, zeros - np.inf, zeros + np.inf)


class TwinHinge(_TwinLoss):
    """As TwinSquares, but a rival that lies beyond -1 pays nothing."""

    name, algorithms = "twin_hinge", ("tstm", "tstm")

    def dual(
        self, spec: "MachineSpec", signs: Array, rival_weight: Array, variance: float
    ) -> Problem:
        own, rival, zeros = _sides(signs)
        ridge = spec.ridge * variance
        low = np.where(own, -np.inf, -rival_weight / ridge * rival)
        return Problem(zeros - rival, ridge * own, low, np.where(own, np.inf, 0.0))


class Hinge(Loss):
    """The support vector machine's: C times the shortfall from a margin of 1."""

    name, algorithms = "hinge", ("stm", "stm")
    piecewise_linear = rows_first = True

    def dual(
        self, spec: "MachineSpec", signs: Array, rival_weight: Array, variance: float
    ) -> Problem:
        own, rival, zeros = _sides(signs)
        bound = self._c(spec, variance)
        return Problem(signs + zeros, zeros, -bound * rival, bound * own)

    def params(self, spec: "MachineSpec", variance: float | None = None) -> dict[str, Any]:
        if spec.c:
            return {"c": spec.c}
        return {"relative_c": spec.relative_c} | (
            {"c": self._c(spec, variance)} if variance else {}
        )

    def ridge(self, spec: "MachineSpec", variance: float) -> float:
        return 1 / (self._c(spec, variance) * variance)

    def penalised(self, spec: "MachineSpec", factor: float) -> dict[str, float]:
        return {"c": spec.c / factor} if spec.c else {"relative_c": spec.relative_c / factor}

    def _c(self, spec: "MachineSpec", variance: float) -> float:
        return spec.c or spec.relative_c / variance


class OneClassHinge(Loss):
    """The one-class support vector machine's: the shortfall from ρ, over ν times the samples."""

    name, algorithms = "one_class_hinge", ("ocstm", "ocstm")
    one_class = piecewise_linear = True

    def dual(
        self, spec: "MachineSpec", signs: Array, rival_weight: Array, variance: float
    ) -> Problem:
        own, _, zeros = _sides(signs)
        return Problem(zeros, zeros, zeros, own / (spec.nu * own.sum(1, keepdims=True)), total=1.0)

    def params(self, spec: "MachineSpec", variance: float | None = None) -> dict[str, Any]:
        return {"nu": spec.nu}


def _sides(signs: Array) -> tuple[Array, Array, Array]:
    return signs > 0, signs < 0, np.zeros(signs.shape)


TWIN_SQUARES, TWIN_HINGE = TwinSquares(), TwinHinge()
HINGE, ONE_CLASS_HINGE = Hinge(), OneClassHinge()
LOSSES = {loss.name: loss for loss in (TWIN_SQUARES, TWIN_HINGE, HINGE, ONE_CLASS_HINGE)}


def loss_of(algorithm: str) -> Loss:
    """The loss of a named machine; least squares for `auto`."""
    return next((loss for loss in LOSSES.values() if algorithm in loss.algorithms), TWIN_SQUARES)
