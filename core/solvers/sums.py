"""Sums by class or group."""

import numpy as np
from scipy.sparse import coo_array

from tensormachines.core.samples import Array


def sums_by(codes: Array, rows: Array) -> Array:
    """(code, entry): the sum of the rows (sample, entry) of each code."""
    picks = coo_array((np.ones(len(codes), rows.dtype), (codes, np.arange(len(codes)))))
    return np.asarray(picks.tocsr() @ rows)
