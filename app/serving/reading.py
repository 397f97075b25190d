"""Reading the samples of a request for a stored model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from tensormachines.app.processes import child
from tensormachines.app.readers import (
    JsonFiles,
    Limits,
    Queries,
    ReadOptions,
    Upload,
    is_quick_to_read,
    json_queries,
    npy_queries,
    read_json,
    read_queries,
)
from tensormachines.core.model.preprocessor import Prepared, Preparer
from tensormachines.core.originals import Size
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array, Samples

Result = TypeVar("Result")

BODY_NAME = "The body"

_NPY = b"\x93NUMPY"
_QUICK_FILES = 4


class Source(NamedTuple):
    """numbers: samples that came as JSON or as a tensor. Without them, the uploads are read."""

    numbers: Array | list[Array] | None
    uploads: list[Upload]


@dataclass(slots=True)
class Reading:
    """Small enough, beside its source, to be sent to a decoder process."""

    source: Source
    options: ReadOptions
    limits: Limits
    labelled: bool

    def is_quick(self) -> bool:
        """Is it quick and safe enough for the serving process?"""
        numbers, uploads = self.source
        if self.options.prepare.needs_pictures:
            return False
        if numbers is not None or self.is_npy_body():
            return True
        return len(uploads) <= _QUICK_FILES and all(map(is_quick_to_read, uploads))

    def is_npy_body(self) -> bool:
        """Such a body is used where it lies, without a copy."""
        upload = self.source.uploads[0]
        if self.labelled or upload.name != BODY_NAME:
            return False
        if isinstance(upload.content, bytes):
            return upload.content.startswith(_NPY)
        with upload.content.open("rb") as file:
            return file.read(len(_NPY)) == _NPY

    def within(self, memory: int, read: Callable[["Reading"], Result]) -> Result:
        """read: one of its methods, which gets this memory and the present share of the CPUs."""
        options = replace(self.options, memory=memory, threads=child.threads())
        return read(replace(self, options=options))

    def queries(self) -> Queries:
        numbers, uploads = self.source
        if numbers is not None:
            return json_queries(numbers, self.options, labelled=self.labelled)
        if self.is_npy_body() and not self.options.prepare.needs_pictures:
            return npy_queries(content_of(uploads[0]), self.options, self.limits)
        queries = read_queries(uploads, self.options, self.limits, labelled=self.labelled)
        return _without_body_name(queries) if uploads[0].name == BODY_NAME else queries

    def queries_and_backdrop(self, side: int) -> tuple[Queries, Samples | None]:
        """Also the whole of the first sample to draw on, where the model sees it shrunk or cut."""
        keeper = _BackdropKeeper(self.options.prepare, side)
        queries = replace(self, options=replace(self.options, prepare=keeper)).queries()
        return queries, keeper.backdrop


@dataclass
class _BackdropKeeper(Preparer):
    prepare: Preparer
    backdrop_side: int
    backdrop: Samples | None = None

    @property
    def side(self) -> int:
        return max(self.prepare.side, self.backdrop_side)

    @property
    def needs_pictures(self) -> bool:
        return self.prepare.needs_pictures

    def __call__(self, levels: Array, size: Size) -> Prepared:
        if self.backdrop is None:
            self.backdrop = Samples([shrink(levels, self.backdrop_side)], pictures=True)
        return self.prepare(shrink(levels, self.prepare.side), size)


def _without_body_name(queries: Queries) -> Queries:
    """That name is for messages: a body has no file name, though the files in a zip have."""

    def own(source: str | None) -> str | None:
        return None if source is None or source.startswith(BODY_NAME) else source

    faceless = [one._replace(source=own(one.source)) for one in queries.faceless]
    return replace(queries, sources=list(map(own, queries.sources)), faceless=faceless)


def content_of(upload: Upload) -> bytes:
    return upload.content if isinstance(upload.content, bytes) else upload.content.read_bytes()


def read_json_upload(upload: Upload, limits: Limits) -> tuple[Source, dict[str, Any]]:
    samples, fields = read_json(content_of(upload), limits)
    source = (
        Source(None, samples.uploads) if isinstance(samples, JsonFiles) else Source(samples, [])
    )
    return source, fields
