"""Which parts of a sample drove its answer, found by hiding each part in turn.

It asks only for answers, so it serves every machine and every kind of feature alike.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.features.grids import pooling
from tensormachines.core.kernels import chunks
from tensormachines.core.model import Model
from tensormachines.core.pictures import resize
from tensormachines.core.samples import Array, Samples

Target = Literal["label", "anomaly"]

_WINDOWS_A_SIDE = 20
_WINDOWS_A_ROW = 512


@dataclass(frozen=True)
class Explanation:
    """importance: (row, column) of the sample, or (entry,) of a vector.

    It is how much the label's lead over the other classes, or the anomaly score, falls when that
    part is replaced by the mean of the training samples.
    """

    target: Target
    importance: Array


def explain(model: Model, sample: Samples, target: Target | None = None) -> Explanation:
    if len(sample) != 1:
        raise DataError(f"An explanation is of one sample, but there are {len(sample)}.")
    if target == "label" and not model.classes:
        raise OptionError("`target=label` does not apply to a one-class model: use `anomaly`.")
    target = target or ("label" if model.classes else "anomaly")
    frame = model.intake.frames(sample)
    model.intake.off_scale(frame)
    is_vector = frame.ndim == 2
    rows = _windows(frame.shape[1], _WINDOWS_A_ROW if is_vector else _WINDOWS_A_SIDE)
    columns = _windows(1 if is_vector else frame.shape[2], _WINDOWS_A_SIDE)
    drops = _drops(model, frame, rows, columns, target)
    importance = (rows / rows.sum(axis=0)).T @ drops @ (columns / columns.sum(axis=0))
    given = sample.values[0].shape
    if is_vector:
        return Explanation(target, importance[:, 0].astype(np.float32))
    return Explanation(
        target, resize(importance, *(given if len(given) > 1 else frame.shape[1:])[:2])
    )


def _windows(length: int, most: int) -> Array:
    """(window, entry): how far each window hides each entry. Soft, so as to add no edges."""
    if length <= most:
        return np.eye(length, dtype=np.float32)
    bumps = pooling(most, length, 0.6)
    return np.asarray(np.minimum(1, 1.5 * bumps / bumps.max(axis=1, keepdims=True)))


def _drops(model: Model, frame: Array, rows: Array, columns: Array, target: Target) -> Array:
    """(row window, column window): how far the evidence falls when each is hidden."""
    scores, strangeness = model.judge(frame)

    def evidence(frames: Array) -> Array:
        hidden_scores, hidden_strangeness = model.judge(frames)
        if target == "anomaly" or scores is None or hidden_scores is None:
            return np.asarray(hidden_strangeness - strangeness)
        change = hidden_scores - scores
        return np.asarray(change[:, scores.argmax()] - change.mean(axis=1))

    grid = frame[0].reshape(rows.shape[1], columns.shape[1], -1)
    to_background = model.background.reshape(grid.shape) - grid
    row, column = np.divmod(np.arange(len(rows) * len(columns)), len(columns))
    changes = []
    for part in chunks(len(row), frame.size):
        masks = rows[row[part], :, None, None] * columns[column[part], None, :, None]
        changes.append(evidence((grid + masks * to_background).reshape(-1, *frame.shape[1:])))
    return -np.concatenate(changes).reshape(len(rows), len(columns))
