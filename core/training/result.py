"""What training hands to the report."""

from dataclasses import dataclass, field
from typing import Any

from tensormachines.core.model.calibration import AnomalyScale
from tensormachines.core.model.heads import Classifier, Detector
from tensormachines.core.samples import Array
from tensormachines.core.solvers.fit import Fit


@dataclass(frozen=True)
class Outcome:
    """tested: indices of the samples that were held out; none where stand-ins had to serve.

    scores: (tested, class), held out. strangeness: (tested,), their held-out anomaly scores.
    fit: None where no alternating machine was fitted.
    """

    head: Classifier | Detector
    anomaly: AnomalyScale
    params: dict[str, Any]
    method: str
    tested: Array
    strangeness: Array
    scores: Array | None = None
    fit: Fit | None = None
    tried: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
