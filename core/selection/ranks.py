"""The lowest rank at which a named machine validates about as well as at any."""

from dataclasses import replace

from tensormachines.core import priors
from tensormachines.core.selection.candidate import Candidate
from tensormachines.core.selection.refining import Refining, at_rank
from tensormachines.core.selection.trials import Trial, best_of


def lowest_rank(refining: Refining, full: Trial) -> Trial:
    """full: the best trial at full rank, on the same folds. It stays if no rank is as good."""
    data, options, spec = refining.data, refining.options, full.candidate.spec
    if data.n_classes < refining.whole.n_classes:
        return full  # a low rank that singles a class out of some may fail among all
    refining.allow(priors.RANK_SECONDS)
    few_pairs = 2 < data.n_classes <= priors.FEW_CLASSES and options.multiclass is None
    for rank in priors.RANKS:
        low = at_rank(spec, rank, options, refining.column_distance)
        if low.binding_rank(refining.shape) is None:
            # No plane has a higher rank, so this is the same machine.
            return replace(full, candidate=replace(full.candidate, spec=replace(spec, rank=rank)))
        specs = [low, replace(low, multiclass="ovo")] if few_pairs else [low]
        start = Candidate(full.candidate.view, low)
        if not (trials := refining.attempt(start, list(dict.fromkeys(specs)))):
            break
        if (best := best_of(trials)).is_as_good_as(full):
            return best
    return full
