"""The fields of POST /train: a name, the fields of reading, and the core's options."""

import re
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model, field_validator

from tensormachines.app.schemas.training import SampleFields
from tensormachines.app.store.names import NAME_PATTERN, NAME_RULE
from tensormachines.core.options import Options, Shape

# A form gives a shape as text, which the schema must allow.
_AS_SENT = {"shape": Shape | str | None}
_OPTIONS: dict[str, Any] = {
    option.name: (
        _AS_SENT.get(option.name, option.type),
        Field(default=option.default, description=option.metadata["description"]),
    )
    for option in fields(Options)
}


class _Spelling(SampleFields):
    @field_validator(
        "algorithm", "features", "kernel", "multiclass", "rank", mode="before", check_fields=False
    )
    @classmethod
    def _in_any_spelling(cls, word: object) -> object:
        return word.strip().lower().replace("_", "-") if isinstance(word, str) else word

    @field_validator("shape", mode="before", check_fields=False)
    @classmethod
    def _split_shape(cls, shape: object) -> object:
        if not isinstance(shape, str):
            return shape
        sides = re.split(r"\s*[xX×,]\s*", shape.strip("[]() "))
        if not all(re.fullmatch("[0-9]{1,9}", side) for side in sides):
            raise ValueError("write it as height x width, such as 28x23")
        return [int(side) for side in sides]


if TYPE_CHECKING:  # a class that is made at run time cannot be a base for the type checker
    _Declared = _Spelling
else:
    _Declared = create_model("_Declared", __base__=_Spelling, **_OPTIONS)


class TrainingOptionFields(_Declared):
    """The fields of a request that chooses settings."""

    def options(self) -> dict[str, Any]:
        """The training options that were given. Raises OptionError if they do not go together."""
        given = self.model_dump(mode="json", include=set(_OPTIONS), exclude_defaults=True)
        Options(**given)
        return given


class TrainFields(TrainingOptionFields):
    name: str | None = Field(
        default=None,
        json_schema_extra={"pattern": NAME_PATTERN},
        description=f"The model's name: {NAME_RULE}. Using it again adds a version. Left out, "
        "one is made up.",
    )

    @field_validator("name", mode="before")
    @classmethod
    def _check_name(cls, name: object) -> object:
        if isinstance(name, str) and not re.fullmatch(NAME_PATTERN, name):
            raise ValueError(f"use {NAME_RULE}")
        return name
