"""An upload as a training set."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tensormachines.app.readers.batches import Batch
from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.gathering import gather, search_arrays
from tensormachines.app.readers.guards import Allowance, shape_text
from tensormachines.app.readers.images.cropping import Probe
from tensormachines.app.readers.labels.labelling import label_batches
from tensormachines.app.readers.labels.values import checked_labels
from tensormachines.app.readers.options import Limits, ReadOptions
from tensormachines.app.readers.results import Dataset, LabelSource, Upload
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array, Label, Samples


def read_training(
    uploads: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    progress: Callable[[float, str], None] = lambda share, stage: None,
) -> Dataset:
    """With a `target`, the samples are further ones for that model, and are cropped as it was."""
    contents, crop = _read(uploads, options, limits, progress)
    source = label_batches(contents, gather(contents, labelled=True), uploads)
    if crop:
        for batch in contents.batches:
            search_arrays(batch, options, "largest face")
        contents.notes.append("Each picture was cut down to its largest face.")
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
    training = _dataset(sides["train"], contents, source, crop)
    return replace(training, test=_dataset(held_out, contents, source, crop) if held_out else None)


def _read(
    uploads: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    progress: Callable[[float, str], None],
) -> tuple[Contents, bool]:
    """For `crop=auto` the set is read whole, and again if it turns out to need cropping."""
    files = [upload for upload in uploads if upload.field == "files"]
    choice = options.fields.crop
    if options.target is not None:
        choice = "face" if options.target.cropped else "none"
    start = 0.0
    if choice != "face":
        contents = Contents(options, Allowance(limits, options.memory))
        probe, start = (Probe(), 0.5) if choice == "auto" else (None, 1.0)
        contents.read(files, probe=probe, progress=lambda done: progress(done * start, "reading"))
        if probe is None or not probe.wants_crop():
            return contents, False
    contents = Contents(options, Allowance(limits, options.memory))
    contents.read(
        files,
        crop="largest face",
        progress=lambda done: progress(start + done * (1 - start), "finding faces"),
    )
    return contents, True


def _dataset(batches: list[Batch], contents: Contents, source: LabelSource, crop: bool) -> Dataset:
    sources = [name for batch in batches for name in batch.sources()]
    labels, groups = _joined(batches, "labels"), _joined(batches, "groups")
    if any(isinstance(batch.values, list) for batch in batches):
        cuts = _picture_cuts(batches)
        kept = _with_faces(cuts, sources, labels, contents) if crop else range(len(cuts))
        samples = Samples([cuts[index][0] for index in kept], pictures=True)
        sources = [sources[index] for index in kept]
        labels = labels and [labels[index] for index in kept]
        groups = groups and [groups[index] for index in kept]
    else:
        order = contents.options.fields.order or batches[0].order
        samples = Samples(_stacked(batches, contents), order=order)
    columns, skipped, notes = batches[0].columns, contents.skipped, contents.notes
    return Dataset(samples, labels, groups, sources, source, crop, columns, skipped, notes)


def _joined(batches: list[Batch], role: str) -> list[Label] | None:
    shares = [getattr(batch, role) for batch in batches]
    if None in shares:
        return None
    return checked_labels(f"`{role}`", (value for share in shares for value in share))


def _picture_cuts(batches: list[Batch]) -> list[list[Array]]:
    cuts = []
    for batch in batches:
        if not isinstance(batch.values, list):
            raise DataError(f"{batch.path} is an array among pictures: send one kind or the other.")
        cuts += [picture.cuts for picture in batch.values]
    return cuts


def _with_faces(
    cuts: list[list[Array]], sources: list[str], labels: list[Label] | None, contents: Contents
) -> list[int]:
    """A picture with no face is left out and listed, unless a whole class would go with it."""
    kept = [index for index, faces in enumerate(cuts) if faces]
    classes = {labels[index] if labels else None for index in kept}
    for index in (index for index, faces in enumerate(cuts) if not faces):
        label = labels[index] if labels else None
        if (label not in classes and not contents.options.fields.skip_damaged) or not kept:
            others = "picture" if label is None else f"picture of {label}"
            raise DataError(
                f"No face was found in {sources[index]} or any other {others}: send clearer "
                "pictures, or train with `crop=none`."
            )
        contents.skip(sources[index], "No face was found.")
    return kept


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
