"""Single files under gzip, xz or bzip2, among them tar archives."""

import bz2
import gzip
import io
import lzma
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, cast

from tensormachines.app.readers.formats.archives import Unpacking
from tensormachines.app.readers.formats.format import CHUNK_BYTES, File
from tensormachines.app.readers.guards import Allowance, out_of_memory

_BEST_DEFLATE_RATIO = 1032
_XZ_HEADER_BYTES = 2048


def gunzip(file: File, unpacking: Unpacking) -> Iterator[File]:
    if file.size is not None and file.archive is None and file.size > 4:
        # The trailer holds the size modulo 4 GiB, or noise if the file was cut.
        file.stream.seek(-4, io.SEEK_END)
        stated = int.from_bytes(file.stream.read(4), "little")
        file.stream.seek(0)
        if stated <= file.size * _BEST_DEFLATE_RATIO:
            unpacking.allowance.check_unpacked(file.path, stated)
    return _inner_file(file, gzip.GzipFile(fileobj=file.stream, mode="rb"), unpacking.allowance)


def unxz(file: File, unpacking: Unpacking) -> Iterator[File]:
    allowance = unpacking.allowance
    # The header states the size of the decoder's dictionary, which LZMAFile would not bound.
    probe = lzma.LZMADecompressor(memlimit=max(1, allowance.memory - allowance.kept))
    try:
        probe.decompress(file.stream.read(_XZ_HEADER_BYTES), 1)
    except lzma.LZMAError as error:
        if "limit" in str(error):
            raise out_of_memory(file.path, allowance.memory) from None
        raise
    del probe
    file.stream.seek(0)
    return _inner_file(file, lzma.LZMAFile(file.stream), allowance)


def bunzip(file: File, unpacking: Unpacking) -> Iterator[File]:
    return _inner_file(file, bz2.BZ2File(file.stream), unpacking.allowance)


def _inner_file(file: File, stream: io.BufferedIOBase, allowance: Allowance) -> Iterator[File]:
    with stream:
        bounded = _BoundedStream(file.path, stream, allowance, allowance.unpacked)
        yield File(file.path, cast("IO[bytes]", bounded), None, archive=file.archive)
        bounded.read(CHUNK_BYTES)  # reaches the checksum, which follows a tar's padding
        allowance.unpacked = max(allowance.unpacked, bounded.start + stream.tell())


@dataclass
class _BoundedStream:
    """start: the bytes that the upload had unpacked before this stream."""

    path: str
    stream: io.BufferedIOBase
    allowance: Allowance
    start: int

    def read(self, size: int) -> bytes:
        self.allowance.check_room(self.path, size)
        content = self.stream.read(size)
        self.allowance.check_unpacked(self.path, self.start + self.tell() - self.allowance.unpacked)
        return content

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        return self.stream.seek(position, whence)

    def tell(self) -> int:
        return self.stream.tell()

    def seekable(self) -> bool:
        return True
