"""From a recipe and a training set to a calibrated head."""

from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.recipe import Evidence, Recipe
from tensormachines.core.training.classifier import fit_classifier
from tensormachines.core.training.inspection import fit_inspection
from tensormachines.core.training.ocstm import fit_ocstm
from tensormachines.core.training.residual import fit_residual
from tensormachines.core.training.result import Result

_ONE_CLASS_FITS = {"ocstm": fit_ocstm, "residual": fit_residual}


def fit(recipe: Recipe, data: TrainingSet, seed: int, evidence: Evidence | None = None) -> Result:
    """evidence: from selecting on this very set. seed: of the folds."""
    if recipe.family == "classifier":
        return fit_classifier(recipe, data, seed, evidence)
    if recipe.parts[0].view.local:
        return fit_inspection(recipe, data, seed)
    return _ONE_CLASS_FITS[recipe.family](recipe, data, seed)
