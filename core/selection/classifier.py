"""Selecting a classifier's view and machine."""

from dataclasses import replace

import numpy as np

from tensormachines.core import priors
from tensormachines.core.errors import NetworkError
from tensormachines.core.features.view import Need, View
from tensormachines.core.machines.kernels import column_distances, typical_column_distance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.near_copies import sketches_of
from tensormachines.core.selection.ranks import lowest_rank
from tensormachines.core.selection.recipe import Evidence, Recipe
from tensormachines.core.selection.refining import Refining, first_spec
from tensormachines.core.selection.screening import Screening, sigmas_for
from tensormachines.core.selection.trials import Trial, best_of, nested_predictions
from tensormachines.core.selection.views import Names, candidate_views, tensors_of
from tensormachines.core.solvers.kernel_ridge import has_closed_form

_WITHOUT_NETWORK = (
    "These pictures were trained without the network for everyday photos, so expect more errors. "
    "{} Then retrain."
)


def screening_size(data: TrainingSet) -> int:
    affordable = priors.MOST_VALUES_TO_SCREEN // data.features.frames[0].size
    return int(np.clip(affordable, priors.FEWEST_TO_SCREEN, priors.MOST_TO_SCREEN))


def select_classifier(
    data: TrainingSet, options: Options, names: Names
) -> tuple[Recipe, Evidence | None]:
    sample = data.take(splits.subset(data.classes, screening_size(data), options.seed))
    validated, warnings = bool(sample.testable.any()), list[str]()
    need = Need(data.features, options, validated)
    views = candidate_views(need, names)

    def costly_views(best_cheap: View | None) -> list[View]:
        """Without its network, a model that has other views is trained on those."""
        try:
            wanted = replace(need, features=sample.features, best_cheap=best_cheap)
            return candidate_views(wanted, names, costly=True)
        except NetworkError as error:
            if not views:
                raise
            warnings.append(_WITHOUT_NETWORK.format(error))
            return []

    tried = []
    if validated:
        screening = Screening(sample, data, options)
        may_mirror = not isinstance(options.rank, int)
        best = screening.run(views, may_mirror) if views else None
        if best is None or not best.is_surely_right():
            more = costly_views(best.candidate.view if best else None)
            if more:
                screening.run(more, may_mirror)
        chosen, trials, evidence = _by_validation(screening, sample, data, options)
        tried = [trial.summary() for trial in trials]
    else:
        need = replace(need, aligned=_is_aligned(sample))
        more = costly_views(None)
        chosen, evidence = _by_fixed_rules(data, more[:1] or views, options)
    recipe = Recipe(
        "classifier", [chosen], len(data), data.n_classes, validated, tried, warnings=warnings
    )
    return recipe, evidence if sample is data or not validated else None


def _by_validation(
    screening: Screening, data: TrainingSet, whole: TrainingSet, options: Options
) -> tuple[Candidate, list[Trial], Evidence | None]:
    """The best candidate on `data`, which is a part of `whole`, and all the trials."""
    best = best_of(screening.trials)
    screened, tensors = best.candidate.spec, screening.tensors[best.candidate.view]
    spec = first_spec(options, whole.n_classes, screened, typical_column_distance(tensors))
    refining = Refining(data, whole, tensors, options, replace(best.candidate, spec=spec))
    same_scheme = spec.scheme(whole.n_classes) == screened.scheme(whole.n_classes)
    is_screened, is_good = (
        has_closed_form(spec) and same_scheme,
        best.accuracy >= priors.GOOD_ENOUGH,
    )
    refined = _refined(refining, is_screened, is_good)
    worthwhile = priors.MOST_TO_SHIFT // (3 if is_good else 1)
    cheap = len(whole) <= worthwhile and tensors.size <= priors.MOST_VALUES_TO_SHIFT
    is_full_rank = refined is None or refined.candidate.spec.rank is None
    if cheap and is_full_rank and best.candidate.view.augments:
        best = screening.with_shifts(best)
    trials = screening.trials + refining.trials
    if refined is None:
        chosen = replace(best.candidate, spec=replace(spec, ridge=best.candidate.spec.ridge))
        predicted = nested_predictions(screening.all_trials, data)
        return chosen, trials, Evidence(tensors, data.leaving_out, best.scores, None, predicted)
    if best.candidate.shifted:  # what suits least squares suits the others, but is yet to be tested
        return replace(refined.candidate, shifted=True), trials, None
    # A low rank may be kept though others did better: those are no rivals of it.
    predicted = nested_predictions(
        [one for one in refining.trials if one.cost >= refined.cost], data
    )
    evidence = Evidence(tensors, f"{refining.n_folds}-fold", refined.scores, None, predicted)
    return refined.candidate, trials, evidence


def _refined(refining: Refining, is_screened: bool, is_good: bool) -> Trial | None:
    """The trial to keep; None if that is the screened machine itself."""
    options, is_named = refining.options, refining.options.algorithm != "auto"
    wants_low_rank = is_named and options.rank is None
    may_improve = not is_good and (is_named or options.rank in (None, "auto"))
    if is_screened and not (may_improve or wants_low_rank):
        return None
    refining.data.features.compute.progress(0.5, "choosing the machine")
    best = first = refining.first()
    if may_improve or not (
        is_screened or (wants_low_rank and first.accuracy >= priors.GOOD_ENOUGH)
    ):
        best = refining.run()
    if is_screened and not _clearly_better(best, first, len(refining.data)):
        best = first
    if wants_low_rank:
        best = lowest_rank(refining, best)
    return None if is_screened and best is first else best


def _clearly_better(trial: Trial, first: Trial, count: int) -> bool:
    errors_saved = min(trial.accuracy - first.accuracy, first.loss - trial.loss) * count
    return bool(errors_saved > priors.STANDARD_ERRORS_TO_WIN * np.sqrt(first.loss * count + 1))


def _by_fixed_rules(
    data: TrainingSet, views: list[View], options: Options
) -> tuple[Candidate, Evidence]:
    """The first view, unless perturbed copies show that it cannot tell the classes apart."""
    best: tuple[float, Candidate, Evidence] | None = None
    for view, tensors in zip(views, tensors_of(views, data.features), strict=True):
        sigma = next(iter(sigmas_for(view, tensors, options)))
        plain = MachineSpec(rank=None, sigma=sigma, ridge=view.priors.ridge)
        spec = first_spec(options, data.n_classes, plain, typical_column_distance(tensors))
        candidate = Candidate(view, spec)
        if spec.rank is None and view.augments:
            mirrored = _is_symmetric(view, tensors, data)
            candidate = Candidate(view, spec, mirrored, len(data) <= priors.MOST_TO_SHIFT)
        fitted = candidate.fit(data, tensors)
        copies, classes = data.second_samples(view, tensors, options.seed)
        named = fitted.machine.scores(copies).argmax(axis=1)
        accuracy = float((named == classes).mean())
        if best is None or accuracy > best[0] + priors.GAIN_ON_COPIES:
            best = accuracy, candidate, Evidence(tensors, "none", fitted=fitted)
        if best[0] >= priors.ENOUGH_ON_COPIES:
            break
    assert best is not None
    return best[1:]


def _is_aligned(data: TrainingSet) -> bool:
    """Whether pictures of different classes are laid out alike, as suits their gradients."""
    if not data.features.pictorial:
        return True
    sketches = sketches_of(data.features)
    rivals = data.classes[:, None] != data.classes
    return bool((sketches @ sketches.T)[rivals].mean() > priors.ALIGNED)


def _is_symmetric(view: View, tensors: Array, data: TrainingSet) -> bool:
    """Whether pictures look like themselves when flipped, and none like another class."""
    some = tensors[: priors.MOST_TO_SCREEN]
    flipped, plain = (column_distances(one, some).sum(axis=0) for one in (view.mirror(some), some))
    rivals = data.classes[: len(some), None] != data.classes[: len(some)]
    if not rivals.any() or (flipped[rivals] < priors.CLASS_SWAP * plain[rivals]).any():
        return False
    return bool(flipped.diagonal().mean() < priors.MOST_ASYMMETRY * plain[rivals].mean())
