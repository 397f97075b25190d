"""What a fit hands to the report."""

from dataclasses import dataclass, field
from typing import Any

from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Classifier, Detector
from tensormachines.core.samples import Array
from tensormachines.core.solvers.fit import Fit
from tensormachines.core.training.suspects import Mislabelled


@dataclass(frozen=True)
class Result:
    """tested: indices of the samples that were held out; none where perturbed copies had to serve.

    scores: (tested, class), held out. anomaly_scores: (tested,), held out too.
    fit: None where no alternating machine was fitted. approximations: sentences, beyond the fit's.
    strays: places in `tested` of faces that are not their class's person, and were not enrolled.
    shared_classes: those of a face model that hold several people.
    predicted: (tested,), where the best of `scores` would flatter the selection that chose by them.
    tensors: of a classifier's samples, as its view gives them.
    mislabelled: where more than the tested samples were checked.
    """

    head: Classifier | Detector
    anomaly: AnomalyScale
    params: dict[str, Any]
    method: str
    tested: Array
    anomaly_scores: Array
    scores: Array | None = None
    fit: Fit | None = None
    approximations: list[str] = field(default_factory=list)
    predicted: Array | None = None
    tensors: Array | None = None
    mislabelled: list[Mislabelled] | None = None
    strays: list[int] = field(default_factory=list)
    shared_classes: list[int] = field(default_factory=list)
