"""What a client sends, for every route: unpacked, within the limits, and given up if it stalls."""

import asyncio
import zlib
from collections.abc import Awaitable
from time import monotonic
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope

from tensormachines.app.settings import Settings

Result = TypeVar("Result")

_PAUSE_SECONDS = 1.0
_LEAST_BYTES = 4096  # In each `upload_timeout`, or a trickle would hold its place for ever.
_PIECE_BYTES = 2**20
_UNSTREAMED_BYTES = 16 * 2**20  # For routes that take a few fields as JSON, held whole.
_GZIP_OR_DEFLATE = zlib.MAX_WBITS | 32


class Incoming:
    """Also an ASGI `receive`. It raises HTTPException, which alone FastAPI passes on unchanged.

    size: the bytes of the body so far, once unpacked. more: whether others follow.
    """

    def __init__(self, scope: Scope, receive: Receive, settings: Settings) -> None:
        self.headers = dict(scope["headers"])
        self.size, self.more = 0, True
        self._receive, self._settings = receive, settings
        self._state = scope.get("state", {})
        self._is_streamed = False
        self._recent_bytes, self._waited = 0, 0.0
        self._coding = self.headers.get(b"content-encoding", b"").lower().removeprefix(b"identity")
        self._unpacker = zlib.decompressobj(_GZIP_OR_DEFLATE) if self._coding else None
        self._packed, self._is_open = b"", True

    def stream(self) -> int:
        """Allow a body up to `max_body_bytes`. Returns its declared size, or 0."""
        self._is_streamed = True
        declared = int(self.headers.get(b"content-length", 0))
        self._check_size(declared)
        return declared

    async def __call__(self) -> Message:
        if not self.more:
            return await self._receive()
        try:
            return {"type": "http.request", "body": await self.read(), "more_body": self.more}
        except ClientDisconnect:
            return {"type": "http.disconnect"}

    async def read(self) -> bytes:
        """The next piece; empty if the client has paused."""
        if self._unpacker is None:
            piece = await self._next_message()
            self.more = self._is_open
        else:
            if self._coding not in (b"gzip", b"x-gzip", b"deflate"):
                detail = "The body's Content-Encoding is not known: send it plain, or as gzip."
                raise HTTPException(415, detail, {"Accept-Encoding": "gzip, deflate"})
            if self._is_open and not self._packed:
                self._packed = await self._next_message()
            piece = await asyncio.to_thread(self._unpack)
        self.size += len(piece)
        self._check_size(self.size)
        return piece

    async def _next_message(self) -> bytes:
        began = monotonic()
        try:
            if "has_arrived" in self._state:  # Then no timer is needed.
                message = await self._receive()
            else:
                async with asyncio.timeout(_PAUSE_SECONDS):
                    message = await self._receive()
        except TimeoutError:
            message = {"type": "http.request", "more_body": True}
        if message["type"] == "http.disconnect":
            raise ClientDisconnect("The client left before the body was whole.")
        piece: bytes = message.get("body", b"")
        self._is_open = message.get("more_body", False)
        if self._is_open:
            self._check_pace(len(piece), monotonic() - began)
        return piece

    def _check_pace(self, size: int, seconds: float) -> None:
        self._recent_bytes += size
        self._waited += seconds
        if self._recent_bytes >= _LEAST_BYTES:
            self._recent_bytes, self._waited = 0, 0.0
        elif self._waited > (most := self._settings.upload_timeout):
            detail = f"The upload stalled for {most:g} s (`upload_timeout`): send it again."
            raise HTTPException(408, detail, {"Connection": "close"})

    def _unpack(self) -> bytes:
        assert self._unpacker
        if self._unpacker.eof and self._packed:  # A gzip file may have several members.
            self._unpacker = zlib.decompressobj(_GZIP_OR_DEFLATE)
        unpacker = self._unpacker
        try:
            piece = b"" if unpacker.eof else unpacker.decompress(self._packed, _PIECE_BYTES)
        except zlib.error as error:
            detail = f"The body is not gzip or deflate ({error}): check its Content-Encoding."
            raise HTTPException(422, detail) from None
        if self._packed or piece:
            self._packed = unpacker.unused_data if unpacker.eof else unpacker.unconsumed_tail
        self.more = self._is_open or bool(self._packed) or not unpacker.eof
        if self.more and not (self._is_open or self._packed or piece):
            raise HTTPException(422, "The compressed body is cut short: send it again.")
        return piece

    def _check_size(self, size: int) -> None:
        limits = {"max_body_bytes": int(self._settings.max_body_bytes)}
        if self._unpacker:
            limits["max_unpacked_bytes"] = self._settings.max_unpacked_bytes
        for setting, most in limits.items():
            if size > most:
                raise HTTPException(
                    413,
                    f"The request body is larger than {most:,} bytes: send less at once, or raise "
                    f"the setting `{setting}`.",
                )
        if size > _UNSTREAMED_BYTES and not self._is_streamed:
            raise HTTPException(413, f"This route takes at most {_UNSTREAMED_BYTES:,} bytes.")


async def while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Cancel the work if the client leaves. Whatever is left of the body is thrown away."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working, watching = asyncio.ensure_future(work), asyncio.create_task(leaving())
    try:
        done, _ = await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.gather(working, watching, return_exceptions=True)
    if working not in done:
        raise ClientDisconnect("The client left before the answer was ready.")
    return working.result()
