"""Request bodies, streamed: a multipart form, JSON, or one file as it is."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from starlette.requests import ClientDisconnect, Request

from tensormachines.app.http.multipart import BODY_NAME, Files, Form, Whole
from tensormachines.app.http.state import AppState
from tensormachines.app.readers import Upload, typed_form
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.core.errors import DataError, TooLargeError

_MEMORY_BYTES = 4 * 2**20  # The most that is held at once. A smaller body need not touch the disk.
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
    scope = request.scope
    headers = dict(scope["headers"])
    stream = _Stream(request, int(headers.get(b"content-length", 0)), durable)
    data, pairs = await stream.read(), list(_query_pairs(scope["query_string"]))
    content_type = headers.get(b"content-type", b"")
    is_form = content_type.lower().startswith(b"multipart/")
    # `curl -d` calls JSON a URL-encoded form, and some clients give no type at all.
    looks_like_json = b"json" in content_type or data[:64].lstrip().startswith(b"{")
    on_disk = durable or stream.size > _MEMORY_BYTES
    if is_form or on_disk:
        files = Files(folder() if on_disk else None, stream.state.settings.max_files)
        try:
            sink = Form(content_type, files, pairs) if is_form else Whole(files)
            await _spool(stream, data, sink, files, on_disk, durable)
        except FormParserError as error:
            raise DataError(f"The multipart form is damaged ({error}): send it again.") from None
        uploads = files.uploads
    else:
        uploads = [Upload(BODY_NAME, data)] if data else []
    return Body(
        uploads, _gather(pairs), looks_like_json and bool(data) and not is_form, stream.size
    )


class _Stream:
    __slots__ = ("_receive", "more", "size", "state")

    def __init__(self, request: Request, declared: int, durable: bool) -> None:
        self.state: AppState = request.scope["app"].state
        self.size, self.more = 0, True
        self._receive = request.receive
        self._check_size(declared)
        if durable or declared > _MEMORY_BYTES:
            self.check_space(declared)

    async def read(self) -> bytes:
        """The next bytes: a little over _MEMORY_BYTES, or all that are left."""
        chunks, enough = [], self.size + _MEMORY_BYTES
        while self.more and self.size <= enough:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect("The client left before the body was whole.")
            chunks.append(message.get("body", b""))
            self.size += len(chunks[-1])
            self.more = message.get("more_body", False)
            self._check_size(self.size)
        return b"".join(chunks)

    def check_space(self, incoming: int) -> None:
        self.state.store.check_space(self.state.settings.min_free_space, incoming)

    def _check_size(self, size: int) -> None:
        if size > (most := self.state.settings.max_body_bytes):
            raise TooLargeError(
                f"The request body is larger than {most:,} bytes: send less at once, or raise the "
                "setting `max_body_bytes`."
            )


async def _spool(
    stream: _Stream, data: bytes, sink: Form | Whole, files: Files, on_disk: bool, durable: bool
) -> None:
    def feed(data: bytes) -> None:
        if on_disk:
            stream.check_space(len(data))
        sink.feed(data, stream.more)
        if durable and not stream.more:
            files.sync()

    if not on_disk and len(data) <= _INLINE_BYTES:
        feed(data)
        return
    with reporting_full_disk(), closing(files):
        await asyncio.to_thread(feed, data)
        while stream.more:
            await asyncio.to_thread(feed, await stream.read())


@lru_cache(maxsize=64)
def _query_pairs(query: bytes) -> tuple[tuple[str, str], ...]:
    """Cached, since a client sends the same query again and again."""
    return tuple(parse_qsl(query.decode(errors="replace")))


def _gather(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return typed_form(lists)
