"""The tables and JSON files of an upload that holds no other samples."""

from dataclasses import replace

import numpy as np

from tensormachines.app.readers.contents import Contents, TableFile
from tensormachines.app.readers.file_samples import FileSamples, share_out
from tensormachines.app.readers.formats.json_body import JSON_MEMORY, read_json
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.guards import blaming
from tensormachines.app.readers.labels.values import one_each
from tensormachines.app.readers.labels.words import names_labels
from tensormachines.app.readers.options import ModelInput
from tensormachines.app.readers.tables.table import read_table


def table_samples(contents: Contents, labelled: bool) -> None:
    texts, options = contents.tables, contents.options
    is_labels = [len(texts) > 1 and names_labels(stem(text.path)) for text in texts]
    contents.tables = [text for text, labels in zip(texts, is_labels, strict=True) if labels]
    for text in (text for text, labels in zip(texts, is_labels, strict=True) if not labels):
        with blaming(text.path):
            if text.kind == "json":
                contents.samples += _json_samples(text, contents)
                continue
            table = read_table(
                text.path, text.content, options, contents.allowance, labelled=labelled
            )
        file = replace(table.batch, archive=text.archive)
        contents.notes += table.notes
        contents.skipped += table.skipped
        if options.fields.sample_axis == "none":
            file = FileSamples(
                text.path, np.asarray(file.values)[np.newaxis], text.archive, single=True
            )
        elif options.model is None and file.columns is not None:
            # Further tables are read by the columns of the first.
            shape, classes = (len(file.columns["features"]),), list(set(file.labels or ()))
            options = replace(options, model=ModelInput(shape, False, file.columns, classes))
        contents.samples.append(file)


def _json_samples(text: TableFile, contents: Contents) -> list[FileSamples]:
    contents.allowance.check_room(text.path, len(text.content) * JSON_MEMORY)
    samples, fields = read_json(text.content, contents.allowance.limits, text.path)
    stacks = [one[np.newaxis] for one in samples] if isinstance(samples, list) else [samples]
    files = [FileSamples(text.path, stack, text.archive) for stack in stacks]
    if isinstance(samples, list):
        for index, file in enumerate(files):
            file.path, file.single = f"{text.path}[{index}]", True
    for key in ("labels", "groups"):
        if fields.get(key) is not None and getattr(contents.options.fields, key) is None:
            values = one_each(f"`{key}` in {text.path}", fields[key], len(samples), lenient=False)
            for file, own in zip(files, share_out(values, files), strict=True):
                setattr(file, key, own)
    contents.allowance.keep(text.path, sum(stack.nbytes for stack in stacks))
    return files
