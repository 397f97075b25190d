"""A model's answers in the form that users get, from the service and from `load` alike."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from tensormachines.app.readers import Faceless, Queries
from tensormachines.app.serving.regions import has_regions, regions
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.metrics import evaluate
from tensormachines.core.model.model import Answers, Model
from tensormachines.core.samples import Array, Label, Samples

Prediction = dict[str, Any]
# For each member of a prediction, its value for every sample or face. JSON, CSV and V2 share them.
Columns = dict[str, Sequence[Any]]

_ALWAYS = ("index", "source", "label", "probability", "anomaly_score", "is_anomaly")


def _answers(model: Model, queries: Queries, false_alarm_rate: float | None) -> Answers:
    """The answers for all the parts, joined."""
    parts, start = [], 0
    for part in queries.parts:
        try:
            parts.append(model.predict(part, false_alarm_rate))
        except DataError as error:
            source = queries.sources[start] if len(part) else None
            raise DataError(f"{source}: {error}" if source else str(error)) from None
        start += len(part)
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return Answers(np.empty(0, int), np.empty((0, 1)), np.empty(0), np.empty(0, bool))
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    *arrays, maps = columns
    joined: list[Any] = [None if one[0] is None else np.concatenate(one) for one in arrays]
    return replace(Answers(*joined), maps=maps[0] and [one for some in maps for one in some])


def columns(
    model: Model, queries: Queries, top_k: int | None, false_alarm_rate: float | None
) -> Columns:
    answers = _answers(model, queries, false_alarm_rate)
    flags = answers.is_anomaly.tolist()
    nothing = [None] * len(flags)
    found: Columns = {
        "index": queries.indices,
        "source": queries.sources,
        "label": nothing,
        "probability": nothing,
        "anomaly_score": answers.anomaly_score.tolist(),
        "is_anomaly": flags,
    }
    if model.classes:
        found |= _class_columns(model, answers, top_k)
    if any(queries.boxes):
        found["box"] = [box and box._asdict() for box in queries.boxes]
    if any(flags) and has_regions(model, queries):
        found["regions"] = regions(model, queries, answers, model.threshold_for(false_alarm_rate))
    return found


def _class_columns(model: Model, answers: Answers, top_k: int | None) -> Columns:
    classes, class_index, probabilities = model.classes, answers.class_index, answers.probabilities
    assert class_index is not None and probabilities is not None
    nearest = [classes[index] for index in class_index.tolist()]
    chances = np.maximum.reduce(probabilities, 1).tolist()
    found: Columns = {"label": nearest, "probability": chances, "nearest": nearest}
    if model.hides_strangers:
        flags = answers.is_anomaly.tolist()
        for name in ("label", "probability"):
            pairs = zip(found[name], flags, strict=True)
            found[name] = [None if flag else value for value, flag in pairs]
    if top_k:
        found["top"] = _likeliest(classes, class_index, probabilities, top_k)
    return found


def _likeliest(classes: list[Label], class_index: Array, probabilities: Array, k: int) -> list[Any]:
    # The label comes first even where another class ties with it.
    is_label = np.arange(probabilities.shape[1]) == class_index[:, None]
    order = np.argsort(-probabilities - is_label, axis=1, kind="stable")[:, : min(k, len(classes))]
    chances = np.take_along_axis(probabilities, order, axis=1)
    return [
        [
            {"label": classes[index], "probability": value}
            for index, value in zip(indices, values, strict=True)
        ]
        for indices, values in zip(order.tolist(), chances.tolist(), strict=True)
    ]


def rows(found: Columns, queries: Queries) -> list[Prediction]:
    """One for each sample or face, and one for each photo without a face, in the input's order."""
    made = [
        {
            "index": index,
            "source": source,
            "label": label,
            "probability": probability,
            "anomaly_score": score,
            "is_anomaly": flag,
        }
        for index, source, label, probability, score, flag in zip(
            *itemgetter(*_ALWAYS)(found), strict=True
        )
    ]
    for name in [*found][len(_ALWAYS) :]:
        for row, value in zip(made, found[name], strict=True):
            row[name] = value
    if not queries.faceless:
        return made
    nulls = [*_ALWAYS, "nearest"] if "nearest" in found else _ALWAYS
    for one in queries.faceless:
        place = {"index": one.input_index, "source": one.source, "error": no_face(one)}
        made.append(dict.fromkeys(nulls) | place)
    return sorted(made, key=itemgetter("index"))


def predictions(
    model: Model, queries: Queries, top_k: int | None, false_alarm_rate: float | None
) -> list[Prediction]:
    return rows(columns(model, queries, top_k, false_alarm_rate), queries)


def no_face(faceless: Faceless) -> str:
    return f"No face was found in {faceless.source or f'input {faceless.input_index}'}."


def evaluation(
    model: Model, queries: Queries, normal: Label | None, false_alarm_rate: float | None
) -> dict[str, Any]:
    if not queries.parts:
        raise OptionError("No face was found in any of the pictures: send some that show one.")
    if normal is None and model.normal in (None, queries.normal):
        normal = queries.normal
    samples, masks = _joined(model, queries.parts), queries.masks
    metrics = evaluate(model, samples, queries.labels, normal, false_alarm_rate, masks=masks)
    faceless = [{"source": one.source or "", "reason": no_face(one)} for one in queries.faceless]
    return metrics | {"skipped": [*queries.skipped, *faceless]}


def _joined(model: Model, parts: list[Samples]) -> Samples:
    if len(parts) == 1:
        return parts[0]
    frames = np.concatenate([model.input_spec.frames(part) for part in parts])
    originals = [original for part in parts for original in part.originals or ()]
    return Samples(frames, originals=originals if len(originals) == len(frames) else None)
