"""Requests and answers of the routes for samples, classes, names and thresholds."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictFloat, model_validator
from pydantic_core import from_json

from tensormachines.app.jobs.job import AddAs
from tensormachines.app.readers.labels.values import checked_labels
from tensormachines.app.schemas.answering import Answer
from tensormachines.app.schemas.training import Page, SampleFields
from tensormachines.app.store.names import NAME_PATTERN, NAME_RULE
from tensormachines.core.samples import Label

_ADD_AS = (
    "For a one-class model and a label that it does not know: whether these are more `normal` "
    "samples, or a second `class`."
)


def _checked_label(label: Label) -> Label:
    if isinstance(label, str):
        label = label.strip().encode().decode()  # JSON can spell half a surrogate pair
    return checked_labels("It", [label])[0]


def _checked_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(f"use {NAME_RULE}")
    return name


NewLabel = Annotated[Label, AfterValidator(_checked_label)]
Rate = Annotated[float, Field(gt=0, lt=1)]


class AdditionFields(SampleFields):
    add_as: AddAs | None = Field(default=None, description=_ADD_AS)


class JsonBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _of_any_content_type(cls, body: object) -> object:
        """`curl -d` calls JSON a form, which FastAPI hands over unparsed."""
        return from_json(body) if isinstance(body, bytes) else body


class ServedVersion(JsonBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, lt=10**15, description="The version to serve from now on.")


class NewName(JsonBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "bars"}]})

    name: Annotated[str, AfterValidator(_checked_name)] = Field(
        json_schema_extra={"pattern": NAME_PATTERN}, description=f"The new name: {NAME_RULE}."
    )


class ClassEdit(JsonBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"label": "flat"}]})

    label: NewLabel = Field(description="The class's new label. If it is in use, the two merge.")


class SampleEdit(JsonBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"in_use": True}]})

    label: NewLabel | None = Field(None, description="The label from now on.")
    in_use: bool | None = Field(None, description="False sets aside; true brings back.")
    add_as: AddAs | None = Field(None, description=_ADD_AS)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.label is None and self.in_use is None:
            raise ValueError("give `label`, `in_use` or both")
        return self


class SamplesEdit(SampleEdit):
    model_config = ConfigDict(json_schema_extra={"examples": [{"ids": [1, 2], "in_use": True}]})

    ids: list[Annotated[int, Field(ge=1, lt=2**63)]] = Field(
        min_length=1, description="The samples to change."
    )


class ThresholdChoice(JsonBody):
    model_config = ConfigDict(json_schema_extra={"examples": [{"false_alarm_rate": 0.01}]})

    threshold: StrictFloat | None = Field(None, description="The score past which to flag.")
    false_alarm_rate: Rate | None = Field(
        None, description="The share of ordinary samples to flag."
    )
    stranger_rate: Rate | None = Field(None, description="The share of strangers to let through.")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give one of `threshold`, `false_alarm_rate` and `stranger_rate`")
        return self


class ThresholdView(Answer):
    model: str = Field(description="The name of the model.")
    version: int = Field(description="Its version.")
    threshold: float = Field(description="The `anomaly_score` past which `is_anomaly` is set.")
    trained_threshold: float = Field(description="The one that training chose.")
    kept: dict[str, float] | None = Field(description="What was asked for, if one is kept.")
    ordinary_scores: list[float] = Field(
        description="Held-out scores of ordinary samples, ascending; at most 4,000, evenly spread."
    )
    stranger_scores: list[float] | None = Field(
        description="Scores to expect of strangers, ascending and evenly spread, if it has any."
    )


class SampleView(Answer):
    id: int = Field(description="It is never given to another sample of the model.")
    label: Label | None = Field(description="Null if the model was trained without labels.")
    source: str = Field(description="The file that it came from, and its place in that.")
    group: Label | None = Field(description="As given in `groups`.")
    in_use: bool = Field(
        description="False if it was set aside, left out by a rollback, or shows no face."
    )
    no_face: bool = Field(description="Whether it is not in use because no face was found in it.")
    suspect: bool = Field(description="Whether it looks mislabelled or odd.")
    predicted: Label | None = Field(description="The class that a suspect was taken for.")
    probability: float | None = Field(description="How firmly.")
    anomaly_score: float | None = Field(description="Of a suspect of a one-class model.")
    values: dict[str, Any] | None = Field(description="A table's row, by the names of its columns.")


class ClassCount(Answer):
    label: Label | None = Field(description="Null for samples without one.")
    total: int = Field(description="Its samples.")
    in_use: int = Field(description="Those of them that are in use.")


class SamplePage(Page):
    model: str = Field(description="The name of the model.")
    version: int = Field(description="The version to which `in_use` and `suspect` refer.")
    kind: Literal["pictures", "table"] = Field(
        description="Whether samples are shown by their picture or by their `values`."
    )
    editable: bool = Field(description="False for a version that came without its samples.")
    classes: list[ClassCount] = Field(description="Of the whole model, whatever the filters.")
    samples: list[SampleView] = Field(description="By id; with `suspect=true`, the worst first.")
