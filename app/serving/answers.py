"""A model's answers in the form that users get, from the service and from `load` alike."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from tensormachines.app.readers import Faceless, Queries
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.metrics import evaluate
from tensormachines.core.model.model import Answers, Model
from tensormachines.core.samples import Array, Label, Samples

Prediction = dict[str, Any]


def answer(model: Model, queries: Queries, false_alarm_rate: float | None) -> Answers:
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


def label_probabilities(probabilities: Array) -> Array:
    """probabilities: (sample, class). The label's is the highest."""
    highest: Array = np.maximum.reduce(probabilities, 1)
    return highest


def predictions(
    model: Model, queries: Queries, top_k: int | None, false_alarm_rate: float | None
) -> list[Prediction]:
    """One for each sample or face, and one for each photo without a face, in the input's order."""
    if top_k and not model.classes:
        raise OptionError("`top_k` does not apply to a one-class model: leave it out.")
    answers = answer(model, queries, false_alarm_rate)
    class_index, probabilities = answers.class_index, answers.probabilities
    scores, flags = answers.anomaly_score, answers.is_anomaly
    labels: list[Any] = [None] * len(scores)
    chances = labels
    if class_index is not None and probabilities is not None:
        classes = model.classes
        labels = [classes[index] for index in class_index.tolist()]
        chances = label_probabilities(probabilities).tolist()
    columns = queries.indices, queries.sources, labels, chances, scores.tolist(), flags.tolist()
    rows = [
        {
            "index": index,
            "source": source,
            "label": label,
            "probability": probability,
            "anomaly_score": score,
            "is_anomaly": flag,
        }
        for index, source, label, probability, score, flag in zip(*columns, strict=True)
    ]
    if top_k and class_index is not None and probabilities is not None:
        _add_likeliest(rows, model.classes, class_index, probabilities, top_k)
    if any(queries.boxes):
        for row, box in zip(rows, queries.boxes, strict=True):
            row["box"] = box and box._asdict()
    if queries.faceless:
        rows = sorted(rows + list(map(_without_face, queries.faceless)), key=itemgetter("index"))
    return rows


def _add_likeliest(
    rows: list[Prediction], classes: list[Label], class_index: Array, probabilities: Array, k: int
) -> None:
    # The label comes first even where another class ties with it.
    is_label = np.arange(probabilities.shape[1]) == class_index[:, None]
    order = np.argsort(-probabilities - is_label, axis=1, kind="stable")[:, : min(k, len(classes))]
    chances = np.take_along_axis(probabilities, order, axis=1)
    for row, indices, values in zip(rows, order.tolist(), chances.tolist(), strict=True):
        row["top"] = [
            {"label": classes[index], "probability": value}
            for index, value in zip(indices, values, strict=True)
        ]


def no_face(faceless: Faceless) -> str:
    return f"No face was found in {faceless.source or f'input {faceless.input_index}'}."


def _without_face(faceless: Faceless) -> Prediction:
    nulls = dict.fromkeys(("label", "probability", "anomaly_score", "is_anomaly"))
    place = {"index": faceless.input_index, "source": faceless.source}
    return place | nulls | {"error": no_face(faceless)}


def evaluation(
    model: Model, queries: Queries, normal: Label | None, false_alarm_rate: float | None
) -> dict[str, Any]:
    if not queries.parts:
        raise OptionError("No face was found in any of the pictures: send some that show one.")
    metrics = evaluate(
        model, _joined(model, queries.parts), queries.labels, normal, false_alarm_rate
    )
    faceless = [{"source": one.source or "", "reason": no_face(one)} for one in queries.faceless]
    return metrics | {"skipped": [*queries.skipped, *faceless]}


def _joined(model: Model, parts: list[Samples]) -> Samples:
    if len(parts) == 1:
        return parts[0]
    frames = np.concatenate([model.input_spec.frames(part) for part in parts])
    originals = [original for part in parts for original in part.originals or ()]
    return Samples(frames, originals=originals if len(originals) == len(frames) else None)
