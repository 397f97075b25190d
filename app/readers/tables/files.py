"""The table and JSON files of an upload, as samples."""

import re
from dataclasses import dataclass

import numpy as np

from tensormachines.app.readers.contents import Contents, TableFile
from tensormachines.app.readers.file_samples import FileSamples, share_out
from tensormachines.app.readers.formats.json_body import JSON_MEMORY, JsonFiles, read_json
from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.guards import blaming
from tensormachines.app.readers.labels.values import one_each
from tensormachines.app.readers.labels.words import names_labels, split_of, splits_of_namesakes
from tensormachines.app.readers.tables.libsvm import read_libsvm
from tensormachines.app.readers.tables.opening import open_grid, table_format
from tensormachines.app.readers.tables.series import read_series
from tensormachines.app.readers.tables.table import TableReader
from tensormachines.core.errors import DataError

_LIST_OF_SAMPLES = re.compile(rb"\s*\[\s*[^{\s]")
_OBJECT, _MEMBER_OF_SAMPLES = re.compile(rb"\s*\{"), re.compile(rb'"samples"\s*:\s*\[')


def table_samples(contents: Contents, *, labelled: bool, labels_sent: bool) -> None:
    """labels_sent: a file of labels came in the field `labels`."""
    files = contents.tables
    contents.tables = [file for file in files if len(files) > 1 and names_labels(stem(file.path))]
    reader = _FileReader(contents, labelled, labels_sent or bool(contents.tables))
    contents.samples += reader.read([file for file in files if file not in contents.tables])


@dataclass
class _FileReader:
    contents: Contents
    labelled: bool
    labels_elsewhere: bool

    def __post_init__(self) -> None:
        self.options, self.allowance = self.contents.options, self.contents.allowance
        self.tables = self._table_reader(self.labels_elsewhere)

    def _table_reader(self, labels_elsewhere: bool) -> TableReader:
        notes, skipped = self.contents.notes, self.contents.skipped
        return TableReader(
            self.options, self.allowance, self.labelled, labels_elsewhere, notes, skipped
        )

    def read(self, files: list[TableFile]) -> list[FileSamples]:
        """In the order of the upload, though a training table is read before a test table."""
        found, splits = self._libsvm(files), self._splits_by_ending(files)
        held_out = [
            split in ("test", "val") or _held_out(file)
            for file, split in zip(files, splits, strict=True)
        ]
        for at in sorted(set(range(len(files))) - found.keys(), key=lambda at: (held_out[at], at)):
            with blaming(files[at].path):
                found[at] = self._read_file(files[at], held_out[at])
        self.tables.finish()
        for at, parts in found.items():
            for part in parts:
                part.archive, part.split = files[at].archive, part.split or splits[at]
        return [part for at in sorted(found) for part in found[at]]

    def _splits_by_ending(self, files: list[TableFile]) -> list[str | None]:
        """Unless folders or archives mark the parts, or each file is a single sample."""
        places = {stem(file.archive or "") for file in files}
        places.update(folder for file in files for folder in file.path.split("/")[:-1])
        if any(map(split_of, places)) or self.options.fields.sample_axis == "none":
            return [None] * len(files)
        return splits_of_namesakes([stem(file.path) for file in files])

    def _libsvm(self, files: list[TableFile]) -> dict[int, list[FileSamples]]:
        places = [at for at, file in enumerate(files) if table_format(file.content) == "libsvm"]
        if not places:
            return {}
        named = [(files[at].path, files[at].content) for at in places]
        with blaming(named[0][0]):
            parts = read_libsvm(
                named, self.options.model, self.options.fields.encoding, self.allowance
            )
        return {at: [part] for at, part in zip(places, parts, strict=True)}

    def _read_file(self, file: TableFile, held_out: bool) -> list[FileSamples]:
        kind, fields = table_format(file.content), self.options.fields
        if kind == "series":
            return [read_series(file.path, file.content, fields.encoding, self.allowance)]
        is_json = kind == "json" or (kind == "delimited" and file.kind == "json")
        if is_json and (kind != "json" or _holds_samples(file.content)):
            return self._read_json(file, held_out)
        grid = open_grid(file.path, file.content, fields, self.allowance)
        if fields.sample_axis != "none":
            return self.tables.read(grid, held_out=held_out)
        matrix = self._table_reader(True)
        parts = matrix.read(grid)
        matrix.finish()
        return [FileSamples(file.path, np.asarray(parts[0].values)[np.newaxis], single=True)]

    def _read_json(self, file: TableFile, held_out: bool) -> list[FileSamples]:
        self.allowance.check_room(file.path, len(file.content) * JSON_MEMORY)
        samples, inner = read_json(file.content, self.allowance.limits, file.path)
        if isinstance(samples, JsonFiles):
            parts = self._read_inner(file, samples, inner.get("labels") is not None, held_out)
        else:
            stacks = (
                [one[np.newaxis] for one in samples] if isinstance(samples, list) else [samples]
            )
            self.allowance.keep(file.path, sum(stack.nbytes for stack in stacks))
            parts = [FileSamples(file.path, stack) for stack in stacks]
            for index, part in enumerate(parts if isinstance(samples, list) else ()):
                part.path, part.single = f"{file.path}[{index}]", True
        for key in ("labels", "groups"):
            if inner.get(key) is not None and getattr(self.options.fields, key) is None:
                count = sum(map(len, parts))
                values = one_each(f"`{key}` in {file.path}", inner[key], count, lenient=False)
                for part, own in zip(parts, share_out(values, parts), strict=True):
                    setattr(part, key, own)
        return parts

    def _read_inner(
        self, file: TableFile, samples: JsonFiles, has_labels: bool, held_out: bool
    ) -> list[FileSamples]:
        model = self.options.model
        if samples.fault and not (model and model.columns):
            raise DataError(samples.fault)
        if not samples.is_table:
            inner = Contents(self.options, self.allowance, skipped=self.contents.skipped)
            inner.read(samples.uploads)
            if inner.tables or inner.lone_arrays:
                raise DataError(f"{file.path} has base64 that is no picture: send that as a file.")
            return inner.samples
        content = samples.uploads[0].content
        assert isinstance(content, bytes)
        self.tables.labels_elsewhere |= has_labels
        grid = open_grid(file.path, content, self.options.fields, self.allowance)
        return self.tables.read(grid, held_out=held_out)


def _holds_samples(content: bytes) -> bool:
    """Rather than records, of which one column may also be called `samples`."""
    text = content.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    found = _MEMBER_OF_SAMPLES.search(text) if _OBJECT.match(text) else _LIST_OF_SAMPLES.match(text)
    return bool(found) and not re.search(rb"\}\s*\n\s*\{", text[: 1 << 20])


def _held_out(file: TableFile) -> bool:
    return any(split_of(stem(name)) in ("test", "val") for name in file.path.split("/"))
