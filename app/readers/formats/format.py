"""What a file format is to the readers. Each one is listed in registry.py."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

from tensormachines.app.readers.guards import Allowance

if TYPE_CHECKING:
    from tensormachines.app.readers.contents import Contents
    from tensormachines.app.readers.formats.archives import Unpacking

CHUNK_BYTES = 1 << 20


@dataclass(slots=True)
class File:
    """An open file, valid until the walk moves on.

    size: None inside a compressed stream. kind: the name of its format, empty until it is known.
    archive: the upload that it was packed in. done: share of the walk.
    """

    path: str
    stream: IO[bytes]
    size: int | None
    kind: str = ""
    archive: str | None = None
    done: float = 0.0

    def read(self, allowance: Allowance) -> bytes:
        if self.size is not None:
            allowance.check_room(self.path, self.size)
            return self.stream.read(self.size)
        content = io.BytesIO()
        while chunk := self.stream.read(CHUNK_BYTES):
            allowance.check_room(self.path, content.tell() + len(chunk))
            content.write(chunk)
        return content.getvalue()

    def random_access(self, allowance: Allowance) -> IO[bytes]:
        """Seeking back in compressed data starts over, so such a file is taken into memory."""
        if self.archive is None and self.size is not None:
            return self.stream
        return io.BytesIO(self.read(allowance))


Reader = Callable[[File, "Contents"], None]


@dataclass(frozen=True)
class Format:
    """A format either has `read`, which adds a file to the contents, or `unpack`, which opens it.

    signature: a pattern for the first bytes of its files.
    suffixes: separated by spaces. A file with one of them and no known signature is damaged.
    within: formats whose files are of this one if they have its suffix, as a zip named .npz is.
    """

    name: str
    signature: bytes = b""
    suffixes: str = ""
    read: Reader | None = None
    unpack: Callable[[File, "Unpacking"], Iterator[File]] | None = None
    within: tuple[str, ...] = ()
