"""How many strangers get through at each threshold. A stranger is of no class that is known."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from tensormachines.core.samples import Array

# The rates at which a curve is kept, as quantiles of the standard normal: from 1e-12 to 1 - 3e-5.
QUANTILES = np.linspace(-7, 4, 111)
RATES = np.array([NormalDist().cdf(quantile) for quantile in QUANTILES])


@dataclass(frozen=True)
class StrangerCurve:
    """thresholds: for each of RATES, the anomaly score that so many strangers stay within."""

    thresholds: Array

    def threshold(self, stranger_rate: float) -> float:
        return float(np.interp(NormalDist().inv_cdf(stranger_rate), QUANTILES, self.thresholds))

    def rate(self, threshold: float) -> float:
        return NormalDist().cdf(float(np.interp(threshold, self.thresholds, QUANTILES)))
