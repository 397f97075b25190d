"""An upload or a request body as samples for a model to answer."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from tensormachines.app.readers.batches import Batch, is_one_sample, real_numbers, samples_first
from tensormachines.app.readers.contents import Contents
from tensormachines.app.readers.formats.npy import view_npy
from tensormachines.app.readers.gathering import gather, prepare_arrays, share_out
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.labels.labelling import label_batches
from tensormachines.app.readers.labels.values import one_each
from tensormachines.app.readers.options import Limits, ReadOptions
from tensormachines.app.readers.results import Faceless, Queries, Upload
from tensormachines.core.errors import DataError
from tensormachines.core.faces.finder import Box
from tensormachines.core.model.preprocessor import samples_of
from tensormachines.core.originals import Size
from tensormachines.core.samples import Array, Label, Samples, Skipped


def read_queries(
    uploads: Sequence[Upload], options: ReadOptions, limits: Limits, *, labelled: bool = False
) -> Queries:
    """If `labelled`, a set that is split gives only its test part."""
    contents = Contents(options, Allowance(limits, options.memory))
    contents.read([upload for upload in uploads if upload.field == "files"])
    label_files = gather(contents, labelled=labelled)
    batches = contents.batches
    if labelled:
        label_batches(contents, label_files, uploads)
        if batches[0].split is not None:
            side = "test" if any(batch.split == "test" for batch in batches) else "val"
            batches = [batch for batch in batches if batch.split == side]
            contents.skip(contents.names, f"All but the {side} part, which is what was evaluated.")
        for batch in batches:
            if batch.labels is None:
                raise _no_labels(batch.path)
    else:
        for text in contents.texts:
            if text.archive is None and "/" not in text.path:
                raise DataError(f"{text.path} is text among pictures or arrays: send it by itself.")
            contents.skip(text.path, "Not a sample.")
    return _queries(batches, options, contents.skipped, labelled=labelled, named=True)


def npy_queries(body: bytes, options: ReadOptions, limits: Limits) -> Queries:
    """One .npy body, without a copy. The model checks that it is finite."""
    values = real_numbers("The body", view_npy("The body", body, limits))
    single = options.target is not None and is_one_sample(values.shape, options.target)
    return json_queries(samples_first(values, options, single=single)[0], options)


def json_queries(
    samples: Array | list[Array], options: ReadOptions, *, labelled: bool = False
) -> Queries:
    """samples: (sample, *modes), or a list of samples. Labels are those of the `labels` field."""
    count, labels = len(samples), None
    if labelled:
        if options.fields.labels is None:
            raise _no_labels("The body")
        labels = one_each("`labels`", options.fields.labels, count, lenient=False)
    if not isinstance(samples, list) and not options.prepare.needs_pictures:
        nothing = [None] * count
        part = Samples(samples, False, options.fields.order)
        return Queries([part], range(count), nothing, nothing, nothing, labels)
    stacks = [one[np.newaxis] for one in samples] if isinstance(samples, list) else [samples]
    batches = [Batch("The body", stack) for stack in stacks]
    for batch, share in zip(batches, share_out(labels, batches) if labels else (), strict=False):
        batch.labels = share
    return _queries(batches, options, [], labelled=labelled, named=False)


def _no_labels(name: str) -> DataError:
    return DataError(f"{name} has no labels: give `labels`, or send the files in class folders.")


def _queries(
    batches: list[Batch],
    options: ReadOptions,
    skipped: list[Skipped],
    *,
    labelled: bool,
    named: bool,
) -> Queries:
    indices: list[int] = []
    sources: list[str | None] = []
    boxes: list[Box | None] = []
    sizes: list[Size | None] = []
    labels: list[Label] = []
    faceless, start = [], 0
    for batch in batches:
        prepare_arrays(batch, options)
        names: Sequence[str | None] = batch.sources() if named else [None] * len(batch)
        owners = []
        for at, picture in enumerate(batch.values if isinstance(batch.values, list) else ()):
            if not picture.reduced:
                faceless.append(Faceless(start + at, names[at]))
            owners += [at] * len(picture.reduced)
            boxes += [None] if picture.boxes is None else picture.boxes
            sizes += [picture.size] * len(picture.reduced)
        if not isinstance(batch.values, list):
            owners = list(range(len(batch)))
            boxes += [None] * len(batch)
            sizes += [None] * len(batch)
        indices += [start + at for at in owners]
        sources += [names[at] for at in owners]
        labels += [batch.labels[at] for at in owners] if batch.labels else []
        start += len(batch)
    parts = list(filter(len, _parts(batches, options)))
    return Queries(
        parts, indices, sources, boxes, sizes, labels if labelled else None, faceless, skipped
    )


def _parts(batches: list[Batch], options: ReadOptions) -> Iterator[Samples]:
    """Pictures that follow each other are one part; each array is its own."""
    for are_pictures, run in groupby(batches, lambda batch: isinstance(batch.values, list)):
        if are_pictures:
            yield samples_of([picture for batch in run for picture in batch.values])
        else:
            for batch in run:
                yield Samples(np.asarray(batch.values), order=options.fields.order or batch.order)
