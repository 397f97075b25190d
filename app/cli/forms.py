"""Files as the parts of a form, read only as it is sent."""

import io
import os
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import IO, Any, NamedTuple

from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.uploads import Content, Files, unreadable

# The service writes each part to a file of its own, which takes longer than decoding a small
# picture. Only pictures are packed, since arrays, tables and archives read differently in a zip.
_PICTURES = (".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".bmp", ".gif", ".tif", ".tiff", ".webp")
_MOST_PACKED_BYTES = 64 * 2**10
_LEAST_IN_A_ZIP, _MOST_IN_A_ZIP = 32, 500
_ZIP_NAME = "The upload"
# Of a zip without compression: two headers for each member, each with its name, and the end record.
_MEMBER_BYTES, _END_BYTES = 30 + 46, 22


class _File(NamedTuple):
    name: str
    content: Content
    size: int

    def open(self) -> IO[bytes]:
        if isinstance(self.content, str):
            return open(self.content, "rb")  # noqa: PTH123
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        self.content.seek(0)
        return self.content

    def read(self, stream: IO[bytes], count: int) -> bytes:
        if len(chunk := stream.read(count)) < count:
            raise Failure(Exit.USAGE, f"{self.name} shrank while it was being sent.")
        return chunk

    def is_worth_packing(self) -> bool:
        # A form escapes the characters that a zip would keep, and one class must not get two names.
        is_plain = self.name.isprintable() and "%" not in self.name
        is_small = self.size <= _MOST_PACKED_BYTES
        return is_small and is_plain and "/" in self.name and self.name.lower().endswith(_PICTURES)


class _Zip(NamedTuple):
    members: list[_File]
    size: int
    name: str = _ZIP_NAME

    def open(self) -> IO[bytes]:
        from zipfile import ZipFile, ZipInfo

        with ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in self.members:
                with file.open() as stream:
                    archive.writestr(ZipInfo(file.name), file.read(stream, file.size))
        assert packed.tell() == self.size
        packed.seek(0)
        return packed

    def read(self, stream: IO[bytes], count: int) -> bytes:
        return stream.read(count)


def form_parts(files: Files, progress: Callable[[float], None]) -> list[tuple[str, Any]]:
    """progress: is told the share that has been sent."""
    sent = 0

    def advance(count: int) -> None:
        nonlocal sent
        progress((sent := sent + count) / total)

    try:
        sources = list(_packed([_File(name, one, _size(one)) for name, one in files]))
    except OSError as error:
        raise unreadable(error) from None
    total = sum(source.size for source in sources)
    return [("files", (source.name, _Part(source, advance))) for source in sources]


def _size(content: Content) -> int:
    if isinstance(content, str):
        return os.stat(content).st_size  # noqa: PTH116
    return len(content) if isinstance(content, bytes) else content.seek(0, os.SEEK_END)


def _packed(files: list[_File]) -> Iterator[_File | _Zip]:
    """In the same order, with each long run of small pictures as zips."""
    for is_worth_it, group in groupby(files, _File.is_worth_packing):
        run = list(group)
        if not is_worth_it or len(run) < _LEAST_IN_A_ZIP:
            yield from run
            continue
        for start in range(0, len(run), _MOST_IN_A_ZIP):
            members = run[start : start + _MOST_IN_A_ZIP]
            sizes = (_MEMBER_BYTES + 2 * len(one.name.encode()) + one.size for one in members)
            yield _Zip(members, sum(sizes) + _END_BYTES)


class _Part(io.RawIOBase):
    """A file is open only while it is read: a form may hold more than a process may open."""

    def __init__(self, source: _File | _Zip, on_read: Callable[[int], None]) -> None:
        self._source, self._on_read, self._position = source, on_read, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """httpx seeks only to learn the size, and back to the start."""
        self._position = offset + (0, self._position, self._source.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        """No more than the size that has been announced, should the file have grown."""
        left = self._source.size - self._position
        wanted = left if size < 0 else min(size, left)
        if not wanted:
            return b""
        try:
            if not self._position:
                self._stream = self._source.open()
            chunk = self._source.read(self._stream, wanted)
        except OSError as error:
            raise unreadable(error) from None
        if wanted == left:
            self._stream.close()
        self._position += wanted
        self._on_read(wanted)
        return chunk
