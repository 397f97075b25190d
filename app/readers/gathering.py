"""Settling what each array and text of an upload is: samples, labels or neither."""

import math
from dataclasses import replace

import numpy as np

from tensormachines.app.readers.batches import (
    Batch,
    check_finite,
    is_one_sample,
    real_numbers,
    samples_first,
)
from tensormachines.app.readers.contents import Contents, Text
from tensormachines.app.readers.formats.json_body import JSON_MEMORY, read_json
from tensormachines.app.readers.formats.named_arrays import (
    bundle_batches,
    loaded,
    names_labels,
    split_and_role,
)
from tensormachines.app.readers.guards import blaming, shape_text
from tensormachines.app.readers.images.decoding import array_pictures, is_picture_shape
from tensormachines.app.readers.labels.files import LabelFile
from tensormachines.app.readers.labels.paths import stem
from tensormachines.app.readers.labels.values import array_labels, one_each
from tensormachines.app.readers.options import ReadOptions, Target
from tensormachines.app.readers.tables.table import read_table
from tensormachines.core.errors import DataError
from tensormachines.core.preprocessing.reshape import fold
from tensormachines.core.samples import Array, Label

_MOST_PAIRED_FILES = 8


def gather(contents: Contents, *, labelled: bool) -> list[LabelFile]:
    """Leaves only samples in `batches`, and in `texts` what may label them."""
    label_files = _settle_arrays(contents) if contents.bare else []
    if not any(contents.batches):
        _settle_texts(contents, labelled)
    labels = {file.name for file in label_files}
    contents.turns = [batch for batch in contents.batches if batch.path not in labels]
    contents.batches = [batch for batch in contents.batches if len(batch)]
    if not contents.batches:
        first = "; ".join(f"{one['source']}: {one['reason']}" for one in contents.skipped[:3])
        raise DataError(
            f"{contents.names} holds no samples{f' ({first})' if first else ''}: send pictures, "
            "arrays or a table."
        )
    return label_files


def _settle_arrays(contents: Contents) -> list[LabelFile]:
    bare, options = contents.bare, contents.options
    vectors = [batch.path for batch, values in bare if values.size == max(values.shape, default=0)]
    named = [batch.path for batch, _ in bare if names_labels(batch.path)]
    only_arrays = len(bare) == len(contents.batches)
    paired = named or (len(bare) == 2 and len(vectors) == 1 and options.target is None)
    if only_arrays and paired and 1 < len(bare) <= _MOST_PAIRED_FILES:
        arrays = {batch.path: loaded(values) for batch, values in bare}
        batches = bundle_batches("the upload", arrays, options)
        contents.batches = [replace(batch, path=str(batch.key), key=None) for batch in batches]
        return []
    label_files = []
    if len(contents.batches) > 1:
        for batch, values in bare:
            if batch.path in named and batch.path in vectors:
                listed = array_labels(batch.path, values)
                label_files.append(LabelFile(batch.path, listed, declared=True))
        bare = [one for one in bare if one[0].path not in {file.name for file in label_files}]
    single = bool(bare) and options.target is None and _each_is_one_sample(contents, bare)
    for batch, saved in bare:
        values = real_numbers(batch.path, saved)
        check_finite(batch.path, values)
        if options.target is not None:
            single = is_one_sample(values.shape, options.target)
        batch.values, batch.single = samples_first(values, options, single=single)
    return label_files


def _each_is_one_sample(contents: Contents, bare: list[tuple[Batch, Array]]) -> bool:
    fields, shapes = contents.options.fields, {values.shape for _, values in bare}
    batch, first = bare[0]
    if fields.sample_axis is not None or first.ndim == 0:
        return False
    if len(bare) == 1:
        if first.ndim == 1 and not isinstance(fields.labels, list):
            raise DataError(
                f"{batch.path} is a single row of {first.size} numbers: save the samples along a "
                "first axis."
            )
        return False
    if isinstance(fields.labels, list) and len(fields.labels) != len(bare):
        return len(fields.labels) != sum(len(values) for _, values in bare if values.ndim)
    if len(bare) <= 3 and all(split_and_role(one.path)[0] for one, _ in bare):
        return False
    stacks = first.ndim > 2 and len(shapes) > 1 and len({shape[1:] for shape in shapes}) == 1
    if not stacks:
        contents.notes.append(
            "Each array file was read as one sample; `sample_axis=first` reads each as many."
        )
    return not stacks


def _settle_texts(contents: Contents, labelled: bool) -> None:
    texts, options = contents.texts, contents.options
    is_labels = [len(texts) > 1 and names_labels(stem(text.path)) for text in texts]
    contents.texts = [text for text, labels in zip(texts, is_labels, strict=True) if labels]
    for text in (text for text, labels in zip(texts, is_labels, strict=True) if not labels):
        with blaming(text.path):
            if text.kind == "json":
                contents.batches += _json_batches(text, contents)
                continue
            table = read_table(
                text.path, text.content, options, contents.allowance, labelled=labelled
            )
        batch = replace(table.batch, archive=text.archive)
        contents.notes += table.notes
        contents.skipped += table.skipped
        if options.fields.sample_axis == "none":
            batch = Batch(
                text.path, np.asarray(batch.values)[np.newaxis], text.archive, single=True
            )
        elif options.target is None and batch.columns is not None:
            # Further tables are read by the columns of the first.
            shape, classes = (len(batch.columns["features"]),), list(set(batch.labels or ()))
            options = replace(options, target=Target(shape, False, batch.columns, classes))
        contents.batches.append(batch)


def _json_batches(text: Text, contents: Contents) -> list[Batch]:
    contents.allowance.check_room(text.path, len(text.content) * JSON_MEMORY)
    samples, fields = read_json(text.content, contents.allowance.limits, text.path)
    stacks = [one[np.newaxis] for one in samples] if isinstance(samples, list) else [samples]
    batches = [Batch(text.path, stack, text.archive) for stack in stacks]
    if isinstance(samples, list):
        for index, batch in enumerate(batches):
            batch.path, batch.single = f"{text.path}[{index}]", True
    for key in ("labels", "groups"):
        if fields.get(key) is not None and getattr(contents.options.fields, key) is None:
            values = one_each(f"`{key}` in {text.path}", fields[key], len(samples), lenient=False)
            for batch, own in zip(batches, share_out(values, batches), strict=True):
                setattr(batch, key, own)
    contents.allowance.keep(text.path, sum(stack.nbytes for stack in stacks))
    return batches


def share_out(values: list[Label], batches: list[Batch]) -> list[list[Label]]:
    """One value a sample, cut into one list a batch."""
    ends = np.cumsum([len(batch) for batch in batches]).tolist()
    return [values[end - len(batch) : end] for batch, end in zip(batches, ends, strict=True)]


def prepare_arrays(batch: Batch, options: ReadOptions) -> None:
    """Take a batch of matrices as pictures, for a model that needs those."""
    values = batch.values
    if isinstance(values, list) or not options.prepare.needs_pictures:
        return
    target = options.target
    shape = options.shape or (target.sample_shape if target else None)
    if values.ndim == 2 and shape and math.prod(shape) == values.shape[1]:
        values = fold(values, shape, options.fields.order or batch.order or "row")
    if not is_picture_shape(values.shape[1:]):
        raise DataError(
            f"{batch.path} holds samples of the shape {shape_text(values.shape[1:])}, in which no "
            "face can be sought: send pictures or matrices, or train with `crop=none`."
        )
    batch.values = [
        options.prepare(levels, (len(levels), len(levels[0]))) for levels in array_pictures(values)
    ]
