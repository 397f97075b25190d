"""One request for answers: where each step of it runs, and the memory and disk that it holds.

Small work stays on the event loop, since a hop to a thread would cost more than the work.
Larger work goes to a thread, and heavy or risky files to a decoder process.
"""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from starlette.requests import Request

from tensormachines.app.http.body import Body, receive
from tensormachines.app.http.multipart import BODY_NAME
from tensormachines.app.http.state import AppState
from tensormachines.app.readers import (
    JSON_MEMORY,
    Queries,
    ReadFields,
    ReadOptions,
    Upload,
    is_quick_to_read,
    json_queries,
    npy_queries,
    read_queries,
)
from tensormachines.app.readers.guards import OverAllowanceError
from tensormachines.app.schemas.answering import QueryFields
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.serving.reading import is_npy, read_json_upload, read_options
from tensormachines.app.store import StoredModel
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Array, Samples

Fields = TypeVar("Fields", bound=QueryFields)
Result = TypeVar("Result")

_FIRST_DECODING_BYTES = 256 * 2**20
_INLINE_SECONDS = 0.003
_INLINE_FILES = 4
_SECONDS_AN_ANSWER = 1e-6
_SECONDS_A_BYTE = 5e-10
_BYTES_AN_ANSWER = 1024


class Source(NamedTuple):
    """The samples of a request: numbers that came as JSON or as a tensor, or else files."""

    numbers: Array | list[Array] | None
    uploads: list[Upload]


class Call:
    __slots__ = ("_held", "_request", "budget", "settings", "state")

    def __init__(self, request: Request) -> None:
        self.state: AppState = request.scope["app"].state
        self.settings = self.state.settings
        self.budget = self.state.runner.budget
        self._request = request
        self._held: ExitStack | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._held:
            await asyncio.to_thread(self._held.close)  # It may have 100,000 files to remove.

    def _hold(self, resource: AbstractContextManager[Result]) -> Result:
        self._held = self._held or ExitStack()
        return self._held.enter_context(resource)

    def reserve(self, size: int) -> None:
        """Hold memory until the request ends, or refuse the request."""
        self._hold(self.budget.reserve(size))

    def _scratch(self) -> Path:
        return self._hold(self.state.store.scratch())

    async def body(self) -> Body:
        body = await receive(self._request, self._scratch)
        if not body.uploads:
            raise DataError(
                "The request has no samples: send `files` in a form, `samples` in JSON, or one "
                "file as the body."
            )
        return body

    async def open(self, schema: type[Fields]) -> tuple[StoredModel, Fields, Source]:
        """The model that the request names, its fields, and its samples still to be read."""
        body = await self.body()
        numbers, given = None, body.fields
        if body.is_json:
            numbers, inner = await self._read_json(body.uploads[0])
            for name in inner.keys() & given.keys():
                if str(inner[name]) != str(given[name]):
                    raise OptionError(f"`{name}` differs in the query and the body: give it once.")
            given = given | inner
        fields = parse_fields(schema, given)
        return await self.state.models.get(fields.model), fields, Source(numbers, body.uploads)

    async def _read_json(self, upload: Upload) -> tuple[Array | list[Array], dict[str, Any]]:
        if isinstance(upload.content, bytes):
            return read_json_upload(upload, self.settings)
        # JSON parsers hold the GIL, so a thread would not free the loop.
        memory = JSON_MEMORY * upload.content.stat().st_size
        return await self.decode([upload], partial(read_json_upload, upload, self.settings), memory)

    async def read(
        self,
        stored: StoredModel,
        fields: ReadFields,
        source: Source,
        *,
        labelled: bool = False,
        side: int | None = None,
    ) -> Queries:
        """side: keep pictures this long, rather than as long as the model needs."""
        numbers, uploads = source
        options = read_options(stored, fields, self.budget.total, side, labelled=labelled)
        is_body, searches = uploads[0].name == BODY_NAME, options.prepare.needs_pictures
        if numbers is not None and not searches:
            return json_queries(numbers, options, labelled=labelled)
        if is_body and not (labelled or searches) and is_npy(uploads[0]):
            return npy_queries(await self._content(uploads[0]), options, self.settings)
        read: Callable[[ReadOptions], Queries] = (
            partial(read_queries, uploads, limits=self.settings, labelled=labelled)
            if numbers is None
            else partial(json_queries, numbers, labelled=labelled)
        )
        quick = (
            not searches and len(uploads) <= _INLINE_FILES and all(map(is_quick_to_read, uploads))
        )
        queries = read(options) if quick else await self._read_apart(uploads, read, options)
        return _without_body_name(queries) if is_body else queries

    async def _content(self, upload: Upload) -> bytes:
        if isinstance(upload.content, bytes):
            return upload.content
        self.reserve(upload.content.stat().st_size)
        return await asyncio.to_thread(upload.content.read_bytes)

    async def _read_apart(
        self, uploads: list[Upload], read: Callable[[ReadOptions], Queries], options: ReadOptions
    ) -> Queries:
        """What files unpack to is known only once they are read: start small, then take more."""
        budget = self.budget
        memory = min(_FIRST_DECODING_BYTES, (budget.total - budget.job_limit) // 4 + 1)
        while True:
            try:
                attempt = partial(read, replace(options, memory=memory))
                return await self.decode(uploads, attempt, memory)
            except OverAllowanceError:
                if memory == budget.total:
                    raise
                free = budget.total - budget.used
                memory = min(8 * memory, free if free > memory else budget.total)

    async def decode(
        self, uploads: list[Upload], function: Callable[[], Result], memory: int
    ) -> Result:
        """Run the function, which reads these uploads, in a decoder process."""
        what = uploads[0].name + (f" or one of {len(uploads) - 1} more" if uploads[1:] else "")
        waiting = sum(len(one.content) for one in uploads if isinstance(one.content, bytes))
        with self.budget.reserve(waiting):
            async with self.state.decoders.slots:
                with self.budget.reserve(max(0, memory - waiting)):
                    return await self.state.decoders.run(what, function)

    async def compute(
        self, stored: StoredModel, queries: Queries, work: Callable[[], Result], heavy: bool = False
    ) -> Result:
        """Do the work of answering these queries."""
        model, count = stored.model, len(queries.indices)
        samples = sum(map(_size, queries.parts))
        seconds = model.work(count) + count * _SECONDS_AN_ANSWER + samples * _SECONDS_A_BYTE
        if not heavy and seconds < _INLINE_SECONDS:
            return work()
        # The samples and a working copy, then each answer's probabilities and text.
        answers = count * (_BYTES_AN_ANSWER + 32 * len(model.classes))
        self.reserve(2 * samples + answers)
        return await asyncio.to_thread(work)


def _without_body_name(queries: Queries) -> Queries:
    """That name is for messages: a body has no file name, though the files in a zip have."""

    def own(source: str | None) -> str | None:
        return None if source is None or source.startswith(BODY_NAME) else source

    faceless = [one._replace(source=own(one.source)) for one in queries.faceless]
    return replace(queries, sources=list(map(own, queries.sources)), faceless=faceless)


def _size(samples: Samples) -> int:
    values = samples.values
    return sum(one.nbytes for one in values) if isinstance(values, list) else values.nbytes
