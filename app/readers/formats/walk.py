"""Walking through uploads and the archives among them."""

import io
from collections.abc import Generator, Iterator, Sequence

from tensormachines.app.readers.formats.archives import Unpacking, archive_stem, clean_path
from tensormachines.app.readers.formats.format import File
from tensormachines.app.readers.formats.registry import FORMATS, HEAD_BYTES, is_system_file, kind_of
from tensormachines.app.readers.guards import blaming, past_limit
from tensormachines.app.readers.results import Upload


def walk(uploads: Sequence[Upload], unpacking: Unpacking) -> Generator[File]:
    """Every file that is no archive, with its kind."""
    unpacking.allowance.count_files("`files`", len(uploads))
    for position, upload in enumerate(uploads):
        content = upload.content
        with io.BytesIO(content) if isinstance(content, bytes) else content.open("rb") as stream:
            size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            whole = File(clean_path(upload.name) or "body", stream, size)
            for file in _expand(whole, unpacking, 0):
                file.done = (position + stream.tell() / max(size, 1)) / len(uploads)
                yield file


def _expand(file: File, unpacking: Unpacking, depth: int) -> Iterator[File]:
    with blaming(file.path):
        file.kind = file.kind or _kind(file)
        unpack, limits = FORMATS[file.kind].unpack, unpacking.allowance.limits
        if unpack is None:
            yield file
        elif depth >= limits.max_nesting:
            raise past_limit(file.path, f"lies {depth + 1} archives deep", limits, "max_nesting")
        else:
            for member in unpack(file, unpacking):
                yield from _expand(member, unpacking, depth + 1)


def _kind(file: File) -> str:
    if is_system_file(file.path):
        return "system"
    head = file.stream.read(HEAD_BYTES)
    file.stream.seek(0)
    return kind_of(archive_stem(file.path) if file.size is None else file.path, head)
