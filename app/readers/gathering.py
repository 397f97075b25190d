"""Settling what each array and table of an upload is: samples, labels or neither."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tensormachines.app.readers import deadline
from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import (
    FileSamples,
    check_finite,
    is_one_sample,
    real_numbers,
    samples_first,
)
from tensormachines.app.readers.formats.named_arrays import loaded, named_samples
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.images.levels import array_pictures, could_be_picture
from tensormachines.app.readers.labels.files import LabelList
from tensormachines.app.readers.labels.values import array_labels
from tensormachines.app.readers.labels.words import names_labels, split_and_role
from tensormachines.app.readers.options import ReadOptions
from tensormachines.app.readers.results import Upload
from tensormachines.app.readers.tables.files import table_samples
from tensormachines.core.errors import DataError
from tensormachines.core.preprocessing.input_spec import show_shape
from tensormachines.core.preprocessing.reshape import fold
from tensormachines.core.samples import Array

_MOST_PAIRED_FILES = 8


def gather(contents: Contents, uploads: Sequence[Upload], *, labelled: bool) -> list[LabelList]:
    """Leaves only samples in `samples`, and in `tables` what may label them."""
    lists = _settle_arrays(contents) if contents.lone_arrays else []
    if contents.samples or len(contents.tables) > 1:
        for table in [one for one in contents.tables if "submission" in stem(one.path).lower()]:
            contents.tables.remove(table)
            contents.skip(table.path, "A form for a competition's answers.")
    if not any(contents.samples):
        labels_sent = any(upload.field == "labels" for upload in uploads)
        table_samples(contents, labelled=labelled, labels_sent=labels_sent)
    labels = {file.name for file in lists}
    contents.in_order = [file for file in contents.samples if file.path not in labels]
    contents.samples = list(filter(len, contents.samples))
    if not contents.samples:
        skipped = sorted(contents.skipped, key=lambda one: not contents.unread.get(one["source"]))
        first = "; ".join(f"{one['source']}: {one['reason']}" for one in skipped[:3])
        raise DataError(
            f"{contents.names} holds no samples{f' ({first})' if first else ''}: send pictures, "
            "arrays or a table."
        )
    return lists


def _settle_arrays(contents: Contents) -> list[LabelList]:
    arrays, options = contents.lone_arrays, contents.options
    vectors = {file.path: one for file, one in arrays if one.size == max(one.shape, default=0)}
    named = [file.path for file, _ in arrays if names_labels(file.path)]
    if _are_one_set(contents, bool(named), len(vectors)):
        stored = {file.path: loaded(one) for file, one in arrays}
        files = named_samples("the upload", stored, options)
        contents.samples = [replace(file, path=str(file.key), key=None) for file in files]
        return []
    labels = [path for path in named if path in vectors and len(contents.samples) > 1]
    _orient_arrays(contents, [(file, one) for file, one in arrays if file.path not in labels])
    return [LabelList(path, array_labels(path, vectors[path]), is_array=True) for path in labels]


def _are_one_set(contents: Contents, any_named: bool, vectors: int) -> bool:
    """A few arrays, of which some are labels, are read like the arrays of one file."""
    count = len(contents.lone_arrays)
    paired = any_named or (count == 2 and vectors == 1 and contents.options.model is None)
    return paired and 1 < count == len(contents.samples) <= _MOST_PAIRED_FILES


def _orient_arrays(contents: Contents, arrays: list[tuple[FileSamples, Array]]) -> None:
    options = contents.options
    single = bool(arrays) and options.model is None and _each_is_one_sample(contents, arrays)
    for file, saved in arrays:
        values = real_numbers(file.path, saved)
        check_finite(file.path, values)
        if options.model is not None:
            single = is_one_sample(values.shape, options.model)
        file.values, file.single = samples_first(values, options, single=single)


def _each_is_one_sample(contents: Contents, arrays: list[tuple[FileSamples, Array]]) -> bool:
    fields, (file, first) = contents.options.fields, arrays[0]
    if fields.sample_axis is not None or first.ndim == 0:
        return False
    if len(arrays) == 1:
        if first.ndim == 1 and not isinstance(fields.labels, list):
            raise DataError(
                f"{file.path} is a single row of {first.size} numbers: save the samples along a "
                "first axis."
            )
        return False
    if isinstance(fields.labels, list) and len(fields.labels) != len(arrays):
        return len(fields.labels) != sum(len(values) for _, values in arrays if values.ndim)
    if _are_stacks(arrays):
        return False
    contents.notes.append(
        "Each array file was read as one sample; `sample_axis=first` reads each as many."
    )
    return True


def _are_stacks(arrays: list[tuple[FileSamples, Array]]) -> bool:
    """The parts of a split, or matrices of one shape in different numbers."""
    if len(arrays) <= 3 and all(split_and_role(file.path)[0] for file, _ in arrays):
        return True
    shapes = {values.shape for _, values in arrays}
    return arrays[0][1].ndim > 2 and len(shapes) > 1 == len({shape[1:] for shape in shapes})


def prepare_arrays(file: FileSamples, options: ReadOptions) -> None:
    """Take the matrices of a file as pictures, for a model that needs those."""
    values = file.values
    if isinstance(values, list) or not options.prepare.needs_pictures:
        return
    model = options.model
    shape = options.shape or (model.sample_shape if model else None)
    if values.ndim == 2 and shape and math.prod(shape) == values.shape[1]:
        values = fold(values, shape, options.fields.order or file.order or "row")
    if not could_be_picture(values.shape[1:]):
        raise DataError(
            f"{file.path} holds samples of the shape {show_shape(values.shape[1:])}, in which no "
            "face can be sought: send pictures or matrices, or train with `crop=none`."
        )
    with deadline.paused():
        pictures = array_pictures(values)
        file.values = [options.prepare(one, (len(one), len(one[0]))) for one in pictures]
