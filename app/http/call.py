"""One request for answers: where each step of it runs, and the memory and disk that it holds.

Small work stays on the event loop, since a hop to a thread would cost more than the work.
Larger work goes to a thread, and heavy or risky files to a decoder process.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar

from starlette.requests import Request

from tensormachines.app.http.body import Body, receive
from tensormachines.app.http.incoming import while_connected
from tensormachines.app.http.state import AppState
from tensormachines.app.readers import (
    JSON_MEMORY,
    Queries,
    Upload,
)
from tensormachines.app.readers.guards import OverAllowanceError
from tensormachines.app.schemas.answering import QueryFields
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.serving.predictor import Predictor
from tensormachines.app.serving.reading import BODY_NAME, Reading, Source, read_json_upload
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Array

Result = TypeVar("Result")

_USUAL_FIELDS = frozenset({"model", "top_k", "false_alarm_rate", "crop"})
_FIRST_DECODING_BYTES = 256 * 2**20
_INLINE_SECONDS = 0.003
_INLINE_JSON_BYTES = 4 * 2**20
_SECONDS_AN_ANSWER = 1e-6
_SECONDS_A_BYTE = 5e-10
_BYTES_AN_ANSWER = 1024


class Call:
    __slots__ = ("_held", "_request", "budget", "limits", "state")

    def __init__(self, request: Request) -> None:
        self.state: AppState = request.scope["app"].state
        self.limits = self.state.settings.limits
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

    async def source(self) -> tuple[Source, dict[str, Any]]:
        """The samples, still to be read, and the fields as they were given."""
        body = await self.body()
        source, given = Source(None, body.uploads), body.fields
        if body.is_json:
            source, inner = await self.parse(body, partial(read_json_upload, limits=self.limits))
            given = merged(given, inner) if inner else given
        return source, given

    async def open(self, schema: type[QueryFields]) -> tuple[Predictor, Source]:
        """The model that the request names, with its fields, and the samples still to be read."""
        source, given = await self.source()
        is_plain = given.keys() <= _USUAL_FIELDS and {*map(type, given.values())} == {str}
        fields = _same_fields(schema, *given.items()) if is_plain else parse_fields(schema, given)
        return await self.state.models.predictor(fields), source

    async def parse(self, body: Body, parser: Callable[[Upload], Result]) -> Result:
        """For a body of JSON. Its parser holds the GIL, so a thread would not free the loop."""
        upload = body.uploads[0]
        if body.size <= _INLINE_JSON_BYTES and isinstance(upload.content, bytes):
            return parser(upload)
        return await self.decode([upload], partial(parser, upload), JSON_MEMORY * body.size)

    async def read(
        self, predictor: Predictor, source: Source, read: Callable[[Reading], Result]
    ) -> Result:
        """read: a method of Reading."""
        reading = predictor.reading(source, self.limits, self.budget.total)
        if not reading.is_quick():
            return await self.read_apart(reading, read)
        if source.numbers is None and isinstance(path := source.uploads[0].content, Path):
            self.reserve(path.stat().st_size)
            return await asyncio.to_thread(read, reading)
        return read(reading)

    async def read_apart(self, reading: Reading, read: Callable[[Reading], Result]) -> Result:
        """What files unpack to is known only once they are read: start small, then take more."""
        budget, (numbers, uploads) = self.budget, reading.source
        memory = min(_FIRST_DECODING_BYTES, (budget.total - budget.job_limit) // 4 + 1)
        while True:
            try:
                attempt = partial(reading.within, memory, read)
                return await self.decode(uploads, attempt, memory, _size(numbers))
            except OverAllowanceError:
                if memory == budget.total:
                    raise
                free = budget.total - budget.used
                memory = min(8 * memory, free if free > memory else budget.total)

    async def decode(
        self, uploads: list[Upload], function: Callable[[], Result], memory: int, other: int = 0
    ) -> Result:
        """Run the function, which reads these uploads, in a decoder while the client waits.

        other: the bytes of any other input that it holds.
        """
        what = uploads[0].name if uploads else BODY_NAME
        what += f" or one of {len(uploads) - 1} more" if uploads[1:] else ""
        waiting = other + sum(len(one.content) for one in uploads if isinstance(one.content, bytes))

        async def in_turn() -> Result:
            async with self.state.decoders.slots:
                with self.budget.reserve(max(0, memory - waiting)):
                    return await self.state.decoders.run(what, function)

        with self.budget.reserve(waiting):
            return await while_connected(self._request, in_turn())

    async def compute(
        self,
        predictor: Predictor,
        queries: Queries,
        work: Callable[[], Result],
        heavy: bool = False,
    ) -> Result:
        """Do the work of answering these queries."""
        model, count = predictor.model, len(queries.indices)
        samples = sum(_size(part.values) for part in queries.parts)
        seconds = model.work(count) + count * _SECONDS_AN_ANSWER + samples * _SECONDS_A_BYTE
        if not heavy and seconds < _INLINE_SECONDS:
            return work()
        # The samples and a working copy, then each answer's probabilities and text.
        answers = count * (_BYTES_AN_ANSWER + 32 * len(model.classes))
        self.reserve(2 * samples + answers)
        return await asyncio.to_thread(work)


@lru_cache(64)
def _same_fields(schema: type[QueryFields], *given: tuple[str, str]) -> QueryFields:
    return parse_fields(schema, dict(given))


def merged(query: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    """The fields of the query and of a JSON body together."""
    for name in inner.keys() & query.keys():
        if query[name] not in (inner[name], str(inner[name]), json.dumps(inner[name])):
            raise OptionError(f"`{name}` differs in the query and the body: give it once.", name)
    return query | inner


def _size(values: Array | list[Array] | None) -> int:
    if isinstance(values, list):
        return sum(one.nbytes for one in values)
    return 0 if values is None else values.nbytes
