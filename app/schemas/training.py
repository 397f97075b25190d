"""Requests and answers of training, jobs and models."""

from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from tensormachines.app.jobs.job import Kind, Status
from tensormachines.app.readers import ReadFields
from tensormachines.app.schemas.answering import Answer
from tensormachines.core.samples import Label


class SampleFields(ReadFields):
    """The fields of a request that starts a job."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)

    wait: bool = Field(
        default=False, description="Answer when the job has ended, rather than at once with 202."
    )

    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(ReadFields.model_fields), exclude_defaults=True)


class Report(Answer):
    """What training found. The methods page of the docs explains each part."""

    warnings: list[str] = Field(
        [], description="What was missing, such as a network, and the remedy. Show these first."
    )
    algorithm: str = Field(description="The machine that was trained.")
    params: dict[str, Any] = Field(description="Its settings, given or chosen.")
    approximate: bool = Field(description="Whether the kernel was approximated, to fit the size.")
    n_samples: int = Field(description="The number of training samples.")
    sample_shape: list[int] = Field(description="The shape of one sample.")
    classes: list[Label] = Field(description="The labels; empty for a one-class model.")
    normal: Label | None = Field(description="The label that a one-class model learned, if any.")
    class_counts: list[int] = Field(description="The number of samples of each class.")
    validation: dict[str, Any] = Field(
        description="On held-out samples: accuracy, per-class precision and recall, and the "
        "confusion matrix. Where nothing can be held out, `accuracy` is null and `reason` says why."
    )
    test: dict[str, Any] | None = Field(description="Metrics on the upload's test split, if any.")
    tried: list[dict[str, Any]] = Field(description="The settings that were compared.")
    convergence: dict[str, Any] = Field(description="Whether the fit converged, and its rounds.")
    anomaly: dict[str, Any] = Field(
        description="The threshold, false alarms and strangers to expect, and a histogram."
    )
    suspects: list[dict[str, Any]] = Field(description="Samples that look mislabelled.")
    skipped: list[dict[str, str]] = Field(description="What was left out of the upload, and why.")
    labels_from: str = Field(description="Where the labels were found.")
    crop: Literal["face", "none"] = Field(description="Whether faces are cut out of pictures.")
    several_faces: list[dict[str, Any]] = Field(
        [], description="Photos that show several faces, and which one was enrolled from each."
    )
    notes: list[str] = Field(description="Anything else worth knowing, in sentences.")
    seconds: float = Field(description="The time that reading and training took.")


class JobView(Answer):
    id: str = Field(description="The job's id.")
    kind: Kind = Field(description="What the job does.")
    status: Status = Field(description="The last three are final.")
    progress: float = Field(description="From 0 to 1.")
    stage: str = Field(description="What it is doing, in a few words.")
    model: str = Field(description="The name of the model.")
    version: int | None = Field(
        description="The version that the job made, or left served if it had nothing to train."
    )
    made_version: bool = Field(description="False until it has, and if it had nothing to train.")
    error: str | None = Field(description="Why it failed.")
    error_status: int | None = Field(
        description="If it failed or was cancelled, the HTTP status that `wait` would have given."
    )
    field: str | None = Field(description="The one field that would settle its error, if any.")
    choices: list[Label] | None = Field(description="That field's values, where they are known.")
    samples: dict[str, int] | None = Field(
        description="How many were `added`, `already_held`, `relabelled`, `set_aside`, "
        "`brought_back` or `erased`, and how many showed `no_face`. Zeros are left out."
    )
    erased_versions: list[int] | None = Field(
        description="For an erasure: the versions that held the samples and were erased; until "
        "the job ends, those that held them when it was queued."
    )
    tries: int = Field(description="How often it has been started.")
    created: datetime = Field(description="When it was accepted.")
    started: datetime | None = Field(description="When it was last started.")
    ended: datetime | None = Field(description="When it ended.")
    report: Report | None = Field(
        description="Of the version that it made, for as long as that is kept. Null in listings."
    )


class Page(Answer):
    total: int = Field(description="How many there are on all pages.")
    limit: int = Field(description="The most on one page.")
    offset: int = Field(description="How many come before this page.")


class JobPage(Page):
    jobs: list[JobView] = Field(description="The newest first.")


class VersionView(Answer):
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
    threshold: float = Field(description="The `anomaly_score` past which `is_anomaly` is set.")
    threshold_is_kept: bool = Field(description="Whether it was kept in place of the report's.")
    report: Report = Field(description="Of this version.")
    versions: list[VersionView] = Field(description="Every version that is kept, oldest first.")


class Erased(Answer):
    model: str = Field(description="The name of the model.")
    erased_versions: list[int] = Field(description="The versions that went.")
    cancelled_jobs: list[str] = Field(description="The jobs that were waiting or running.")


class Patterns(Answer):
    model: str = Field(description="The name of the model.")
    version: int = Field(description="Its version.")
    labels: list[Label | None] = Field(description="The class of each pattern; null if one-class.")
    patterns: list[list[list[float]]] = Field(
        description="What the planes of the first classes respond to: (class, row, column), each "
        "scaled to lie between -1 and 1."
    )
