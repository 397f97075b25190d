"""uvicorn's HTTP/1.1 protocol, made to ignore offers of an upgrade and to answer in one write."""

import asyncio
import math
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_SILENT_SECONDS, _WATCH_SECONDS = 60, 5
_MOST_UNREAD_BYTES = 2**20


class _Pieces(list[bytes]):
    """In place of the bytearray in which uvicorn gathers a body, which copies it twice more."""

    size = 0

    def __bytes__(self) -> bytes:
        return b"".join(self)


class _JoiningTransport:
    """Holds a response's head back for its body: each write is a packet, and wakes the client."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.writelines((self._head, data))
            self._head = b""
        elif data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(data)

    def flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class HttpProtocol(HttpToolsProtocol):
    """Java and `curl --http2` offer h2c, at which the parser stops and would lose the body."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._joining = _JoiningTransport(transport)
        self.transport = cast(asyncio.Transport, self._joining)
        # Each request gets a shallow copy of this state, so they share the inner dictionary.
        self.app_state = self.app_state | {"connection": {}}
        self._closing_time = self.loop.time() + _SILENT_SECONDS
        self._close_if_silent()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._closing_time = math.inf
        try:
            while data := self._parse(data):
                self.parser = httptools.HttpRequestParser(self)
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        if self.cycle is None or self.cycle.response_complete:
            # uvicorn would wait for ever for the rest of a head, or of a body that was refused.
            self._closing_time = self.loop.time() + _SILENT_SECONDS

    def _close_if_silent(self) -> None:
        """One timer for a connection costs less than uvicorn's one for each request."""
        if (left := self._closing_time - self.loop.time()) > 0:
            self._timer = self.loop.call_later(min(left, _WATCH_SECONDS), self._close_if_silent)
        else:
            self.timeout_keep_alive_handler()

    def on_body(self, body: bytes) -> None:
        """uvicorn would pause after 64 kB, so that a batch took several turns of the loop."""
        cycle: Any = self.cycle
        if cycle.response_complete:
            return
        if not cycle.body:
            cycle.body = _Pieces()
        cycle.body.append(body)
        cycle.body.size += len(body)
        if cycle.body.size > _MOST_UNREAD_BYTES:
            self.flow.pause_reading()
        cycle.message_event.set()

    def on_message_complete(self) -> None:
        self.scope["state"]["has_arrived"] = True
        super().on_message_complete()

    def on_response_complete(self) -> None:
        self._joining.flush()
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            self.flow.resume_reading()
            self._closing_time = self.loop.time() + self.timeout_keep_alive

    def _should_upgrade(self) -> bool:
        """uvicorn starts no request for which this is true."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _parse(self, data: bytes | memoryview) -> bytes:
        """What must be parsed anew: a request without its offer, and all that followed it."""
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            if self._should_upgrade():  # Else it was CONNECT, which is being refused.
                version = self.parser.get_http_version().encode()
                lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
                lines += [b"%s: %s" % pair for pair in self.headers if pair[0] != b"upgrade"]
                return b"\r\n".join([*lines, b"", data[offer.args[0] :]])
        return b""
