"""Nested builtins and arrays as JSON, and back, whatever a model stores.

What JSON cannot say is an object with one key: $array, $tuple, $pairs, $float or $scalar.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tensormachines.core.samples import Array

_DEEPEST = 32
_SCALARS: dict[str, Any] = {np.dtype(code).name: np.dtype(code).type for code in "?bBhHiIlLefd"}


def encode(value: object, write_array: Callable[[Array], str]) -> Any:
    """write_array: gives the name of the file that the array is to have."""
    match value:
        case np.ndarray():
            return {"$array": write_array(value)}
        case np.generic() if value.dtype.name in _SCALARS:  # its type sets a product's precision
            return {"$scalar": [value.dtype.name, encode(value.item(), write_array)]}
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case list():
            return [encode(item, write_array) for item in value]
        case tuple():
            return {"$tuple": encode(list(value), write_array)}
        case dict() if all(type(key) is str and key[:1] != "$" for key in value):
            return {key: encode(item, write_array) for key, item in value.items()}
        case dict():
            return {"$pairs": encode(list(map(list, value.items())), write_array)}
        case str():
            return str(value)
        case None | int() | float():
            return value
    raise TypeError(f"A model cannot store a {type(value).__name__}.")


def decode(value: Any, read_array: Callable[[str], Array], depth: int = 0) -> Any:
    if not isinstance(value, dict | list):
        return value
    if depth > _DEEPEST:
        raise ValueError("it is nested too deeply")
    if isinstance(value, list):
        return [decode(item, read_array, depth + 1) for item in value]
    inner = {key: decode(item, read_array, depth + 1) for key, item in value.items()}
    match inner:
        case {"$array": str(name)}:
            return read_array(name)
        case {"$scalar": [str(name), int() | float() as number]}:
            return _SCALARS[name](number)
        case {"$float": str(text)}:
            return float(text)
        case {"$tuple": list(items)}:
            return tuple(items)
        case {"$pairs": list(pairs)}:
            return dict(pairs)
    return inner
