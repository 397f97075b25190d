"""The model of an export, once it has passed every check."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from tensormachines.app.exports.archive import Archive, open_archive, refusing
from tensormachines.app.exports.layout import EXPORT_FORMAT, KIND, MANIFEST_FILE, Manifest
from tensormachines.app.exports.shapes import check_shapes, require
from tensormachines.app.exports.tagged_json import decode
from tensormachines.app.exports.trial import try_model
from tensormachines.app.exports.typecheck import check_type, is_finite
from tensormachines.app.readers import Columns, Limits, Upload, deadline
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.tables.encoding import Encoder, encodings_of
from tensormachines.app.resources import size_text
from tensormachines.app.store import StoredModel
from tensormachines.app.store.database import json_text
from tensormachines.app.store.thresholds import RATES, KeptThreshold
from tensormachines.core.errors import DataError
from tensormachines.core.model.model import Model
from tensormachines.core.options import Options
from tensormachines.core.preprocessing.images import working_side
from tensormachines.core.samples import Label, Skipped
from tensormachines.core.selection.recipe import Recipe

_MOST_COLUMNS_UNUSED = 100_000


class _Validation(TypedDict):
    method: str
    accuracy: float | None


class _Anomaly(TypedDict):
    threshold: float
    false_alarm_rate: float


class _Suspect(TypedDict):
    index: int
    source: str | None


class _Report(TypedDict):
    """What the service reads of a report."""

    algorithm: str
    params: dict[str, Any]
    n_samples: int
    sample_shape: list[int]
    classes: list[Label]
    class_counts: list[int]
    validation: _Validation
    tried: list[dict[str, Any]]
    convergence: dict[str, Any]
    anomaly: _Anomaly
    suspects: list[_Suspect]
    notes: list[str]
    warnings: list[str]
    crop: str
    skipped: list[Skipped]
    labels_from: str
    test: dict[str, Any] | None


class Imported(NamedTuple):
    """sample_files: None if the export has no samples."""

    stored: StoredModel
    threshold: KeptThreshold | None
    sample_files: int | None


def load_export(path: Path, limits: Limits, memory: int) -> StoredModel:
    with open_archive(path.name, path, Allowance(limits, memory)) as archive:
        return read_model(archive, memory).stored


def check_export(name: str, path: Path, limits: Limits, memory: int, budget: int) -> None:
    """All that can be told quickly: its samples are not looked at."""
    allowance = Allowance(limits, memory)
    with deadline.reading([Upload(name, path)]), open_archive(name, path, allowance) as archive:
        read_model(archive, budget)


def read_model(archive: Archive, budget: int) -> Imported:
    """budget: the most memory that a model may take here."""
    with refusing(archive.name, archive.allowance):
        manifest = _manifest(archive)
        model = Model.from_dict(manifest["model"])
        check_type(model, Model, "model")
        _check_report(model)
        options = Options(**manifest["options"])
        require(model.working_side == working_side(options.shape), "its shapes do not fit")
        _reserve(archive, check_shapes(model), budget)
        check_type(Recipe.of(model), Recipe, "recipe")
        if manifest["columns"] is not None:
            _check_columns(manifest["columns"], model)
        try_model(model)
        threshold = _kept_threshold(model, manifest["threshold"])
    stored = StoredModel(
        manifest["name"],
        manifest["version"],
        replace(model, kept_threshold=threshold and threshold.value),
        manifest["columns"],
        manifest["options"],
        manifest["crop"],
        manifest["had_classes"],
    )
    return Imported(stored, threshold, manifest["sample_files"])


def _manifest(archive: Archive) -> Manifest:
    content = archive.json(MANIFEST_FILE)
    if not isinstance(content, dict) or content.get("kind") != KIND:
        raise DataError(
            f"{archive.name} is not an export of tensormachines: send a zip from "
            "GET /models/NAME/export."
        )
    if content["format"] > EXPORT_FORMAT:
        raise DataError(
            f"{archive.name} was exported by a newer release (format {content['format']}; this "
            f"release reads up to {EXPORT_FORMAT}): upgrade tensormachines to open it."
        )
    manifest: Manifest = decode(content, archive.array)
    check_type(manifest, Manifest, "manifest")
    return manifest


def _reserve(archive: Archive, needed: int, budget: int) -> None:
    if needed > budget:
        raise DataError(
            f"The model in {archive.name} would take more than the {size_text(budget)} of memory "
            "that it may: it was altered, or it needs a higher setting `memory_budget`."
        )
    archive.allowance.keep(archive.name, needed)


def _check_report(model: Model) -> None:
    report = model.report
    report.setdefault("warnings", [])  # format 1 had none
    check_type(report, _Report, "report")
    json_text(report)
    require(report["classes"] == model.classes, "its report has other classes")
    require(all(one["index"] >= 0 for one in report["suspects"]), "a suspect has no place")


def _check_columns(columns: Columns, model: Model) -> None:
    width, features, encodings = columns["width"], columns["features"], encodings_of(columns)
    used = features + ([] if columns["label"] is None else [columns["label"]])
    names = columns["names"]
    require(len(features) <= width <= len(features) + _MOST_COLUMNS_UNUSED, "its table is too wide")
    require(names is None or len(names) == width, "its columns lack names")
    require(len({*used}) == len(used) and 0 <= min(used) <= max(used) < width, "a column is absent")
    for encoding in encodings:
        fill, categories = encoding["fill"], encoding.get("categories")
        is_category = encoding["kind"] == "category"
        require(len(fill) == 1 or (fill and encoding["kind"] == "vector"), "a column has no fill")
        require(is_category == (categories is not None), "a column has no categories")
        require(categories is None or fill[0] in range(len(categories)), "a category is absent")
    is_whole = Encoder(encodings).width == math.prod(model.input_spec.given_shape)
    require(is_whole and len(encodings) == len(features), "its columns do not fit its shape")


def _kept_threshold(model: Model, asked: dict[str, float] | None) -> KeptThreshold | None:
    if asked is None:
        return None
    ((name, value),) = asked.items()
    is_rate = name in RATES and 0 < value < 1
    require(is_rate or (name == "threshold" and is_finite(value)), "its kept threshold is invalid")
    return KeptThreshold.for_model(model, asked)
