"""The fields of /predict, /evaluate and /explain, and their answers."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tensormachines.app.readers import ReadFields
from tensormachines.core.samples import Label

MODEL = "The model, as `name` for the version being served or `name:version`."
TOP_K = "Add this many of the likeliest classes to each answer, as `top`."
FALSE_ALARM_RATE = (
    "Move the threshold for this request: the share of ordinary samples that may get "
    "`is_anomaly`. Left out, it is the rate that the model was trained with."
)


class QueryFields(ReadFields):
    model_config = ConfigDict(defer_build=True)

    model: str = Field(description=f"{MODEL} It may be in the query instead.")
    crop: Literal["face", "none", "auto"] = Field(
        "auto",
        description="Search pictures for faces. `auto` does as in training; `none` suits pictures "
        "that are already cut to the face.",
    )
    false_alarm_rate: float | None = Field(None, gt=0, lt=1, description=FALSE_ALARM_RATE)


class PredictFields(QueryFields):
    top_k: int | None = Field(None, ge=1, description=TOP_K)


class EvaluateFields(QueryFields):
    normal: Label | None = Field(
        None,
        description="For a one-class model, the label of the normal samples; all others count as "
        "anomalies. Left out, it is the label that the model was trained on.",
    )


class ExplainFields(PredictFields):
    target: Literal["label", "anomaly"] | None = Field(
        None,
        description="What to explain. Left out: the label, or the anomaly score of a one-class "
        "model.",
    )
    face: int = Field(0, ge=0, description="Which face of a photo to explain, counted from 0.")
    max_side: int = Field(
        2048,
        ge=8,
        le=8192,
        description="The map of a picture that is longer than this is reduced to it.",
    )


class Answer(BaseModel):
    """Describes an answer for /docs. Nothing is built from it until that page is asked for."""

    model_config = ConfigDict(defer_build=True)


class Problem(Answer):
    """An error, as RFC 9457 lays down."""

    type: str = Field(description="Always `about:blank`: the status tells the kind.")
    title: str = Field(description="The name of the status.")
    status: int = Field(description="The HTTP status.")
    detail: str = Field(description="The file or field, the cause, and what to do.")
    field: str | None = Field(None, description="The one field that would settle a 422, if any.")
    choices: list[Label] | None = Field(None, description="Its values, where they are known.")


class FaceBox(Answer):
    """Where a face is, in pixels of the upright picture as it was sent."""

    left: int = Field(description="The first column.")
    top: int = Field(description="The first row.")
    width: int = Field(description="The number of columns.")
    height: int = Field(description="The number of rows.")


class Region(FaceBox):
    """A box around what is odd, in pixels of the upright picture as it was sent."""

    score: float = Field(description="How odd it is, on the scale of `anomaly_score`.")


class Candidate(Answer):
    label: Label = Field(description="A class.")
    probability: float = Field(description="Its calibrated probability.")


class Prediction(Answer):
    index: int = Field(
        description="The input that this answers, from 0. Faces share their photo's."
    )
    source: str | None = Field(description="The file that it came from, if any.")
    label: Label | None = Field(
        description="The nearest class. Null for a one-class model, and for a stranger's face."
    )
    probability: float | None = Field(description="The calibrated probability of `label`.")
    anomaly_score: float | None = Field(description="Higher is stranger.")
    is_anomaly: bool | None = Field(
        description="The score is past the threshold: for a classifier, none of the known classes."
    )
    nearest: Label | None = Field(None, description="For a classifier, the nearest class, always.")
    top: list[Candidate] | None = Field(None, description="With `top_k`: the likeliest first.")
    box: FaceBox | None = Field(None, description="The face, from a model that crops.")
    regions: list[Region] | None = Field(
        None, description="For a flagged picture of a one-class model: the worst first."
    )
    error: str | None = Field(
        None, description="Says that this picture shows no face. The other values are then null."
    )


class SkippedFile(Answer):
    source: str = Field(description="The file.")
    reason: str = Field(description="Why it was left out.")


class ModelAnswer(Answer):
    model: str = Field(description="The model that answered.")
    version: int = Field(description="Its version.")
    threshold: float = Field(description="The `anomaly_score` past which `is_anomaly` is set.")


class Predictions(ModelAnswer):
    predictions: list[Prediction] = Field(description="In the order of the input.")
    skipped: list[SkippedFile] = Field([], description="Files that are not samples, if any.")


class Evaluation(ModelAnswer):
    """The metrics of a training report, measured on the upload."""

    n_samples: int = Field(description="The samples that were scored.")
    n_anomalies: int = Field(description="Those of them whose label the model does not know.")
    accuracy: float | None = Field(
        description="The share right among known classes; for a one-class model, of `is_anomaly`."
    )
    classes: list[Label] | None = Field(None, description="The order of the confusion matrix.")
    per_class: list[dict[str, Any]] | None = Field(
        None, description="`label`, `precision`, `recall` and `support` of each class."
    )
    confusion_matrix: list[list[int]] | None = Field(
        None, description="Counts: a row for each true class, a column for each predicted one."
    )
    confusions: list[dict[str, Any]] | None = Field(
        None, description="The commonest mistakes: `label`, `predicted` and `count`."
    )
    calibration_error: float | None = Field(
        None, description="The mean gap between `probability` and accuracy."
    )
    detection_rate: float | None = Field(description="The share of anomalies that were flagged.")
    false_alarm_rate: float | None = Field(description="The share of the others that were.")
    auc: float | None = Field(
        description="How well `anomaly_score` tells anomalies, such as labels that the model does "
        "not know, from the rest. Null unless the upload has both.",
    )
    pixel_auc: float | None = Field(
        None, description="With masks in the upload: how well the maps tell defects' pixels."
    )
    curve: list[dict[str, float | None]] = Field(
        description="At up to 200 rising values of `threshold`: the `false_alarm_rate` and the "
        "`detection_rate`. Without ordinary samples, the model's held-out scores are used."
    )
    suggested_threshold: float | None = Field(
        description="The one with the fewest misses plus false alarms. Null without anomalies."
    )
    anomalous_scores: list[float] = Field(
        description="The scores of the anomalies, ascending; at most 1,000, evenly spread."
    )
    skipped: list[SkippedFile] = Field([], description="Files left out, faceless photos included.")


class Explanation(ModelAnswer):
    target: Literal["label", "anomaly"] = Field(description="What is explained.")
    prediction: Prediction = Field(description="The answer, as /predict gives it.")
    faces: int | None = Field(description="How many faces were found, if the model crops.")
    shape: list[int] = Field(description="The rows and columns of the input, or a vector's length.")
    importance: list[list[float]] | list[float] = Field(
        description="One number for each row and column of the input (fewer past `max_side`): "
        "the higher, the more it drove the answer. It is 0 outside a cropped face. From a model "
        "that judges patches it is the defect map, on the scale of `anomaly_score`."
    )
