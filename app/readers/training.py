"""An upload as a training set."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tensormachines.app.readers.batches import Batch
from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.gathering import gather, prepare_arrays
from tensormachines.app.readers.guards import Allowance, shape_text
from tensormachines.app.readers.labels.labelling import label_batches
from tensormachines.app.readers.labels.values import checked_labels
from tensormachines.app.readers.options import Limits, ReadOptions
from tensormachines.app.readers.results import Dataset, LabelSource, Upload
from tensormachines.core.errors import DataError
from tensormachines.core.model.preprocessor import Prepared, samples_of
from tensormachines.core.samples import Array, Label, Samples


def read_training(
    uploads: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    progress: Callable[[float, str], None] = lambda share, stage: None,
) -> Dataset:
    """With a `target`, the samples are further ones for that model."""
    contents = Contents(options, Allowance(limits, options.memory))
    files = [upload for upload in uploads if upload.field == "files"]
    contents.read(files, progress=lambda done: progress(done, "reading"))
    source = label_batches(contents, gather(contents, labelled=True), uploads)
    for batch in contents.batches:
        prepare_arrays(batch, options)
    sides = {
        side: [batch for batch in contents.batches if (batch.split or "train") == side]
        for side in ("train", "val", "test")
    }
    held_out = sides["test"] or sides["val"]
    if sides["test"] and sides["val"]:
        count = sum(map(len, sides["val"]))
        contents.notes.append(f"The {count} samples of the validation part were not used.")
    if held_out and source != "none" and any(batch.labels is None for batch in held_out):
        contents.notes.append("The test part has no labels, so it was not used.")
        held_out = []
    training = _dataset(sides["train"], contents, source)
    return replace(training, test=_dataset(held_out, contents, source) if held_out else None)


def _dataset(batches: list[Batch], contents: Contents, source: LabelSource) -> Dataset:
    sources = [name for batch in batches for name in batch.sources()]
    labels, groups = _joined(batches, "labels"), _joined(batches, "groups")
    if any(isinstance(batch.values, list) for batch in batches):
        samples = samples_of(_pictures(batches))
    else:
        order = contents.options.fields.order or batches[0].order
        samples = Samples(_stacked(batches, contents), order=order)
    columns, skipped, notes = batches[0].columns, contents.skipped, contents.notes
    return Dataset(samples, labels, groups, sources, source, columns, skipped, notes)


def _joined(batches: list[Batch], role: str) -> list[Label] | None:
    shares = [getattr(batch, role) for batch in batches]
    if None in shares:
        return None
    return checked_labels(f"`{role}`", (value for share in shares for value in share))


def _pictures(batches: list[Batch]) -> list[Prepared]:
    pictures = []
    for batch in batches:
        if not isinstance(batch.values, list):
            raise DataError(f"{batch.path} is an array among pictures: send one kind or the other.")
        pictures += batch.values
    return pictures


def _stacked(batches: list[Batch], contents: Contents) -> Array:
    arrays, first = [np.asarray(batch.values) for batch in batches], batches[0]
    for batch, values in zip(batches, arrays, strict=True):
        if values.shape[1:] != arrays[0].shape[1:]:
            raise DataError(
                f"The samples are ragged: {batch.path} is {shape_text(values.shape[1:])} "
                f"and {first.path} {shape_text(arrays[0].shape[1:])}; give all one shape, or "
                "`sample_axis=first` if each file holds many."
            )
        if values.ndim == 2 and batch.order != first.order and not contents.options.fields.order:
            raise DataError(
                f"{batch.path} and {first.path} flatten their rows differently: give `order`."
            )
    if len(arrays) == 1 and arrays[0].flags.c_contiguous:
        return arrays[0]
    dtype = np.result_type(*{values.dtype for values in arrays})
    shape = (sum(map(len, arrays)), *arrays[0].shape[1:])
    contents.allowance.keep_array(contents.names, shape, dtype.itemsize)
    return np.concatenate(arrays, out=np.empty(shape, dtype))
