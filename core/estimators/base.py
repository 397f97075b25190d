"""What the scikit-learn estimators share: checking input, fitting, and showing the planes."""

from typing import Any, ClassVar, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.machines.kernels import typical_column_distance
from tensormachines.core.machines.losses import Loss
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.machines.multiclass import usual_multiclass
from tensormachines.core.machines.planes import ExplicitPlanes
from tensormachines.core.options import Multiclass
from tensormachines.core.samples import Array
from tensormachines.core.solvers.fit import Fit, fit


def _is_plain(X: ArrayLike) -> TypeGuard[Array]:
    real = type(X) is np.ndarray and X.ndim > 2 and X.size > 0 and X.dtype.kind in "iuf"
    return real and bool(np.isfinite(X).all())


class TensorMachine(BaseEstimator):  # type: ignore[misc]
    """Samples are (n, *modes). After `fit`:

    machine_: the fitted Machine. sample_shape_: the modes.
    rank_, sigma_: those used. variance_: the unit of `ridge`.
    n_iter_, converged_, objective_: sweeps, and the objective at the start and after each.
    approximation_: a sentence if the kernel was approximated, else None.
    intercept_: (plane,). Linear machines also have coef_ and factors_.
    """

    _loss: ClassVar[Loss]
    _settings: ClassVar[tuple[str, ...]]
    _default_width: ClassVar[float] = 1.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _validate(self, X: ArrayLike, y: Any = "no_validation", *, reset: bool) -> Any:
        return validate_data(self, X, y, reset=reset, allow_nd=True, dtype=np.float64)

    def _samples(self, X: ArrayLike, *, reset: bool) -> Array:
        """scikit-learn's checks take as long as a small fit, so plain tensors go round them."""
        if not _is_plain(X) or hasattr(self, "feature_names_in_"):
            return np.asarray(self._validate(X, reset=reset))
        if reset:
            self.n_features_in_ = X.shape[1]
        return X.astype(np.float64, copy=False)

    def _rank(self, X: Array) -> Any:
        return self.rank

    def _sigma(self, X: Array) -> float | None:
        if self.kernel not in ("linear", "rbf"):
            raise OptionError("`kernel` must be linear or rbf.")
        if self.kernel == "linear":
            return None
        return (
            self._default_width * typical_column_distance(X) if self.sigma is None else self.sigma
        )

    def _fit(
        self, X: Array, classes: Array | None, folds: Array | None = None, **settings: Any
    ) -> Fit:
        if not X.size:
            raise DataError(f"Samples of shape {X.shape[1:]} hold no values.")
        settings |= {name: getattr(self, name) for name in (*self._settings, "tol", "max_iter")}
        self.rank_, sigma = self._rank(X), self._sigma(X)
        rank = None if self.rank_ == "full" else self.rank_
        spec = MachineSpec(self._loss, rank, sigma, seed=self.seed, **settings)
        fitted = fit(X, classes, spec, memory_budget=self.memory_budget, folds=folds)
        self.machine_, self.sample_shape_, self.sigma_ = fitted.machine, X.shape[1:], sigma
        self.n_iter_, self.converged_ = fitted.iterations, fitted.converged
        self.objective_, self.variance_ = np.array(fitted.objective), fitted.variance
        self.approximation_, self.intercept_ = fitted.approximate, fitted.machine.planes.bias
        return fitted

    def _scores(self, X: ArrayLike) -> Array:
        if not hasattr(self, "machine_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call `fit` first.")
        samples = self._samples(X, reset=False)
        if samples.shape[1:] != self.sample_shape_:
            raise DataError(
                f"The samples have shape {samples.shape[1:]}, but {type(self).__name__} was "
                f"fitted on shape {self.sample_shape_}."
            )
        return self.machine_.scores(samples)

    def _linear_planes(self) -> ExplicitPlanes:
        planes = self.machine_.planes
        if self.sigma_ is not None or not isinstance(planes, ExplicitPlanes):
            raise AttributeError("Only a linear machine has coef_ and factors_.")
        return planes

    @property
    def coef_(self) -> Array:
        """W as (plane, *modes). `machine_.scheme.sides` gives each plane's classes."""
        return self._linear_planes().weights.reshape(-1, *self.sample_shape_)

    @property
    def factors_(self) -> list[Array]:
        """(plane, rank, mode size) for each mode; at full rank, one factor over all values."""
        return self._linear_planes().factors


class TensorClassifier(ClassifierMixin, TensorMachine):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if (
            _is_plain(X)
            and type(y) is np.ndarray
            and y.dtype.kind in "biuU"
            and y.shape == (len(X),)
        ):
            samples, labels = self._samples(X, reset=True), y
        else:
            samples, labels = self._validate(X, y, reset=True)
            check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("The labels have only one class: a classifier needs two. See OCSTM.")
        self._fit(samples, classes, multiclass=self._multiclass(len(self.classes_)))
        return self

    def _multiclass(self, n_classes: int) -> Multiclass:
        return self.multiclass or usual_multiclass(self.kernel == "linear", n_classes)

    def decision_function(self, X: ArrayLike) -> Array:
        """(n, classes), larger if likelier; for two classes (n,), positive for `classes_[1]`."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
