"""Checking the fields of a request against a schema, with messages that say what to mend."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from tensormachines.core.errors import OptionError

Schema = TypeVar("Schema", bound=BaseModel)

_FAULTS_SHOWN = 5


def parse_fields(schema: type[Schema], fields: Mapping[str, Any]) -> Schema:
    refuse_unknown(fields, _names(schema))
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise option_error(error.errors()) from None


def refuse_unknown(given: Iterable[str], known: Set[str]) -> None:
    if unknown := sorted(name for name in given if name not in known):
        names = ", ".join(f"`{name[:80]}`" for name in unknown[:_FAULTS_SHOWN])
        rest = f"the known fields are {', '.join(sorted(known))}" if known else "leave it out"
        raise OptionError(f"Unknown field {names}: {rest}.")


def option_error(faults: Sequence[Mapping[str, Any]]) -> OptionError:
    """From pydantic's list of faults. It names the field, if all are of one."""
    names = {str(fault["loc"][0]) if fault["loc"] else None for fault in faults}
    return OptionError(describe_errors(faults), names.pop() if len(names) == 1 else None)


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
