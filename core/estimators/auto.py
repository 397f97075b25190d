"""The service's training, with all its choosing, as a scikit-learn estimator."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tensormachines.core.compute import Compute, one_blas_thread
from tensormachines.core.errors import DataError
from tensormachines.core.model.model import Answers
from tensormachines.core.options import OptionFields, Options
from tensormachines.core.samples import Array, Label, Order, Samples, label_key
from tensormachines.core.training.train import train

_MOST_FOR_ONE_THREAD = 1000


def _blas_for(samples: Samples) -> AbstractContextManager[object]:
    """numpy and scipy each have a pool of threads, and on a small set the two mostly contend."""
    return one_blas_thread() if len(samples) <= _MOST_FOR_ONE_THREAD else nullcontext()


@dataclass(kw_only=True, repr=False, eq=False)
class AutoTSM(OptionFields, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes the options of POST /train, and chooses whatever is left as None.

    Fitted without labels, or with `normal`, it is one-class: `predict` then gives 1 for an ordinary
    sample and -1 for an anomaly, as scikit-learn's outlier detectors do.

    After fitting: `classes_`, `n_iter_`, `report_` (as the service reports) and `model_`.
    """

    order: Order | None = None

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: Sequence[Label] | None = None
    ) -> Self:
        """X: (sample, *modes). A group stays on one side of every validation split."""
        samples, labels = self._samples(X, reset=True), None
        if y is not None:
            labels = column_or_1d(y, warn=True)
            assert_all_finite(labels, input_name="y")
            check_classification_targets(labels)
        options = Options(**{field.name: getattr(self, field.name) for field in fields(Options)})
        with _blas_for(samples):
            self.model_ = train(
                samples,
                None if labels is None else list(labels),
                options,
                groups=groups,
                compute=self._compute(),
            )
        self.report_ = self.model_.report
        self.n_iter_ = self.report_["convergence"]["iterations"]
        self.classes_ = np.array([-1, 1])
        if labels is not None and self.model_.classes:
            given = {label_key(label): label for label in np.unique(labels)}
            self.classes_ = np.array(
                [given[label_key(label)] for label in self.model_.classes], labels.dtype
            )
        return self

    def predict(self, X: ArrayLike) -> Array:
        answers = self._answers(X)
        if answers.class_index is None:
            return np.where(answers.is_anomaly, -1, 1)
        return np.asarray(self.classes_[answers.class_index])

    def predict_proba(self, X: ArrayLike) -> Array:
        """(sample, class), calibrated on held-out scores."""
        probabilities = self._answers(X).probabilities
        if probabilities is None:
            raise DataError("A one-class model has no probabilities: use `anomaly_score`.")
        return probabilities

    def anomaly_score(self, X: ArrayLike) -> Array:
        """(sample,), higher for stranger samples."""
        return self._answers(X).anomaly_score

    def is_anomaly(self, X: ArrayLike) -> Array:
        """(sample,): unlike every known class, at the model's `false_alarm_rate`."""
        return self._answers(X).is_anomaly

    def _answers(self, X: ArrayLike) -> Answers:
        check_is_fitted(self)
        with _blas_for(samples := self._samples(X, reset=False)):
            return self.model_.predict(samples, compute=self._compute())

    def _compute(self) -> Compute:
        """With no networks: the class that the package exports adds them."""
        return Compute()

    def _samples(self, X: ArrayLike, *, reset: bool) -> Samples:
        values = check_array(X, allow_nd=True, estimator=self)
        # The model takes a matrix flat or folded, and pictures of any size: it checks those itself.
        if reset:
            self._fitted_on_rows = values.ndim == 2
        if reset or (values.ndim == 2 and self._fitted_on_rows):
            validate_data(self, X, reset=reset, skip_check_array=True)
        return Samples(values, order=self.order)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.target_tags.required = False
        return tags
