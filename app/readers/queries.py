"""An upload or a request body as samples for a model to answer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from tensormachines.app.readers import deadline
from tensormachines.app.readers.contents import NOT_DECODED, Contents
from tensormachines.app.readers.file_samples import (
    FileSamples,
    is_one_sample,
    real_numbers,
    samples_first,
    share_out,
)
from tensormachines.app.readers.formats.npy import view_npy
from tensormachines.app.readers.gathering import gather, prepare_arrays
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.labels.labelling import label_samples
from tensormachines.app.readers.labels.splits import held_out_part
from tensormachines.app.readers.labels.values import as_model_spells, one_each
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
    if labelled:
        # Decoding the training part, and running networks on it, would be most of the work.
        contents = _read(uploads, options, limits, labelled=True, skips_training=True)
        if any(file.values is NOT_DECODED for file in _evaluated(contents)):
            contents = _read(uploads, options, limits, labelled=True)  # train was no part
        return _labelled_queries(contents)
    contents = _read(uploads, options, limits, labelled=False)
    for table in contents.tables:
        if table.archive is None and "/" not in table.path:
            raise DataError(f"{table.path} is text among pictures or arrays: send it by itself.")
        contents.skip(table.path, "Not a sample.")
    for path in contents.masks.paths:
        contents.skip(path, "A mask.")
    return _queries(contents.samples, options, contents.skipped, labelled=False, named=True)


def _read(
    uploads: Sequence[Upload],
    options: ReadOptions,
    limits: Limits,
    *,
    labelled: bool,
    skips_training: bool = False,
) -> Contents:
    contents = Contents(options, Allowance(limits, options.memory), skips_training=skips_training)
    with deadline.reading(uploads):
        contents.read([upload for upload in uploads if upload.field == "files"])
        lists = gather(contents, uploads, labelled=labelled)
        if labelled:
            label_samples(contents, lists, uploads)
    return contents


def _evaluated(contents: Contents) -> list[FileSamples]:
    return held_out_part(contents.samples) or contents.samples


def _labelled_queries(contents: Contents) -> Queries:
    files = _evaluated(contents)
    if part := files[0].split:
        contents.skip(contents.names, f"All but the {part} part, which is what was evaluated.")
    for file in files:
        if file.labels is None:
            raise _no_labels(file.path)
    queries = _queries(files, contents.options, contents.skipped, labelled=True, named=True)
    masks = contents.masks.of(files, contents.samples)
    trained = {
        label for file in contents.samples if file.split == "train" for label in file.labels or ()
    }
    return replace(
        queries,
        labels=as_model_spells(queries.labels, contents.options.model),
        masks=masks and [masks[index] for index in queries.indices],
        normal=trained.pop() if len(trained) == 1 else None,
    )


def npy_queries(body: bytes, options: ReadOptions, limits: Limits) -> Queries:
    """One .npy body, without a copy. The model checks that it is finite."""
    values = real_numbers("The body", view_npy("The body", body, limits))
    single = options.model is not None and is_one_sample(values.shape, options.model)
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
        labels = as_model_spells(labels, options.model)
    if not isinstance(samples, list) and not options.prepare.needs_pictures:
        nothing = [None] * count
        part = Samples(samples, False, options.fields.order)
        return Queries([part], range(count), nothing, nothing, nothing, labels)
    stacks = [one[np.newaxis] for one in samples] if isinstance(samples, list) else [samples]
    files = [FileSamples("The body", stack) for stack in stacks]
    for file, share in zip(files, share_out(labels, files) if labels else (), strict=False):
        file.labels = share
    return _queries(files, options, [], labelled=labelled, named=False)


def _no_labels(name: str) -> DataError:
    return DataError(f"{name} has no labels: give `labels`, or send the files in class folders.")


def _queries(
    files: list[FileSamples],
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
    for file in files:
        prepare_arrays(file, options)
        names: Sequence[str | None] = file.sources() if named else [None] * len(file)
        owners = []
        for at, picture in enumerate(file.values if isinstance(file.values, list) else ()):
            if not picture.reduced:
                faceless.append(Faceless(start + at, names[at]))
            owners += [at] * len(picture.reduced)
            boxes += [None] if picture.boxes is None else picture.boxes
            sizes += [picture.size] * len(picture.reduced)
        if not isinstance(file.values, list):
            owners = list(range(len(file)))
            boxes += [None] * len(file)
            sizes += [None] * len(file)
        indices += [start + at for at in file.positions or owners]
        sources += [names[at] for at in owners]
        labels += [file.labels[at] for at in owners] if file.labels else []
        start += file.inputs or len(file)
    parts = list(filter(len, _parts(files, options)))
    return Queries(
        parts, indices, sources, boxes, sizes, labels if labelled else None, faceless, skipped
    )


def _parts(files: list[FileSamples], options: ReadOptions) -> Iterator[Samples]:
    """Pictures that follow each other are one part; each array is its own."""
    for are_pictures, run in groupby(files, lambda file: isinstance(file.values, list)):
        if are_pictures:
            yield samples_of([picture for file in run for picture in file.values])
        else:
            for file in run:
                yield Samples(np.asarray(file.values), order=options.fields.order or file.order)
