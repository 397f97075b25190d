"""Checking values against annotations, so that a new field of a model needs no code here."""

import math
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from numbers import Integral, Real
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np

_NUMBERS: dict[object, Any] = {int: Integral, float: Real, bool: (bool, np.bool_)}
_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def check_type(value: object, kind: Any, where: str) -> None:
    """Raises ValueError. An instance of a dataclass is checked by its own class's annotations."""
    if fault := _fault(value, kind):
        raise ValueError(f"{where}{fault}")


def _fault(value: Any, kind: Any) -> str | None:
    """The path to the first value that does not fit, and what is wrong with it."""
    kind = getattr(kind, "__value__", kind)  # an alias, such as NDArray
    origin, parts = get_origin(kind) or kind, get_args(kind)
    origin = get_origin(getattr(origin, "__value__", None)) or origin
    if origin is Any:
        return None
    if origin in (Union, UnionType):
        faults = (_fault(value, part) for part in parts)
        return None if None in (found := list(faults)) else max(filter(None, found), key=len)
    if is_typeddict(kind):
        return _fault_of_keys(value, kind)
    if not (value in parts if origin is Literal else _is_instance(value, origin)):
        return " has the wrong type or value"
    if named := _fields(value):
        hints = _hints(type(value))
        return _first((f".{name}", item, hints[name]) for name, item in named.items())
    return _fault_of_items(value, parts) if parts else None


def _is_instance(value: object, kind: Any) -> bool:
    if getattr(kind, "_is_protocol", False):  # only a registry can have made it
        return True
    return isinstance(value, _NUMBERS.get(kind, kind))


def _fault_of_keys(value: object, kind: Any) -> str | None:
    if not isinstance(value, dict):
        return " is not an object"
    if missing := kind.__required_keys__ - value.keys():
        return f" has no {min(missing)}"
    return _first((f".{key}", value[key], one) for key, one in _hints(kind).items() if key in value)


def _fault_of_items(value: object, parts: tuple[Any, ...]) -> str | None:
    if isinstance(value, dict):
        keys = _first(("", key, parts[0]) for key in value)
        return keys or _first((f".{key}", item, parts[1]) for key, item in value.items())
    if isinstance(value, tuple) and ... not in parts:
        if len(value) != len(parts):
            return " has the wrong length"
        return _first(("[]", *pair) for pair in zip(value, parts, strict=True))
    if not isinstance(value, list | tuple):
        return None
    # One of each plain type speaks for the others, in lists of a million.
    plain = parts[0] is not Any and get_origin(parts[0]) is not Literal
    distinct = {
        type(item) if plain and isinstance(item, str | int | float | None) else place: item
        for place, item in enumerate(value)
    }
    return _first(("[]", item, parts[0]) for item in distinct.values())


def _first(items: Iterator[tuple[str, object, Any]]) -> str | None:
    return next((step + fault for step, item, kind in items if (fault := _fault(item, kind))), None)


def _fields(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return value._asdict() if isinstance(value, tuple) and hasattr(value, "_asdict") else {}


def members(value: object) -> Iterator[object]:
    """The value, and all that its fields, lists and tuples hold, at any depth."""
    yield value
    for item in value if isinstance(value, list | tuple) else _fields(value).values():
        yield from members(item)


def is_finite(value: object) -> bool:
    return not isinstance(value, float | np.floating) or math.isfinite(value)
