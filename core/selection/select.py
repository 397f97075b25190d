"""From a training set and the user's options to a recipe."""

from tensormachines.core.options import Options
from tensormachines.core.selection.classifier import select_classifier
from tensormachines.core.selection.dataset import TrainingSet
from tensormachines.core.selection.inspection import select_one_class
from tensormachines.core.selection.one_class import select_ocstm, select_residual
from tensormachines.core.selection.recipe import Evidence, Family, Recipe
from tensormachines.core.selection.views import Names

_ON_FRAMES = {"ocstm": select_ocstm, "residual": select_residual}


def select(
    family: Family, data: TrainingSet, options: Options, names: Names = None
) -> tuple[Recipe, Evidence | None]:
    data.features.compute.progress(0.0, "choosing features")
    if family == "classifier":
        return select_classifier(data, options, names)
    return select_one_class(family, data, options, names, _ON_FRAMES[family]), None
