"""Going through many samples in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np

from tensormachines.core.samples import Array

_PROBE_SAMPLES = 512
_CHUNK_VALUES = 1 << 21


def chunks(count: int, values_each: int, values: int = _CHUNK_VALUES) -> Iterator[slice]:
    """Slices of range(count) that each need about `values` numbers of memory."""
    step = max(1, values // max(1, values_each))
    return (slice(start, start + step) for start in range(0, count, step))


def in_chunks(function: Callable[[Array], Array], samples: Array, values_each: int) -> Array:
    """function(samples), a chunk at a time if they would need too much memory at once."""
    if len(samples) * values_each <= _CHUNK_VALUES:
        return function(samples)
    return np.concatenate([function(samples[part]) for part in chunks(len(samples), values_each)])


def probe(count: int) -> slice:
    """Evenly spaced samples, enough to measure a scale."""
    return slice(None, None, -(-count // _PROBE_SAMPLES))
