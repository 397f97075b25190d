"""Request bodies, streamed: a multipart form, JSON, or one file as it is."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request

from tensormachines.app.http.incoming import Incoming
from tensormachines.app.http.multipart import Files, Form, Whole
from tensormachines.app.http.state import AppState
from tensormachines.app.readers import Upload, typed_form
from tensormachines.app.serving.reading import BODY_NAME
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.core.errors import DataError

_MEMORY_BYTES = 4 * 2**20  # The most that is held at once. A smaller body need not touch the disk.
_ARRIVING_BYTES = 32 * 2**20  # The most that all the bodies on their way in hold together.
_HEAD_BYTES = 64  # Enough to tell JSON by.
_INLINE_BYTES = 64 * 2**10  # A form up to this size is parsed without leaving the event loop.


@dataclass(slots=True)
class Body:
    """fields: from the query and the form. is_json: the only upload is the body, as JSON text."""

    uploads: list[Upload]
    fields: dict[str, Any]
    is_json: bool
    size: int


async def receive(request: Request, folder: Callable[[], Path], *, durable: bool = False) -> Body:
    """Read a body within the limits. `folder` is called once if files have to be written.

    durable: every upload is a file that has reached the disk, as a job needs.
    """
    state: AppState = request.app.state
    incoming = request.receive
    assert isinstance(incoming, Incoming)
    declared = incoming.stream()
    if durable or declared > _MEMORY_BYTES:
        state.store.check_space(state.settings.min_free_space, declared)
    query = request.scope["query_string"]
    content_type = incoming.headers.get(b"content-type", b"")
    is_form = content_type.lower().startswith(b"multipart/")
    data = await _gathered(incoming, state, at_least=_HEAD_BYTES)
    if declared and not data and b"upgrade" in incoming.headers:
        raise DataError(
            "The body was lost to the client's offer of an upgrade: ask for HTTP/1.1, or start the "
            "service with `tensormachines serve`."
        )
    # `curl -d` calls JSON a URL-encoded form, and some clients give no type at all.
    is_json = b"json" in content_type or data[:_HEAD_BYTES].lstrip().startswith(b"{")
    is_json = is_json and bool(data) and not is_form
    on_disk = durable or incoming.more or len(data) > _MEMORY_BYTES
    if not (is_form or on_disk):
        uploads = [Upload(BODY_NAME, data)] if data else []
        return Body(uploads, {**_query_fields(query)}, is_json, incoming.size)

    pairs = _pairs(query)
    files = Files(folder() if on_disk else None, state.settings.max_files)
    sink = Form(content_type, files, pairs) if is_form else Whole(files)

    def feed(data: bytes) -> None:
        if on_disk:
            state.store.check_space(state.settings.min_free_space, len(data))
        sink.feed(data, incoming.more)
        if durable and not incoming.more:
            files.sync()

    if not on_disk and len(data) <= _INLINE_BYTES:
        feed(data)
    else:
        with reporting_full_disk(), closing(files):
            await asyncio.to_thread(feed, data)
            del data
            while incoming.more:
                await asyncio.to_thread(feed, await _gathered(incoming, state))
    return Body(files.uploads, _gather(pairs), is_json, incoming.size)


async def _gathered(incoming: Incoming, state: AppState, at_least: int = 0) -> bytes:
    """The next bytes, up to a little over _MEMORY_BYTES.

    Fewer if the client pauses or memory is short, so that slow uploads wait on the disk.
    """
    pieces, size, held, budget = [], 0, 0, state.runner.budget
    try:
        while True:
            pieces.append(piece := await incoming.read())
            size += len(piece)
            if not incoming.more or size > _MEMORY_BYTES:
                break
            has_room = state.arriving_bytes + len(piece) <= _ARRIVING_BYTES
            if piece and has_room and budget.take(len(piece), budget.total):
                held += len(piece)
                state.arriving_bytes += len(piece)
            elif size >= at_least:
                break
    finally:
        if held:
            budget.give_back(held)
            state.arriving_bytes -= held
    return b"".join(pieces)


def _pairs(query: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query.decode(errors="replace"))


@lru_cache(64)  # A client sends the same query again and again.
def _query_fields(query: bytes) -> dict[str, Any]:
    return _gather(_pairs(query))


def _gather(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return typed_form(lists)
