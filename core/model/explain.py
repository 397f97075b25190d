"""Which parts of a sample drove its answer, found by hiding each part in turn."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.faces.occlusion import occluded_embeddings
from tensormachines.core.features.inputs import Features
from tensormachines.core.features.pooling import pooling
from tensormachines.core.model.defect_maps import Region, regions_above
from tensormachines.core.model.heads import Classifier, viewed_by
from tensormachines.core.model.model import Model
from tensormachines.core.preprocessing.images import resize
from tensormachines.core.samples import Array, Samples

Explained = Literal["label", "anomaly"]

_WINDOWS_A_SIDE = 20
_WINDOWS_A_ROW = 512
_WINDOWS_FOR_REGIONS = 10


@dataclass(frozen=True)
class Explanation:
    """importance: (row, column) of the sample, or (entry,) of a vector.

    It is how far the label's lead over the other classes, or the anomaly score, falls when that
    part's features are replaced by their mean over the training samples. For an anomaly of a
    machine with planes, it is the fall in squared distance from the mean of the (nearest) class.
    For a model of patches it is their map, on the scale of the anomaly score.
    """

    target: Explained
    importance: Array


def explain(model: Model, sample: Samples, target: Explained | None = None) -> Explanation:
    if len(sample) != 1:
        raise DataError(f"An explanation is of one sample, but there are {len(sample)}.")
    if target == "label" and not model.classes:
        raise OptionError("`target=label` does not apply to a one-class model: use `anomaly`.")
    target = target or ("label" if model.classes else "anomaly")
    if model.has_maps and (maps := model.predict(sample).maps):
        return Explanation(target, maps[0].values())
    features = model.features(sample)
    if features.originals and (occluded := occluded_embeddings(features.originals[0])) is not None:
        return Explanation(target, _of_face(model, features, occluded, target))
    frame = features.frames
    model.input_spec.off_scale(frame)
    is_vector = frame.ndim == 2
    rows = _windows(frame.shape[1], _WINDOWS_A_ROW if is_vector else _WINDOWS_A_SIDE)
    columns = _windows(1 if is_vector else frame.shape[2], _WINDOWS_A_SIDE)
    shares = _shares(model, features, rows, columns, target)
    importance = (rows / rows.sum(axis=0)).T @ shares @ (columns / columns.sum(axis=0))
    if is_vector:
        return Explanation(target, importance[:, 0].astype(np.float32))
    given = sample.values[0] if sample.pictures else model.input_spec.folded(sample)[0]
    return Explanation(target, resize(importance, *given.shape[:2]))


def deviating_regions(model: Model, pictures: Samples, scores: list[float]) -> list[list[Region]]:
    """For a model without patches: where each picture is farthest from the training mean.

    The worst region has the picture's own score. Hiding parts would cost a hundred answers.
    """
    features, view = model.features(pictures), model.head.parts[0][0]
    rows, columns = (_windows(side, _WINDOWS_FOR_REGIONS) for side in features.shape[:2])
    masks = np.einsum("ar,bc->abrc", rows, columns).reshape(-1, *features.shape[:2])
    squares = np.square(view.transform(features) - model.mean_tensors[0])
    covers = np.broadcast_to(view.cover(masks, features.shape), (len(masks), *squares.shape[1:]))
    weights = covers.reshape(len(masks), -1)
    maps = squares.reshape(len(squares), -1) @ weights.T / (weights.sum(axis=1) + 1e-30) + 1e-30
    maps = (maps / maps.max(axis=1, keepdims=True)).reshape(-1, len(rows), len(columns))
    return [
        [region._replace(score=score * region.score) for region in regions_above(one, 0.6)]
        for one, score in zip(maps, scores, strict=True)
    ]


def _of_face(model: Model, features: Features, occluded: Array, target: Explained) -> Array:
    """(row, column) over the face's box. occluded: (row, column, entry)."""
    (whole,) = viewed_by(model.head, features)
    tensors = np.concatenate([whole, occluded.reshape(-1, *whole.shape[1:])])
    scores, signals, _ = model.head.outputs([tensors])
    evidence = signals[:, 0]
    if scores is not None and target == "label":
        evidence = scores[:, scores[0].argmax()] - scores.mean(axis=1)
    return np.asarray(evidence[0] - evidence[1:], np.float32).reshape(occluded.shape[:2])


def _windows(length: int, most: int) -> Array:
    """(window, entry): how far each window hides each entry."""
    if length <= most:
        return np.eye(length, dtype=np.float32)
    bumps = pooling(most, length, 0.6)
    return np.asarray(np.minimum(1, 1.5 * bumps / bumps.max(axis=1, keepdims=True)))


def _shares(
    model: Model, features: Features, rows: Array, columns: Array, target: Explained
) -> Array:
    """(row window, column window): what each window adds to the evidence."""
    head, means = model.head, model.mean_tensors
    sample = viewed_by(head, features)
    scores = head.outputs(sample).scores
    label = 0 if scores is None else int(scores.argmax())
    if isinstance(head, Classifier) and target == "anomaly":
        means = [head.centres[label].reshape(means[0].shape)]

    def evidence(tensors: list[Array]) -> Array:
        if target == "anomaly" and head.saturates:
            # Planes and narrow kernels saturate far from the data, where the distance does not.
            return np.asarray(np.square(tensors[0] - means[0]).reshape(len(tensors[0]), -1).sum(1))
        others, signals, _ = head.outputs(tensors)
        if others is None:
            return model.anomaly.score(signals)
        return np.asarray(others[:, label] - others.mean(axis=1))

    row, column = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    whole, shares = evidence(sample), np.empty(len(row))
    for part in chunks(len(row), features.frames.size):
        masks = rows[row[part], :, None] * columns[column[part], None, :]
        hidden = [
            view.hide(features, tensor, mean, masks)
            for (view, _), tensor, mean in zip(head.parts, sample, means, strict=True)
        ]
        shares[part] = whole - evidence(hidden)
    return shares.reshape(len(rows), len(columns))
