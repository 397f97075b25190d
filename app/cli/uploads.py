"""Files, folders and piped input as the parts of a form."""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from tensormachines.app.cli.exits import Exit, Failure, unwritable

Content = Path | bytes | IO[bytes]
Files = Sequence[tuple[str, Content]]

STANDARD_STREAM = Path("-")
PATH_HELP = "`-` is standard input."

# Has no digits and no folder, so that no label is read from it.
_PIPED_NAME = "stdin"
_PIPED_BYTES_IN_MEMORY = 32 * 2**20


def gather(paths: Sequence[Path], *, as_typed: bool = False) -> Files:
    """Every file under the paths, with the name to send it by.

    Labels are read from those names, so unless `as_typed` they start where the paths part ways,
    and the folders above count for nothing.
    """
    piped = [path for path in paths if _is_piped(path)]
    parents = [Path(os.path.abspath(path)).parent for path in paths if path not in piped]  # noqa: PTH100
    root = os.path.commonpath(parents or [Path()])
    files: list[tuple[str, Content]] = []
    try:
        for path in paths:
            if path in piped:
                name = path.name if path.suffix else _PIPED_NAME
                files.append((name, _drained(path)))
                continue
            for file in _files_under(path):
                name = (file if as_typed else Path(os.path.relpath(file, root))).as_posix()
                files.append((name, file))
    except OSError as error:
        raise _unreadable(error) from None
    if not files:
        raise Failure(Exit.USAGE, f"There are no files in {', '.join(map(str, paths))}.")
    return files


def _unreadable(error: OSError) -> Failure:
    return Failure(Exit.USAGE, f"Cannot read {error.filename}: {error.strerror}.")


def _is_piped(path: Path) -> bool:
    is_descriptor = path.as_posix().startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/"))
    return path == STANDARD_STREAM or is_descriptor or (os.access(path, os.F_OK) and path.is_fifo())


def _drained(path: Path) -> IO[bytes]:
    """A pipe has no size and can be read only once, and a form needs both."""
    copy = tempfile.SpooledTemporaryFile(_PIPED_BYTES_IN_MEMORY)  # noqa: SIM115
    with sys.stdin.buffer if path == STANDARD_STREAM else path.open("rb") as pipe:
        try:
            shutil.copyfileobj(pipe, copy)
        except OSError as error:
            raise unwritable(
                f"a copy of the piped input in {tempfile.gettempdir()}", error
            ) from None
    if not copy.tell():
        raise Failure(Exit.USAGE, f"Nothing was piped to {path}.")
    return copy


def _files_under(path: Path) -> Iterator[Path]:
    if path.is_dir():
        for member in sorted(path.iterdir()):
            yield from _files_under(member)
        return
    if os.fsencode(path).decode(errors="replace") != str(path):
        raise Failure(Exit.USAGE, f"The name {path} is not UTF-8 text: rename it.")
    if path.exists() and not path.is_file():
        raise Failure(Exit.USAGE, f"{path} is neither a file nor a folder.")
    path.open("rb").close()
    yield path


def form_parts(files: Files, progress: Callable[[float], None]) -> list[tuple[str, Any]]:
    """progress: is told the share that has been sent."""
    sent = 0

    def advance(count: int) -> None:
        nonlocal sent
        progress((sent := sent + count) / max(total, 1))

    parts = [(name, _Part(content, advance)) for name, content in files]
    total = sum(part.size for _, part in parts)
    return [("files", part) for part in parts]


class _Part(io.RawIOBase):
    """A file is open only while it is read: a form may hold more than a process may open."""

    def __init__(self, content: Content, on_read: Callable[[int], None]) -> None:
        self._source = io.BytesIO(content) if isinstance(content, bytes) else content
        self._on_read, self._position = on_read, 0
        source = self._source
        self.size = source.stat().st_size if isinstance(source, Path) else source.seek(0, 2)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        """No more than the size that has been announced, should the file have grown."""
        left = self.size - self._position
        wanted = left if size < 0 else min(size, left)
        if not wanted:
            return b""
        try:
            chunk = self._read(wanted)
        except OSError as error:
            raise _unreadable(error) from None
        if len(chunk) < wanted:
            raise Failure(Exit.USAGE, f"{self._source} shrank while it was being sent.")
        self._position += wanted
        self._on_read(wanted)
        return chunk

    def _read(self, size: int) -> bytes:
        if not isinstance(self._source, Path):
            self._source.seek(self._position)
            return self._source.read(size)
        with self._source.open("rb") as file:
            file.seek(self._position)
            return file.read(size)
