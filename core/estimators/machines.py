"""The five machines as scikit-learn estimators. docs/python.md describes their parameters."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from tensormachines.core.compute import DEFAULT_MEMORY_BUDGET
from tensormachines.core.errors import OptionError
from tensormachines.core.estimators.base import TensorClassifier, TensorMachine
from tensormachines.core.machines.kernels import has_still_column
from tensormachines.core.machines.losses import HINGE, ONE_CLASS_HINGE, TWIN_HINGE, TWIN_SQUARES
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Multiclass, multiclass_for_c2
from tensormachines.core.samples import Array

_MOST_FOLDS = 5
# Held-out scores enough to place any usual threshold.
_ENOUGH_HELD_OUT = 500


def _folds(count: int) -> Array:
    folds = np.arange(count) % _MOST_FOLDS
    return np.where(folds * count < _ENOUGH_HELD_OUT * _MOST_FOLDS, folds, -1)


@dataclass(kw_only=True, repr=False, eq=False)
class _Common:
    rank: int | Literal["full"] = 1
    tol: float = MachineSpec.tol
    max_iter: int = MachineSpec.max_iter
    seed: int = 0
    memory_budget: int = DEFAULT_MEMORY_BUDGET


@dataclass(kw_only=True, repr=False, eq=False)
class _Twin(_Common, TensorClassifier):
    c1: float = MachineSpec.c1
    c2: float = MachineSpec.c2
    ridge: float = MachineSpec.ridge
    multiclass: Multiclass | None = None

    _settings: ClassVar[tuple[str, ...]] = ("c1", "c2", "ridge")

    def _multiclass(self, n_classes: int) -> Multiclass:
        if self.c2 in (self.c1, MachineSpec.c2):
            return super()._multiclass(n_classes)
        return multiclass_for_c2(self.multiclass, n_classes)


@dataclass(kw_only=True, repr=False, eq=False)
class LLSTSTM(_Twin):
    """Linear least squares twin support tensor machine: for each class, a plane that it lies on.

    rank: of W, or "full". c1, c2: the weight of the other class for the first and second plane.
    ridge: the penalty on |W|², relative to the samples' variance.
    multiclass: "ovo" or "ovr"; by default "ovo" for up to 100 classes.
    """

    kernel: ClassVar[str] = "linear"
    _loss = TWIN_SQUARES


@dataclass(kw_only=True, repr=False, eq=False)
class NLSTSTM(_Twin):
    """LLSTSTM on columns mapped by the kernel exp(-|x - y|² / σ²).

    sigma: by default the typical distance between the same column of two samples.
    multiclass: "ovr" by default.
    """

    sigma: float | None = None

    kernel: ClassVar[str] = "rbf"
    _loss = TWIN_SQUARES


@dataclass(kw_only=True, repr=False, eq=False)
class TSTM(_Twin):
    """Twin support tensor machine: as LLSTSTM and NLSTSTM, with a hinge on the other class."""

    kernel: Literal["linear", "rbf"] = "linear"
    sigma: float | None = None

    _loss = TWIN_HINGE


@dataclass(kw_only=True, repr=False, eq=False)
class STM(_Common, TensorClassifier):
    """Support tensor machine: the widest margin. At full rank it is SVC with C = c."""

    c: float | None = None
    kernel: Literal["linear", "rbf"] = "linear"
    sigma: float | None = None
    multiclass: Multiclass | None = None

    _loss = HINGE
    _settings = ("c",)


@dataclass(kw_only=True, repr=False, eq=False)
class OCSTM(_Common, OutlierMixin, TensorMachine):  # type: ignore[misc]
    """One-class support tensor machine. `predict` gives 1 for normal samples and -1 for others.

    rank: "auto" is the paper's 1, but full where rank 1 would settle on a blank margin.
    nu: the most training samples, as a share, that may fall short of ρ.
    sigma: by default half the typical distance between the same column of two samples.
    false_alarm_rate: the share of unseen normal samples to flag. The threshold `offset_` comes
        from held-out scores. None takes `rho_`, as the paper does, which flags far more.
    """

    rank: int | Literal["full", "auto"] = "auto"  # type: ignore[assignment]
    nu: float = MachineSpec.nu
    kernel: Literal["linear", "rbf"] = "rbf"
    sigma: float | None = None
    false_alarm_rate: float | None = 0.05

    _loss = ONE_CLASS_HINGE
    _settings = ("nu",)
    _default_width = 0.5

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        samples, rate = self._samples(X, reset=True), self.false_alarm_rate
        if rate is not None and not 0 < rate < 1:
            raise OptionError("`false_alarm_rate` must lie between 0 and 1.")
        folds = None if rate is None or len(samples) < 2 else _folds(len(samples))
        fitted = self._fit(samples, None, folds)
        self.rho_ = self.offset_ = fitted.rho
        self.intercept_ = np.array([-fitted.rho])
        if folds is not None and rate is not None and fitted.held_out is not None:
            # A new sample falls below the k-th lowest of n scores k times in n + 1.
            ordinary = np.sort(fitted.held_out[folds >= 0, 0])
            self.offset_ = float(ordinary[max(0, int(rate * (len(ordinary) + 1)) - 1)])
        return self

    def _rank(self, X: Array) -> int | str:
        if self.rank != "auto":
            return self.rank
        return "full" if self.kernel == "rbf" and has_still_column(X) else 1

    def score_samples(self, X: ArrayLike) -> Array:
        """<W, φ(X)>: larger for more normal samples."""
        return self._scores(X)[:, 0]

    def decision_function(self, X: ArrayLike) -> Array:
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Array:
        return np.where(self.decision_function(X) < 0, -1, 1)
