"""Request bodies, streamed: a multipart form, JSON, or one file as it is."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect, Request

from tensormachines.app.readers import Upload, typed_form
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store
from tensormachines.app.store.disk import reporting_full_disk, sync_folder
from tensormachines.core.errors import DataError, OptionError, TooLargeError

BODY_NAME = "the request body"

_MEMORY_BYTES = 4 * 2**20  # Bodies up to this size need not touch the disk.
_INLINE_BYTES = 64 * 2**10  # A form up to this size is parsed without leaving the event loop.
_BATCH_BYTES = 2**20  # What is gathered for each hop to a thread.
_FIELD_BYTES = 32 * 2**20  # All the text fields together: room for a label a file.
_FILES_SYNCED_SINGLY = 32
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_FILE_FIELDS = ("files", "labels", "groups")


@dataclass(slots=True)
class Body:
    """fields: from the query and the form. is_json: the only upload is the body, as JSON text."""

    uploads: list[Upload]
    fields: dict[str, Any]
    is_json: bool
    size: int


async def receive(request: Request, folder: Callable[[], Path], *, durable: bool = False) -> Body:
    """Read a body within the limits. `folder` is called if files have to be written.

    durable: every upload is a file that has reached the disk, as a job needs.
    """
    state = request.scope["app"].state
    settings: Settings = state.settings
    headers = dict(request.scope["headers"])
    declared = int(headers.get(b"content-length", 0))
    _check_size(declared, settings)
    files = _Files(folder, state.store, settings, declared, durable)
    pairs = parse_qsl(request.scope["query_string"].decode(errors="replace"))
    content_type = headers.get(b"content-type", b"").lower()
    is_form = content_type.startswith(b"multipart/")
    try:
        sink = _Form(headers[b"content-type"], files, pairs) if is_form else _Whole(files)
        size, start = await _pump(request, sink, files, settings)
    except FormParserError as error:
        raise DataError(f"The multipart form is damaged ({error}): send it again.") from None
    finally:
        files.close()
    # `curl -d` calls JSON a URL-encoded form, and some clients give no type at all.
    is_json = not is_form and size > 0 and (b"json" in content_type or start.startswith(b"{"))
    return Body(files.uploads, _gather(pairs), is_json, size)


async def _pump(
    request: Request, sink: "_Form | _Whole", files: "_Files", settings: Settings
) -> tuple[int, bytes]:
    """Feed the body to the sink. Returns its size and its first bytes."""
    chunks: list[bytes] = []
    size = fed = 0
    start = b""
    more = True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect("The client left before the body was whole.")
        chunk, more = message.get("body", b""), message.get("more_body", False)
        chunks.append(chunk)
        start = start or chunk[:64].lstrip()
        size += len(chunk)
        _check_size(size, settings)
        files.on_disk |= size > _MEMORY_BYTES
        if more and (not files.on_disk or size - fed < _BATCH_BYTES):
            continue
        if files.on_disk or (size > _INLINE_BYTES and isinstance(sink, _Form)):
            await asyncio.to_thread(_feed_checking_disk, sink, files, b"".join(chunks), more)
        else:
            sink.feed(b"".join(chunks), more)
        chunks.clear()
        fed = size
    return size, start


def _feed_checking_disk(sink: "_Form | _Whole", files: "_Files", data: bytes, more: bool) -> None:
    with reporting_full_disk():
        files.check_space(len(data))
        sink.feed(data, more)


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        raise TooLargeError(
            f"The request body is larger than {settings.max_body_bytes:,} bytes: send less at "
            "once, or raise the setting `max_body_bytes`."
        )


def _gather(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return typed_form(lists)


class _Files:
    """Where uploads go. Files are numbered: a name that a client chose never becomes a path."""

    def __init__(
        self,
        folder: Callable[[], Path],
        store: Store,
        settings: Settings,
        declared: int,
        durable: bool,
    ) -> None:
        self.uploads: list[Upload] = []
        self.on_disk = durable or declared > _MEMORY_BYTES
        self._make_folder, self._store, self._settings = folder, store, settings
        self._folder: Path | None = None
        self._durable = durable
        self._file: BinaryIO | None = None
        self._pieces: list[bytes] = []
        self.check_space(declared)

    def check_space(self, incoming: int) -> None:
        if self.on_disk:
            self._store.check_space(self._settings.min_free_space, incoming)

    def write(self, data: bytes) -> None:
        if not self.on_disk:
            self._pieces.append(data)
            return
        self._file = self._file or os.fdopen(os.open(self._path(), _NEW_FILE, 0o600), "wb")
        self._file.write(data)

    def end_file(self, name: str, field: Any = "files") -> None:
        if len(self.uploads) >= self._settings.max_files:
            raise TooLargeError(
                f"The form has more than {self._settings.max_files:,} files: send fewer, or raise "
                "the setting `max_files`."
            )
        if self.on_disk:
            self.write(b"")
            self.close()
        content = self._path() if self.on_disk else b"".join(self._pieces)
        self.uploads.append(Upload(name, content, field))
        self._pieces.clear()

    def close(self) -> None:
        if file := self._file:
            self._file = None
            file.close()

    def finish(self) -> None:
        if not self._durable or self._folder is None:
            return
        if len(self.uploads) > _FILES_SYNCED_SINGLY:
            os.sync()  # One flush, where a flush a file would take minutes.
            return
        for path in (*self._folder.iterdir(), self._folder):
            sync_folder(path)

    def _path(self) -> Path:
        self._folder = self._folder or self._make_folder()
        return self._folder / str(len(self.uploads))


class _Whole:
    """A body that is one file."""

    def __init__(self, files: _Files) -> None:
        self._files = files
        self._empty = True

    def feed(self, data: bytes, more: bool) -> None:
        if data:
            self._empty = False
            self._files.write(data)
        if not more and not self._empty:
            self._files.end_file(BODY_NAME)
            self._files.finish()


class _Form:
    """A multipart body. Starlette's own parser keeps every file in memory or open."""

    def __init__(self, content_type: bytes, files: _Files, pairs: list[tuple[str, str]]) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise DataError("The form's Content-Type has no boundary: let the client set it.")
        self._files, self._pairs = files, pairs
        self._header, self._value, self._text = bytearray(), bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._field = self._file_name = ""
        self._text_bytes = 0
        self._ended = False
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_data,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def feed(self, data: bytes, more: bool) -> None:
        self._parser.write(data)
        if not more:
            if not self._ended:
                raise DataError("The multipart form is cut short: send it again.")
            self._files.finish()

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = parse_options_header(bytes(self._value))[1]
        self._header.clear()
        self._value.clear()

    def _begin_part(self) -> None:
        self._field = self._disposition.get(b"name", b"").decode(errors="replace")
        self._file_name = self._disposition.get(b"filename", b"").decode(errors="replace")
        self._disposition = {}
        if self._file_name and self._field not in _FILE_FIELDS:
            raise OptionError(
                f"{self._file_name} was sent in the field `{self._field}`: send it as `files`."
            )

    def _add_data(self, data: bytes, start: int, end: int) -> None:
        if self._file_name:
            self._files.write(data[start:end])
        else:
            self._count_text(end - start)
            self._text += data[start:end]

    def _end_part(self) -> None:
        if self._file_name:
            self._files.end_file(self._file_name, self._field)
            return
        if self._field == "files" and self._text:
            raise OptionError("`files` holds text, not a named file: in curl, use -F files=@PATH.")
        self._count_text(len(self._field) + 64)
        try:
            self._pairs.append((self._field, self._text.decode()))
        except UnicodeDecodeError:
            raise OptionError(f"`{self._field}` is not UTF-8 text: send it as UTF-8.") from None
        self._text.clear()

    def _count_text(self, size: int) -> None:
        self._text_bytes += size
        if self._text_bytes > _FIELD_BYTES:
            raise TooLargeError(
                f"The form's text fields pass {_FIELD_BYTES:,} bytes: send the data as `files`."
            )

    def _end(self) -> None:
        self._ended = True
