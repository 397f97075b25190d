"""Explanations, mapped back to the input's own rows and columns, and drawn over it."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from tensormachines.app.readers import Queries
from tensormachines.app.schemas.answering import ExplainFields
from tensormachines.app.serving.answers import no_face, predictions
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.explain import explain
from tensormachines.core.model.model import Model
from tensormachines.core.preprocessing.images import resize, shrunk_size
from tensormachines.core.samples import Array, Samples

# Purple through red to yellow: (position, red, green, blue, opacity).
_HEAT = np.array(
    [
        (0, 90, 20, 140, 0),
        (0.3, 180, 40, 110, 0.35),
        (0.65, 245, 90, 30, 0.6),
        (1, 255, 235, 60, 0.8),
    ]
)
_STRIP_HEIGHT = 32


def explanation(model: Model, queries: Queries, fields: ExplainFields) -> dict[str, Any]:
    """The body of an explanation; `importance` is still an array."""
    one = _chosen(queries, fields.face)
    found = explain(model, one.parts[0], fields.target)
    importance, size, box = found.importance, one.sizes[0], one.boxes[0]
    shape = size or importance.shape
    if size:
        importance = _placed(importance, size, box or (0, 0, size[1], size[0]), fields.max_side)
    return {
        "target": found.target,
        "prediction": predictions(model, one, fields.top_k, fields.false_alarm_rate)[0],
        "faces": len(queries.indices) if box else None,
        "shape": shape,
        "importance": np.ascontiguousarray(importance, np.float32),
    }


def _chosen(queries: Queries, face: int) -> Queries:
    inputs = len({*queries.indices}) + len(queries.faceless)
    if inputs != 1:
        raise DataError(
            f"An explanation is of one sample, and this request has {inputs}: send one."
        )
    if queries.faceless:
        raise DataError(f"{no_face(queries.faceless[0])} Send a picture that shows one.")
    if face >= len(queries.indices):
        raise OptionError(f"`face` counts from 0, and must be below {len(queries.indices)} here.")
    samples = [part.take([index]) for part in queries.parts for index in range(len(part))]
    only = slice(face, face + 1)
    return replace(
        queries,
        parts=samples[only],
        indices=queries.indices[only],
        sources=queries.sources[only],
        boxes=queries.boxes[only],
        sizes=queries.sizes[only],
    )


def _placed(
    importance: Array, size: tuple[int, int], box: tuple[int, int, int, int], max_side: int
) -> Array:
    """Stretch the map over its box (left, top, width, height) in a picture of the given size."""
    height, width = shrunk_size(*size, max_side)
    left, top, box_width, box_height = (
        round(edge * max(height, width) / max(size)) for edge in box
    )
    stretched = resize(importance, max(1, box_height), max(1, box_width))
    canvas = Image.new("F", (width, height))
    canvas.paste(Image.fromarray(stretched), (left, top))
    return np.asarray(canvas)


def heat_map(model: Model, one: Samples, importance: Array) -> bytes:
    """A PNG of the sample in grey, coloured where it mattered. A vector is drawn as a strip."""
    sample = one.values[0] if one.pictures else model.input_spec.folded(one)[0]
    if importance.ndim == 1:
        importance, sample = (
            np.tile(row.ravel(), (_STRIP_HEIGHT, 1)) for row in (importance, sample)
        )
    grey = sample.reshape(*sample.shape[:2], -1).mean(axis=2, dtype=np.float32)
    grey = resize(grey, *importance.shape)
    under = Image.fromarray(_levels(grey - grey.min())).convert("RGBA")
    positions = np.linspace(0, 1, 256)
    ramp = np.stack([np.interp(positions, _HEAT[:, 0], band) for band in _HEAT.T[1:]], axis=1)
    colours = (ramp * (1, 1, 1, 255)).astype(np.uint8)
    over = Image.fromarray(colours[_levels(importance)])
    file = io.BytesIO()
    Image.alpha_composite(under, over).convert("RGB").save(file, "PNG", compress_level=1)
    return file.getvalue()


def _levels(values: Array) -> Array:
    """From 0 to the largest value, as 0 to 255."""
    levels: Array = (values.clip(0) / (max(values.max(), 0) or 1) * 255).astype(np.uint8)
    return levels
