"""Checking the fields of a request against a schema, with messages that say what to mend."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tensormachines.core.errors import OptionError

Schema = TypeVar("Schema", bound=BaseModel)

_FAULTS_SHOWN = 5


def parse_fields(schema: type[Schema], fields: Mapping[str, Any]) -> Schema:
    if not fields.keys() <= _names(schema):
        unknown = sorted(fields.keys() - _names(schema))
        names = ", ".join(f"`{name[:80]}`" for name in unknown[:_FAULTS_SHOWN])
        known = ", ".join(sorted(schema.model_fields))
        raise OptionError(f"Unknown field {names}: the known fields are {known}.")
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise OptionError(describe_errors(error.errors())) from None


@cache
def _names(schema: type[BaseModel]) -> frozenset[str]:
    return frozenset(schema.model_fields)


def describe_errors(faults: Iterable[Mapping[str, Any]]) -> str:
    """One sentence a field, from pydantic's list of faults."""
    causes: dict[str, dict[str, None]] = {}
    for fault in faults:
        field, *inner = fault["loc"] or ("body",)
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if fault["type"] == "missing":
            cause = "a value is missing, and must be given"
        if fault["type"] in ("missing", "extra_forbidden") and inner:
            cause = f"{cause} (`{inner[-1]}`)"
        causes.setdefault(field, {})[cause[:1].lower() + cause[1:]] = None
    sentences = [f"`{field}` is not valid: {'; '.join(found)}." for field, found in causes.items()]
    return " ".join(sentences[:_FAULTS_SHOWN])
