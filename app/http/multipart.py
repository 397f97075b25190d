"""Where the bytes of a body go as they arrive: into files and, for a form, fields."""

import os
import re
from pathlib import Path
from typing import Any, BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from tensormachines.app.readers import Upload
from tensormachines.app.serving.reading import BODY_NAME
from tensormachines.app.store.disk import sync_files
from tensormachines.core.errors import DataError, OptionError, TooLargeError

_FIELD_BYTES = 64 * 2**20  # All the text fields together: room for a label and a group a file.
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_FILE_FIELDS = ("files", "labels", "groups")
# A part with no file name is a file all the same, unless it is a path that lacks curl's @.
_PATH_LIKE = re.compile(rb"(?:[^\0-\x1f\[{][^\0-\x1f]{0,1023})?")


class Files:
    """Uploads, in a folder or else in memory. A name that a client chose never becomes a path."""

    def __init__(self, folder: Path | None, most: int) -> None:
        self.uploads: list[Upload] = []
        self._folder, self._most = folder, most
        self._file: BinaryIO | None = None
        self._pieces: list[bytes] = []

    def write(self, data: bytes) -> None:
        if not self._folder:
            self._pieces.append(data)
            return
        if not self._file:
            self._path = self._folder / str(len(self.uploads))
            self._file = os.fdopen(os.open(self._path, _NEW_FILE, 0o600), "wb")
        self._file.write(data)

    def end_file(self, name: str, field: Any = "files") -> None:
        if len(self.uploads) >= self._most:
            raise TooLargeError(
                f"The form has more than {self._most:,} files: send fewer, or raise the setting "
                "`max_files`."
            )
        if self._folder:
            self.write(b"")  # An empty file has not been opened yet.
            self.close()
        content = self._path if self._folder else b"".join(self._pieces)
        self.uploads.append(Upload(name, content, field))
        self._pieces.clear()

    def close(self) -> None:
        if file := self._file:
            self._file = None
            file.close()

    def sync(self) -> None:
        if self._folder:
            sync_files(self._folder)


class Whole:
    """A body that is one file."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._empty = True

    def feed(self, data: bytes, more: bool) -> None:
        if data:
            self._empty = False
            self._files.write(data)
        if not more and not self._empty:
            self._files.end_file(BODY_NAME)


class Form:
    """A multipart body. Starlette's own parser keeps every file in memory or open."""

    def __init__(self, content_type: bytes, files: Files, pairs: list[tuple[str, str]]) -> None:
        boundary = parse_options_header(content_type)[1].get(b"boundary")
        if not boundary:
            raise DataError("The form's Content-Type has no boundary: let the client set it.")
        self._files, self._pairs = files, pairs
        self._header, self._value, self._text = bytearray(), bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._field = self._file_name = ""
        self._text_bytes = 0
        self._ended = False
        self._is_unnamed = False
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
        try:
            self._parser.write(data)
        except FormParserError as error:
            raise DataError(f"The multipart form is damaged ({error}): send it again.") from None
        if not (more or self._ended):
            raise DataError("The multipart form is cut short: send it again.")

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = parse_options_header(bytes(self._value))[1]
        self._header.clear()
        self._value.clear()

    def _begin_part(self) -> None:
        self._field = self._disposition.get(b"name", b"").decode(errors="replace")
        # Browsers, curl and httpx all write a quotation mark so, as the HTML standard says.
        file_name = self._disposition.get(b"filename", b"").replace(b"%22", b'"')
        self._file_name = file_name.decode(errors="replace")
        self._disposition = {}
        self._is_unnamed = self._field == "files" and not self._file_name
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
            if self._is_unnamed and not _PATH_LIKE.fullmatch(self._text):
                self._file_name = f"files[{len(self._files.uploads)}]"
                self._files.write(bytes(self._text))
                self._text_bytes -= len(self._text)
                self._text.clear()

    def _end_part(self) -> None:
        if self._file_name:
            self._files.end_file(self._file_name, self._field)
            return
        if self._field == "files" and self._text:
            raise OptionError(
                "`files` holds a line of text, not a file: in curl, use -F files=@PATH."
            )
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
