"""An upload as a training set."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tensormachines.app.readers import deadline
from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.gathering import gather, prepare_arrays
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.labels.labelling import label_samples
from tensormachines.app.readers.labels.splits import held_out_part
from tensormachines.app.readers.labels.values import as_model_spells, checked_labels
from tensormachines.app.readers.options import Limits, ReadOptions
from tensormachines.app.readers.results import Dataset, LabelSource, Upload
from tensormachines.core.errors import DataError
from tensormachines.core.model.preprocessor import Prepared, samples_of
from tensormachines.core.preprocessing.input_spec import show_shape
from tensormachines.core.samples import Array, Label, Samples


def read_training(
    uploads: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    progress: Callable[[float, str], None] = lambda share, stage: None,
) -> Dataset:
    """With `options.model`, the samples are further ones for that model."""
    contents = Contents(options, Allowance(limits, options.memory))
    sent = [upload for upload in uploads if upload.field == "files"]
    with deadline.reading(uploads):
        contents.read(sent, progress=lambda done: progress(done, "reading"))
        source = label_samples(contents, gather(contents, uploads, labelled=True), uploads)
    training = [file for file in contents.samples if file.split in (None, "train")]
    held_out = held_out_part(contents.samples)
    if source != "none" and not all(file.labels for file in held_out):
        held_out = []
    _note_unused(contents, held_out[0].split if held_out else None)
    dataset = _dataset(training, contents, source)
    return replace(dataset, test=_dataset(held_out, contents, source) if held_out else None)


def _note_unused(contents: Contents, tested: str | None) -> None:
    for part, name in (("val", "validation"), ("test", "test")):
        files = [file for file in contents.samples if file.split == part]
        if files and part != tested:
            cause = "" if all(file.labels for file in files) else ", since they have no labels"
            count = sum(map(len, files))
            contents.notes.append(f"The {count} samples of the {name} part were not used{cause}.")


def _dataset(files: list[FileSamples], contents: Contents, source: LabelSource) -> Dataset:
    for file in files:
        prepare_arrays(file, contents.options)
    sources = [name for file in files for name in file.sources()]
    labels = as_model_spells(_joined(files, "labels"), contents.options.model)
    groups = _joined(files, "groups")
    if any(isinstance(file.values, list) for file in files):
        samples = samples_of(_pictures(files))
    else:
        order = contents.options.fields.order or files[0].order
        samples = Samples(_stacked(files, contents), order=order)
    columns, skipped, notes = files[0].columns, contents.skipped, contents.notes
    masks = contents.masks.of(files, contents.samples)
    return Dataset(samples, labels, groups, sources, source, columns, skipped, notes, masks=masks)


def _joined(files: list[FileSamples], role: str) -> list[Label] | None:
    shares = [getattr(file, role) for file in files]
    if None in shares:
        return None
    return checked_labels(f"`{role}`", (value for share in shares for value in share))


def _pictures(files: list[FileSamples]) -> list[Prepared]:
    pictures = []
    for file in files:
        if not isinstance(file.values, list):
            raise DataError(f"{file.path} is an array among pictures: send one kind or the other.")
        pictures += file.values
    return pictures


def _stacked(files: list[FileSamples], contents: Contents) -> Array:
    arrays, first = [np.asarray(file.values) for file in files], files[0]
    for file, values in zip(files, arrays, strict=True):
        if values.shape[1:] != arrays[0].shape[1:]:
            raise DataError(
                f"The samples are ragged: {file.path} is {show_shape(values.shape[1:])} "
                f"and {first.path} {show_shape(arrays[0].shape[1:])}; give all one shape, or "
                "`sample_axis=first` if each file holds many."
            )
        if values.ndim == 2 and file.order != first.order and not contents.options.fields.order:
            raise DataError(
                f"{file.path} and {first.path} flatten their rows differently: give `order`.",
                field="order",
                choices=["row", "column"],
            )
    if len(arrays) == 1 and arrays[0].flags.c_contiguous:
        return arrays[0]
    dtype = np.result_type(*{values.dtype for values in arrays})
    shape = (sum(map(len, arrays)), *arrays[0].shape[1:])
    contents.allowance.keep_array(contents.names, shape, dtype.itemsize)
    return np.concatenate(arrays, out=np.empty(shape, dtype))
