"""Which parts of a sample drove its answer, found by hiding each part in turn."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tensormachines.core.chunks import chunks
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.features import Standardised, View
from tensormachines.core.features.pooling import pool, pooling
from tensormachines.core.machines.residual import Residual
from tensormachines.core.model.heads import Classifier, viewed_by
from tensormachines.core.model.model import Model
from tensormachines.core.preprocessing.images import resize
from tensormachines.core.samples import Array, Samples

Target = Literal["label", "anomaly"]

_WINDOWS_A_SIDE = 20
_WINDOWS_A_ROW = 512


@dataclass(frozen=True)
class Explanation:
    """importance: (row, column) of the sample, or (entry,) of a vector.

    It is how far the label's lead over the other classes, or the anomaly score, falls when that
    part's features are replaced by their mean over the training samples. For an anomaly of a
    machine with planes, it is the fall in squared distance from the mean of the (nearest) class.
    """

    target: Target
    importance: Array


def explain(model: Model, sample: Samples, target: Target | None = None) -> Explanation:
    if len(sample) != 1:
        raise DataError(f"An explanation is of one sample, but there are {len(sample)}.")
    if target == "label" and not model.classes:
        raise OptionError("`target=label` does not apply to a one-class model: use `anomaly`.")
    target = target or ("label" if model.classes else "anomaly")
    frame = model.input_spec.frames(sample)
    model.input_spec.off_scale(frame)
    is_vector = frame.ndim == 2
    rows = _windows(frame.shape[1], _WINDOWS_A_ROW if is_vector else _WINDOWS_A_SIDE)
    columns = _windows(1 if is_vector else frame.shape[2], _WINDOWS_A_SIDE)
    shares = _shares(model, frame, rows, columns, target)
    importance = (rows / rows.sum(axis=0)).T @ shares @ (columns / columns.sum(axis=0))
    if is_vector:
        return Explanation(target, importance[:, 0].astype(np.float32))
    given = sample.values[0] if sample.pictures else model.input_spec.folded(sample)[0]
    return Explanation(target, resize(importance, *given.shape[:2]))


def _windows(length: int, most: int) -> Array:
    """(window, entry): how far each window hides each entry."""
    if length <= most:
        return np.eye(length, dtype=np.float32)
    bumps = pooling(most, length, 0.6)
    return np.asarray(np.minimum(1, 1.5 * bumps / bumps.max(axis=1, keepdims=True)))


def _shares(model: Model, frame: Array, rows: Array, columns: Array, target: Target) -> Array:
    """(row window, column window): what each window adds to the evidence."""
    head, means = model.head, model.mean_tensors
    sample = viewed_by(head, frame)
    scores = head.judge(sample)[0]
    label = 0 if scores is None else int(scores.argmax())
    if isinstance(head, Classifier) and target == "anomaly":
        means = [head.centres[label].reshape(means[0].shape)]

    def evidence(tensors: list[Array]) -> Array:
        if target == "anomaly" and not isinstance(head.parts[0][1], Residual):
            # Planes and narrow kernels saturate far from the data, where the distance does not.
            return np.asarray(np.square(tensors[0] - means[0]).reshape(len(tensors[0]), -1).sum(1))
        others, signals = head.judge(tensors)
        if others is None:
            return model.anomaly.score(signals)
        return np.asarray(others[:, label] - others.mean(axis=1))

    row, column = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    whole, shares = evidence(sample), np.empty(len(row))
    for part in chunks(len(row), frame.size):
        masks = rows[row[part], :, None] * columns[column[part], None, :]
        hidden = [
            tensor + _cover(view, masks, tensor.ndim, frame.size) * (mean - tensor)
            for (view, _), tensor, mean in zip(head.parts, sample, means, strict=True)
        ]
        shares[part] = whole - evidence(hidden)
    return shares.reshape(len(rows), len(columns))


def _cover(view: View, masks: Array, n_axes: int, frame_size: int) -> Array:
    """Masks (window, row, column) over a frame, as masks over the view's tensor."""
    if isinstance(view, Standardised):
        entries = masks.reshape(len(masks), -1).repeat(frame_size // masks[0].size, axis=1)
        padding = ((0, 0), (0, math.prod(view.shape) - frame_size))
        return np.pad(entries, padding).reshape(len(masks), *view.shape)
    if view.cells is None:
        return np.expand_dims(masks, tuple(range(3, n_axes)))
    cells = pool(masks, view.cells)
    return np.expand_dims(
        cells / cells.max(axis=(1, 2), keepdims=True), tuple(range(1, n_axes - 2))
    )
