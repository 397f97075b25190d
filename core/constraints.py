"""Checking a setting against its declared type and bounds, and saying what was wanted."""

import operator
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from annotated_types import Interval, Len

from tensormachines.core.errors import OptionError

# numpy's scalars count as numbers, and a whole number as a real one.
_TYPES: dict[type, tuple[type, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    bool: (bool, "true or false"),
}
_BOUNDS = {
    "gt": (operator.gt, "above"),
    "ge": (operator.ge, "at least"),
    "lt": (operator.lt, "below"),
    "le": (operator.le, "at most"),
}


def check_value(name: str, value: object, kind: Any) -> None:
    if not _allows(kind, value):
        raise OptionError(f"`{name}` must be {_wanted(kind)}.", name)


def _allows(kind: Any, value: Any) -> bool:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_allows(part, value) for part in parts)
    if origin is Literal:
        return isinstance(value, str) and value in parts
    if origin is Annotated:
        return _allows(parts[0], value) and _within(parts[1], value)
    if origin is tuple:
        return isinstance(value, tuple) and all(_allows(parts[0], item) for item in value)
    return value is None if kind is NoneType else isinstance(value, _TYPES[kind][0])


def _within(limits: Interval | Len, value: Any) -> bool:
    if isinstance(limits, Len):
        return limits.min_length <= len(value) <= (limits.max_length or len(value))
    return all(_BOUNDS[name][0](value, bound) for name, bound in _bounds_of(limits))


def _bounds_of(limits: Interval) -> list[tuple[str, float]]:
    return [(name, bound) for name in _BOUNDS if (bound := getattr(limits, name)) is not None]


def _wanted(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return ", or ".join(_wanted(part) for part in parts if part is not NoneType)
    if origin is Literal:
        return f"one of {', '.join(parts)}"
    if origin is tuple:
        return f"values, each {_wanted(parts[0])}"
    if origin is not Annotated:
        return _TYPES[kind][1]
    base, limits = parts
    if isinstance(limits, Len):
        return f"{limits.min_length} to {limits.max_length} {_wanted(base)}"
    bounds = (f"{_BOUNDS[name][1]} {bound:.10g}" for name, bound in _bounds_of(limits))
    return f"{_wanted(base)} {' and '.join(bounds)}"
