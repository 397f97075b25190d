"""Which rate sets a model's threshold, and how a classifier's strangers score.

No stranger is at hand, so classes are left out in turn and play the part.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from tensormachines.core.errors import OptionError
from tensormachines.core.model.heads import Classifier, class_signals
from tensormachines.core.model.model import Model
from tensormachines.core.model.strangers import QUANTILES, RATES, StrangerCurve
from tensormachines.core.options import PEOPLE_STRANGER_RATE, Options
from tensormachines.core.samples import Array, members_of
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Recipe
from tensormachines.core.solvers.fit import held_out_scores
from tensormachines.core.solvers.kernel_ridge import fit_leaving_out, has_closed_form
from tensormachines.core.training.result import Result

FEWEST_CLASSES = 3
# Samples and folds: where the curve is only reported, and where it sets the threshold.
TO_REPORT, TO_DECIDE = (300, 3), (1500, 10)
# A few classes say little of all strangers, so the variance of their scores is raised by the first
# factor plus the second over the classes past two. Set on ORL, Yale, LFW, COIL-20 and USPS.
WIDENING = (1.2, 2.3)
MANY_FALSE_ALARMS = 0.2
NO_STRANGERS = (
    "`stranger_rate` needs three or more classes, or the face network: with fewer, none can be "
    "left out to play the stranger"
)


def stranger_rate_of(options: Options, of_people: bool) -> float | None:
    """None where the threshold follows the false alarm rate."""
    by_default = of_people and options.false_alarm_rate is None
    return options.stranger_rate or (PEOPLE_STRANGER_RATE if by_default else None)


def check_stranger_rate(options: Options, n_classes: int) -> None:
    if options.stranger_rate and n_classes < FEWEST_CLASSES:
        raise OptionError(f"{NO_STRANGERS}. Give `false_alarm_rate` instead.", "stranger_rate")


def unheeded_rate(options: Options, model: Model) -> list[str]:
    """A note, where classes have been removed or a network is missing."""
    is_unheeded = options.stranger_rate and not model.stranger_rate
    return [f"{NO_STRANGERS}. This version follows the false alarm rate."] if is_unheeded else []


def leave_classes_out(
    recipe: Recipe, result: Result, data: TrainingSet, seed: int, decides: bool
) -> StrangerCurve | None:
    """decides: whether the threshold will rest on it, which is worth more work."""
    head = result.head
    if (
        not isinstance(head, Classifier)
        or result.tensors is None
        or data.n_classes < FEWEST_CLASSES
    ):
        return None
    size, most_folds = TO_DECIDE if decides else TO_REPORT
    chosen = _even_subset(data.classes, size, seed)
    some, present = data.take(chosen), np.unique(data.classes[chosen])
    tensors = result.tensors[chosen]
    part = replace(recipe.parts[0], shifted=recipe.parts[0].shifted and decides)
    scores, count = _without_own_class(part, some, tensors, most_folds)
    offsets = tensors.reshape(len(some), -1) - head.centres[present[scores.argmax(axis=1)]]
    strangers = result.anomaly.score(class_signals(scores, np.vecdot(offsets, offsets)))
    rivals = some.n_classes * (1 - 1 / count)
    return _curve(strangers, some.n_classes, rivals / data.n_classes)


def _without_own_class(
    part: Candidate, data: TrainingSet, tensors: Array, most_folds: int
) -> tuple[Array, int]:
    """Scores (sample, class) from machines that never saw the class, and how many there were."""
    if has_closed_form(part.spec) and part.spec.multiclass == "ovr":
        plain = replace(part, mirrored=False)
        tensors, classes = plain.with_copies(data.features, tensors, data.classes)
        mirrors = part.view.mirror(tensors) if part.mirrored else None
        scores = fit_leaving_out(tensors, mirrors, classes, classes, part.spec).held_out
        assert scores is not None
        scores[np.arange(len(classes)), classes] = scores.min() - 1
        return scores[: len(data)], data.n_classes
    count, budget = min(most_folds, data.n_classes), data.features.compute.memory_budget
    tensors, classes = part.with_copies(data.features, tensors, data.classes)
    (scores,) = held_out_scores(
        tensors, classes, [part.spec], classes % count, memory_budget=budget
    )
    return scores[: len(data)], count


def strangers_report(model: Model, threshold: float) -> dict[str, Any]:
    """For the report's `anomaly`. threshold: the one that the false alarm rate would set."""
    if model.strangers is None or model.stranger_rate is None:
        expected = model.strangers and model.strangers.rate(threshold)
        return {"stranger_rate": None, "expected_stranger_rate": expected}
    threshold = model.strangers.threshold(model.stranger_rate)
    flagged = float(np.mean(model.anomaly.ordinary > threshold))
    return {
        "threshold": threshold,
        "false_alarm_rate": flagged,
        "expected_false_alarm_rate": flagged,
        "stranger_rate": model.stranger_rate,
        "expected_stranger_rate": model.stranger_rate,
    }


def cost_of_stranger_rate(anomaly: dict[str, Any]) -> list[str]:
    """A warning, where the features cannot keep strangers out and still let the known in."""
    rate, flagged = anomaly["stranger_rate"], anomaly["expected_false_alarm_rate"]
    if rate is None or flagged < MANY_FALSE_ALARMS:
        return []
    return [
        f"To let only {100 * rate:g}% of strangers through, this model also flags about "
        f"{flagged:.0%} of known samples. If strangers matter less, raise the threshold, or train "
        "with `false_alarm_rate=0.05`."
    ]


def _even_subset(classes: Array, size: int, seed: int) -> Array:
    """The same number of each class, and of fewer classes rather than very few of each."""
    if len(classes) <= size:
        return np.arange(len(classes))
    rng, everyone = np.random.default_rng(seed), members_of(classes)
    each = max(5, size // len(everyone))
    some = rng.permutation(len(everyone))[: size // each]
    return np.sort(np.concatenate([rng.permutation(everyone[at])[:each] for at in some]))


def _curve(scores: Array, n_classes: int, share_met: float) -> StrangerCurve:
    """The lower of the scores' own quantiles and a normal's, widened for how few classes there are.

    share_met: the share of the model's classes that each stranger could be taken for.
    """
    rates = -np.expm1(np.log1p(-RATES) * share_met)
    spread = (scores.std() or 1e-6) * np.sqrt(WIDENING[0] + WIDENING[1] / (n_classes - 2))
    normal = scores.mean() + spread * ndtri(rates)
    seen = np.quantile(scores, rates) + 1e-6 * spread * QUANTILES
    lowest = scores.min() + spread * np.minimum(0, ndtri(rates) - ndtri(1 / (len(scores) + 1)))
    return StrangerCurve(np.minimum(normal, np.where(rates * (len(scores) + 1) < 1, lowest, seen)))
