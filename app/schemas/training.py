"""Requests and answers of training, jobs and models."""

import re
from dataclasses import fields
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import from_json

from tensormachines.app.jobs.job import Kind, Status
from tensormachines.app.readers import ReadFields
from tensormachines.app.store.names import NAME_PATTERN, NAME_RULE
from tensormachines.core.options import Algorithm, Options
from tensormachines.core.samples import Label

_OPTION_NAMES = {field.name for field in fields(Options)}
# Wide enough for any use, and narrow enough that squares and inverses stay finite.
Positive = Annotated[float, Field(ge=1e-12, le=1e12)]
Side = Annotated[int, Field(ge=1, le=65_536)]


class SampleFields(ReadFields):
    """The fields of a request that starts a job."""

    model_config = ConfigDict(allow_inf_nan=False)

    wait: bool = Field(
        default=False, description="Answer when the job has ended, rather than at once with 202."
    )

    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(ReadFields.model_fields), exclude_defaults=True)


class TrainFields(SampleFields):
    name: str | None = Field(
        default=None,
        json_schema_extra={"pattern": NAME_PATTERN},
        description=f"The model's name: {NAME_RULE}. Using it again adds a version. Left out, "
        "one is made up.",
    )
    algorithm: Algorithm = Field(
        default="auto",
        description="The machine, in any letter case, with `-` or `_`. `ocstm` and `residual` are "
        "one-class. `auto` chooses, and is one-class where there are no labels or one label.",
    )
    rank: Annotated[int, Field(ge=1, le=65_536)] | Literal["full", "auto"] | None = Field(
        default=None,
        description="The rank of each plane: a number, `full` or `auto`. Left out: 1 for a named "
        "algorithm, and chosen for `auto`.",
    )
    features: Literal["auto", "raw", "gradients"] = Field(
        default="auto", description="Train on the values as they are, or on their gradients."
    )
    shape: Annotated[list[Side], Field(min_length=1, max_length=8)] | str | None = Field(
        default=None,
        description="Height x width, such as `28x23`: the size that pictures are reduced to, or "
        "the shape that flat rows are folded into. Left out, it is chosen.",
    )
    kernel: Literal["linear", "rbf"] | None = Field(
        default=None, description="Left out: `rbf` for `nls-tstm` and `ocstm`, else `linear`."
    )
    sigma: Positive | None = Field(
        default=None, description="The width σ of the kernel exp(-‖x−y‖²/σ²). Left out, chosen."
    )
    c: Positive | None = Field(
        default=None, description="The weight of errors; for twin machines, `c1` and `c2` at once."
    )
    c1: Positive | None = Field(
        default=None, description="Twin machines: the other class's weight in the first plane."
    )
    c2: Positive | None = Field(
        default=None, description="Twin machines: the other class's weight in the second plane."
    )
    nu: Annotated[float, Field(ge=1e-12, le=1)] | None = Field(
        default=None, description="`ocstm`: at most this share of samples falls outside the plane."
    )
    ridge: Positive | None = Field(
        default=None,
        description="The penalty on the size of the planes, relative to the data's variance. Left "
        "out, it is chosen.",
    )
    tol: Positive | None = Field(
        default=None, description="Stop when the objective falls by less than this share."
    )
    max_iter: Annotated[int, Field(ge=1, le=10**9)] | None = Field(
        default=None, description="The most rounds of alternation."
    )
    multiclass: Literal["ovr", "ovo"] | None = Field(
        default=None, description="One against the rest, or one against one. Left out, chosen."
    )
    seed: int = Field(
        default=0, ge=0, lt=2**32, description="Seeds whatever is random in training."
    )
    normal: Label | None = Field(
        default=None,
        description="For one-class training on a labelled set: the normal label. The others serve "
        "only for evaluation.",
    )
    false_alarm_rate: float = Field(
        default=0.05,
        gt=0,
        lt=1,
        description="The share of ordinary unseen samples that may get `is_anomaly`.",
    )

    @field_validator("name", mode="before")
    @classmethod
    def _check_name(cls, name: object) -> object:
        if isinstance(name, str) and not re.fullmatch(NAME_PATTERN, name):
            raise ValueError(f"use {NAME_RULE}")
        return name

    @field_validator("algorithm", "features", "kernel", "multiclass", "rank", mode="before")
    @classmethod
    def _in_any_spelling(cls, word: object) -> object:
        return word.strip().lower().replace("_", "-") if isinstance(word, str) else word

    @field_validator("shape", mode="before")
    @classmethod
    def _split_shape(cls, shape: object) -> object:
        if not isinstance(shape, str):
            return shape
        sides = re.split(r"\s*[xX×,]\s*", shape.strip("[]() "))
        if not all(re.fullmatch("[0-9]{1,9}", side) for side in sides):
            raise ValueError("write it as height x width, such as 28x23")
        return [int(side) for side in sides]

    def options(self) -> dict[str, Any]:
        """The training options that were given. Raises OptionError if they do not go together."""
        given = self.model_dump(include=_OPTION_NAMES, exclude_defaults=True)
        Options(**given)
        return given


class Report(BaseModel):
    """What training found. The methods page of the docs explains each part."""

    algorithm: str = Field(description="The machine that was trained.")
    params: dict[str, Any] = Field(description="Its settings, given or chosen.")
    approximate: bool = Field(description="Whether the kernel was approximated, to fit the size.")
    n_samples: int = Field(description="The number of training samples.")
    sample_shape: list[int] = Field(description="The shape of one sample.")
    classes: list[Label] = Field(description="The labels; empty for a one-class model.")
    class_counts: list[int] = Field(description="The number of samples of each class.")
    validation: dict[str, Any] = Field(
        description="On held-out samples: accuracy, per-class precision and recall, and the "
        "confusion matrix. Where nothing can be held out, `accuracy` is null and `reason` says why."
    )
    test: dict[str, Any] | None = Field(description="Metrics on the upload's test split, if any.")
    tried: list[dict[str, Any]] = Field(description="The settings that were compared.")
    convergence: dict[str, Any] = Field(description="Whether the fit converged, and its rounds.")
    anomaly: dict[str, Any] = Field(
        description="The threshold, the false alarm rate to expect, and a histogram of scores."
    )
    suspects: list[dict[str, Any]] = Field(description="Samples that look mislabelled.")
    skipped: list[dict[str, str]] = Field(description="What was left out of the upload, and why.")
    labels_from: str = Field(description="Where the labels were found.")
    crop: Literal["face", "none"] = Field(description="Whether faces are cut out of pictures.")
    notes: list[str] = Field(description="Anything else worth knowing, in sentences.")
    seconds: float = Field(description="The time that reading and training took.")


class JobView(BaseModel):
    id: str = Field(description="The job's id.")
    kind: Kind = Field(description="What the job does.")
    status: Status = Field(description="The last three are final.")
    progress: float = Field(description="From 0 to 1.")
    stage: str = Field(description="What it is doing, in a few words.")
    model: str = Field(description="The name of the model.")
    version: int | None = Field(description="The version that the job made.")
    error: str | None = Field(description="Why it failed.")
    erased_versions: list[int] | None = Field(
        description="For the removal of a class: the versions that held it and were erased; "
        "until the job ends, those that held it when it was queued."
    )
    tries: int = Field(description="How often it has been started.")
    created: datetime = Field(description="When it was accepted.")
    started: datetime | None = Field(description="When it was last started.")
    ended: datetime | None = Field(description="When it ended.")
    report: Report | None = Field(
        description="Of the version that it made, for as long as that is kept. Null in listings."
    )


class Page(BaseModel):
    total: int = Field(description="How many there are on all pages.")
    limit: int = Field(description="The most on one page.")
    offset: int = Field(description="How many come before this page.")


class JobPage(Page):
    jobs: list[JobView] = Field(description="The newest first.")


class VersionView(BaseModel):
    name: str = Field(description="The name of the model.")
    version: int = Field(description="Counts from 1.")
    current: bool = Field(description="Whether this version answers to the bare name.")
    created: datetime = Field(description="When it was stored.")
    job: str = Field(description="The job that made it.")
    algorithm: str = Field(description="The machine that was trained.")
    n_samples: int = Field(description="The number of training samples.")
    n_classes: int = Field(description="The number of classes; 0 for a one-class model.")
    sample_shape: list[int] = Field(description="The shape of one sample.")
    accuracy: float | None = Field(description="The validation accuracy, where there is one.")


class ModelPage(Page):
    models: list[VersionView] = Field(description="The served version of each, by name.")


class ModelView(VersionView):
    classes: list[Label] = Field(description="The labels; empty for a one-class model.")
    report: Report = Field(description="Of this version.")
    versions: list[VersionView] = Field(description="Every version that is kept, oldest first.")


class ServedVersion(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"version": 1}]})

    version: int = Field(ge=1, lt=10**15, description="The version to serve from now on.")

    @model_validator(mode="before")
    @classmethod
    def _of_any_content_type(cls, body: object) -> object:
        """`curl -d` calls JSON a form, which FastAPI hands over unparsed."""
        return from_json(body) if isinstance(body, bytes) else body


class Erased(BaseModel):
    model: str = Field(description="The name of the model.")
    erased_versions: list[int] = Field(description="The versions that went, with their samples.")
    cancelled_jobs: list[str] = Field(description="The jobs that were waiting or running.")


class Patterns(BaseModel):
    model: str = Field(description="The name of the model.")
    version: int = Field(description="Its version.")
    labels: list[Label | None] = Field(description="The class of each pattern; null if one-class.")
    patterns: list[list[list[float]]] = Field(
        description="What the planes of the first classes respond to: (class, row, column), each "
        "scaled to lie between -1 and 1."
    )
