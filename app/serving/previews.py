"""What the console shows of an upload: the training set that it is read as, and its samples."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from tensormachines.app.readers import Columns, Dataset, read_training, shown_row
from tensormachines.app.readers.options import Encoding
from tensormachines.app.serving.reading import Reading
from tensormachines.app.store.pictures import as_picture
from tensormachines.core.model.preprocessor import Preprocessor
from tensormachines.core.originals import ORIGINAL_SIDE, Size
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.preprocessing.input_spec import InputSpec
from tensormachines.core.samples import Array, Label, Samples

THUMBNAIL_SIDE = 96

_EXAMPLES = 6
_CLASSES_WITH_EXAMPLES = 40
_MOST_COLUMNS = 40


def training_preview(reading: Reading) -> dict[str, Any]:
    options = replace(reading.options, prepare=Preprocessor(THUMBNAIL_SIDE))
    dataset = read_training(reading.source.uploads, options, reading.limits)
    samples = dataset.samples
    is_table = not samples.pictures and samples.values[0].ndim == 1
    members: dict[Label | None, list[int]] = defaultdict(list)
    for index, label in enumerate(dataset.labels or [None] * len(samples)):
        members[label].append(index)
    illustrated = [] if is_table else list(members)[:_CLASSES_WITH_EXAMPLES]
    examples = {
        label: [_encoded(samples.values[at], THUMBNAIL_SIDE) for at in members[label][:_EXAMPLES]]
        for label in illustrated
    }
    classes = [
        {"label": label, "count": len(indices), "examples": examples.get(label, [])}
        for label, indices in members.items()
    ]
    return {
        "kind": "pictures" if samples.pictures else "rows" if is_table else "arrays",
        "n_samples": len(samples),
        "n_test": len(dataset.test.samples) if dataset.test else 0,
        "classes": classes,
        "labels_from": dataset.labels_from,
        "table": _table(dataset) if is_table else None,
        "skipped": dataset.skipped,
        "notes": dataset.notes,
    }


def _table(dataset: Dataset) -> dict[str, Any]:
    columns = dataset.columns
    rows = [_row(columns, values) for values in dataset.samples.values[:_EXAMPLES]]
    return {
        "rows": [row[:_MOST_COLUMNS] for row in rows],
        "n_columns": len(rows[0]),
        "labels": dataset.labels and dataset.labels[:_EXAMPLES],
        "names": columns and columns["names"],
        "label_position": columns and columns["label"],
    }


def _row(columns: Columns | None, values: Array) -> list[tuple[str, Any]]:
    """As pairs, since JavaScript reorders the members of an object whose names are numbers."""
    if columns:
        return list(shown_row(columns, values).items())
    return [(f"column {number}", value) for number, value in enumerate(values.tolist(), 1)]


def feature_names(columns: Columns | None, length: int) -> list[tuple[str, str | int | None]]:
    """For each number of a row as the model gets it: its column, and its category or place."""
    names = [name for name, _ in _row(columns, np.zeros(length))]
    if not columns or "encodings" not in columns:
        return [(name, None) for name in names]
    return [
        (name, part)
        for name, encoding in zip(names, columns["encodings"], strict=True)
        for part in _parts(encoding)
    ]


def _parts(encoding: Encoding) -> Sequence[str | int | None]:
    if encoding["kind"] == "vector":
        return range(1, len(encoding["fill"]) + 1)
    return encoding.get("categories", [None])


def sample_previews(
    reading: Reading, spec: InputSpec | None, side: int, wanted: range
) -> list[dict[str, Any]]:
    """The inputs whose `index` in /predict's answers is wanted. spec: of the model."""
    options = replace(reading.options, prepare=Preprocessor(side))
    queries = replace(reading, options=options).queries()
    columns = options.model.columns if options.model else None
    inputs = (one for part in queries.parts for one in _in_model_shape(part, spec))
    return [
        {"index": index}
        | ({"row": _row(columns, values)} if values.ndim == 1 else _picture(values, size, side))
        for index, values, size in zip(queries.indices, inputs, queries.sizes, strict=True)
        if index in wanted
    ]


def _picture(values: Array, size: Size | None, side: int) -> dict[str, Any]:
    """size: of the picture as it was sent; None for an array, which only its values explain."""
    height, width = size or values.shape[:2]
    exact = {"values": values.tolist()} if size is None and side == ORIGINAL_SIDE else {}
    return {"picture": _encoded(values, side), "width": width, "height": height} | exact


def _in_model_shape(part: Samples, spec: InputSpec | None) -> Array | list[Array]:
    return spec.folded(part) if spec and not part.pictures else part.values


def _encoded(values: Array, side: int) -> str:
    """In base64. Thumbnails of photos are many, and a large picture may be sent back to explain."""
    is_levels = values.dtype == np.uint8 and values.shape[2:] in ((), (3,))
    picture = Image.fromarray(shrink(values if is_levels else as_picture(values), side))
    is_thumbnail = THUMBNAIL_SIDE <= max(picture.size) <= side <= 2 * THUMBNAIL_SIDE
    picture.save(file := io.BytesIO(), "JPEG" if is_thumbnail else "PNG", compress_level=1)
    return base64.b64encode(file.getvalue()).decode()
