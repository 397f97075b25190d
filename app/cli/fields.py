"""The fields of a request as flags, so that both are named and described in one place."""

from argparse import ArgumentParser, Namespace
from collections.abc import Collection
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from tensormachines.app.readers import ReadFields


def add_field_flags(
    parser: ArgumentParser, schema: type[BaseModel], without: Collection[str]
) -> None:
    options = parser.add_argument_group("options of the request")
    reading = parser.add_argument_group("reading the files")
    for name, field in schema.model_fields.items():
        if name in without:
            continue
        kinds = get_args(field.annotation)
        words = [word for kind in (field.annotation, *kinds) for word in _words(kind)]
        shown = f" Values: {', '.join(words)}." if len(words) > 2 else ""
        takes: dict[str, Any] = {"metavar": "VALUE"}
        if field.annotation is bool:
            takes = {"action": "store_const", "const": "true"}
        (reading if name in ReadFields.model_fields else options).add_argument(
            f"--{name.replace('_', '-')}",
            help=f"{field.description}{shown}".replace("%", "%%"),
            **takes,
        )


def _words(kind: Any) -> list[str]:
    return [word for word in get_args(kind) if isinstance(word, str)] if get_origin(kind) else []


def given_fields(arguments: Namespace, schema: type[BaseModel]) -> dict[str, str]:
    values = {name: getattr(arguments, name, None) for name in schema.model_fields}
    return {name: value for name, value in values.items() if value is not None}
