"""How a candidate did on samples that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import stdtr

from tensormachines.core import priors
from tensormachines.core.model.calibration import own_and_best_rival
from tensormachines.core.samples import Array
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.solvers.sums import sums_by


@dataclass(frozen=True)
class Trial:
    """scores: (sample, class), meaningful for testable samples.

    margins, losses: (testable,), each one's lead over its best rival, and that as a smoothed error.
    """

    candidate: Candidate
    scores: Array
    margins: Array
    losses: Array
    prior: float

    @classmethod
    def of(cls, candidate: Candidate, scores: Array, data: TrainingSet, prior: float) -> Self:
        own, rival = own_and_best_rival(scores[data.testable], data.classes[data.testable])
        return cls(candidate, scores, own - rival, _margin_losses(own - rival), prior)

    @cached_property
    def loss(self) -> float:
        return float(self.losses.mean())

    @property
    def accuracy(self) -> float:
        return float((self.margins > 0).mean())

    @property
    def cost(self) -> float:
        """In errors."""
        return self.loss * len(self.losses) + self.prior

    def is_as_good_as(self, other: "Trial") -> bool:
        """Or so nearly that the cheaper of the two should be kept."""
        as_accurate = self.accuracy >= other.accuracy - priors.ALIKE
        return as_accurate and self.loss <= other.loss + priors.ALIKE

    def is_surely_right(self) -> bool:
        """Whether few errors are to be expected. A handful of samples may all be right by luck, so
        their margins must also stand clear of zero, as Student's t measures it.
        """
        count, mean = len(self.margins), self.margins.mean()
        if (1 - self.accuracy) + 1 / (count + 1) <= priors.FEW_ERRORS:
            return True
        if self.accuracy < 1 - priors.FEW_ERRORS or count < 2:
            return False
        limit = priors.FEW_ERRORS * min(1.0, count / priors.ENOUGH_FOR_MARGINS) ** 2
        spread = self.margins.std(ddof=1) * (1 + 1 / count) ** 0.5 + 1e-12
        return bool(stdtr(count - 1, -mean / spread) <= limit)

    def summary(self) -> dict[str, Any]:
        return {"params": self.candidate.params(), "loss": self.loss, "accuracy": self.accuracy}


def best_of(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.cost)


def nested_predictions(trials: Sequence[Trial], data: TrainingSet) -> Array:
    """(sample,): the class that each gets from the trial that is best without its group.

    The winner's own answers would flatter it, since it won by being lucky on these very samples.
    """
    tested = np.flatnonzero(data.testable)
    groups = data.groups[tested]
    own = sums_by(groups, np.stack([trial.losses for trial in trials], axis=1))
    winners = (np.array([trial.cost for trial in trials]) - own).argmin(axis=1)[groups]
    predicted = np.zeros(len(data), int)
    for winner in np.unique(winners):
        predicted[tested[winners == winner]] = (
            trials[winner].scores[tested[winners == winner]].argmax(1)
        )
    return predicted


def _margin_losses(margins: Array) -> Array:
    """Logistic loss at the margins' best scale: unlike accuracy, it does not tie at 100%."""
    logits = np.array(priors.MARGIN_SCALES)[:, None] * (margins / (np.abs(margins).mean() or 1.0))
    losses = np.logaddexp(0, -logits) + 0.5 / (len(margins) + 1) * logits
    return np.asarray(losses[losses.mean(axis=1).argmin()] / priors.NATS_AN_ERROR)
