"""The fields of requests as flags. The service checks their values.

Their schemas take several times as long to import as a command takes to run. So the names are
listed here, and a schema is asked only for the descriptions, when they are to be printed.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_args, get_origin

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

LABELLING = ("labels", "labels_from", "label_file", "folder_level", "labels_key")
READING = (
    *("masks", "order", "crop", "skip_damaged", "samples_key", "sample_axis", "label_column"),
    *("ignore_columns", "keep_columns", "sheet", "header", "decimal", "encoding"),
    "skip_incomplete",
)
TRAINING = (
    *("algorithm", "rank", "features", "shape", "kernel", "sigma", "c", "c1", "c2", "nu", "ridge"),
    *("tol", "max_iter", "multiclass", "folds", "seed", "normal", "false_alarm_rate"),
    "stranger_rate",
)
_SWITCHES = ("skip_damaged", "skip_incomplete")


def flag_of(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def add_field_flags(
    parser: ArgumentParser, names: Sequence[str], schema: "type[BaseModel] | None"
) -> None:
    options = parser.add_argument_group("options of the request")
    reading = parser.add_argument_group("reading the files")
    for name in names:
        takes: dict[str, Any] = {"metavar": "VALUE"}
        if name in _SWITCHES:
            takes = {"action": "store_const", "const": "true"}
        about = _described(schema.model_fields[name]) if schema else None
        group = reading if name in (*LABELLING, *READING, "groups") else options
        group.add_argument(flag_of(name), help=about, **takes)


def _described(field: "FieldInfo") -> str:
    kinds = (field.annotation, *get_args(field.annotation))
    words = [
        one for kind in kinds if get_origin(kind) for one in get_args(kind) if type(one) is str
    ]
    shown = f" Values: {', '.join(words)}." if len(words) > 2 else ""
    return f"{field.description}{shown}".replace("%", "%%")


def given_fields(arguments: Namespace, names: Sequence[str]) -> dict[str, str]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}
