"""Selecting a classifier's view and machine."""

from dataclasses import replace

import numpy as np

from tensormachines.core import priors
from tensormachines.core.features.view import Need, View
from tensormachines.core.machines.kernels import column_distances, typical_column_distance
from tensormachines.core.machines.machine import MachineSpec
from tensormachines.core.options import Options
from tensormachines.core.samples import Array
from tensormachines.core.selection import splits
from tensormachines.core.selection.candidates import Names, candidate_views, tensors_of
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Evidence, Recipe
from tensormachines.core.selection.refining import Refining, first_spec
from tensormachines.core.selection.screening import Screening, sigmas_for
from tensormachines.core.selection.trials import Candidate, Trial
from tensormachines.core.solvers.kernel_ridge import has_closed_form


def screening_size(data: TrainingSet) -> int:
    affordable = priors.MOST_VALUES_TO_SCREEN // data.features.frames[0].size
    return int(np.clip(affordable, priors.FEWEST_TO_SCREEN, priors.MOST_TO_SCREEN))


def select_classifier(
    data: TrainingSet, options: Options, names: Names
) -> tuple[Recipe, Evidence | None]:
    sample = data.take(splits.subset(data.classes, screening_size(data), options.seed))
    validated = bool(sample.testable.any())
    views = candidate_views(Need(data.features, options, validated), names)
    if not validated:
        candidate, evidence = _by_fixed_rules(data, views, options)
        return Recipe("classifier", [candidate], len(data), data.n_classes, False), evidence
    best, trials, evidence = _by_validation(sample, data, views, options)
    tried = [trial.summary() for trial in trials]
    recipe = Recipe("classifier", [best], len(data), data.n_classes, True, tried)
    return recipe, evidence if sample is data else None


def _by_validation(
    data: TrainingSet, whole: TrainingSet, views: list[View], options: Options
) -> tuple[Candidate, list[Trial], Evidence]:
    """The best candidate on `data`, which is a part of `whole`, and all the trials."""
    screening = Screening(data, views, options)
    best = screening.run(len(whole), may_mirror=not isinstance(options.rank_of(), int))
    screened, tensors = best.candidate.spec, screening.tensors[best.candidate.view]
    spec = first_spec(options, whole.n_classes, screened, typical_column_distance(tensors))
    refining = Refining(data, whole, tensors, options, replace(best.candidate, spec=spec))
    same_scheme = spec.scheme(whole.n_classes) == screened.scheme(whole.n_classes)
    is_screened, is_good = (
        has_closed_form(spec) and same_scheme,
        best.accuracy >= priors.GOOD_ENOUGH,
    )
    if not is_screened or (options.rank_of() == "auto" and not is_good):
        data.features.compute.progress(0.5, "choosing the machine")
        refined = refining.run()
        if not is_screened or _clearly_better(refined, refining.trials[0], len(data)):
            evidence = Evidence(tensors, f"{refining.n_folds}-fold", refined.scores)
            return refined.candidate, screening.trials + refining.trials, evidence
    worthwhile = priors.MOST_TO_SHIFT // (3 if is_good else 1)
    cheap = len(whole) <= worthwhile and tensors.size <= priors.MOST_VALUES_TO_SHIFT
    if cheap and best.candidate.view.augments:
        best = screening.with_shifts(best)
    chosen = replace(best.candidate, spec=replace(spec, ridge=best.candidate.spec.ridge))
    evidence = Evidence(tensors, "leave-one-out", best.scores)
    return chosen, screening.trials + refining.trials, evidence


def _clearly_better(trial: Trial, first: Trial, count: int) -> bool:
    errors_saved = min(trial.accuracy - first.accuracy, first.loss - trial.loss) * count
    return bool(errors_saved > priors.STANDARD_ERRORS_TO_WIN * np.sqrt(first.loss * count + 1))


def _by_fixed_rules(
    data: TrainingSet, views: list[View], options: Options
) -> tuple[Candidate, Evidence]:
    """The first view, unless perturbed copies show that it cannot tell the classes apart."""
    copies, classes = data.perturbed(options.seed)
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
        named = fitted.machine.scores(view.transform(copies)).argmax(axis=1)
        accuracy = float((named == classes).mean())
        if best is None or accuracy > best[0] + priors.GAIN_ON_COPIES:
            best = accuracy, candidate, Evidence(tensors, "none", fitted=fitted)
        if best[0] >= priors.ENOUGH_ON_COPIES:
            break
    assert best is not None
    return best[1:]


def _is_symmetric(view: View, tensors: Array, data: TrainingSet) -> bool:
    """Whether pictures look like themselves when flipped, and none like another class."""
    some = tensors[: priors.MOST_TO_SCREEN]
    flipped, plain = (column_distances(one, some).sum(axis=0) for one in (view.mirror(some), some))
    rivals = data.classes[: len(some), None] != data.classes[: len(some)]
    if not rivals.any() or (flipped[rivals] < priors.CLASS_SWAP * plain[rivals]).any():
        return False
    return bool(flipped.diagonal().mean() < priors.MOST_ASYMMETRY * plain[rivals].mean())
