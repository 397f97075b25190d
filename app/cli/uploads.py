"""Files and folders as the parts of a form."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tensormachines.app.cli.exits import Exit, Failure

Files = Sequence[tuple[str, Path | bytes]]


def gather(paths: Sequence[Path], *, as_typed: bool = False) -> Files:
    """Every file under the paths, with the name to send it by.

    Labels are read from those names, so unless `as_typed` they start where the paths part ways,
    and the folders above count for nothing.
    """
    try:
        files = [file for path in paths for file in _files_under(path)]
    except OSError as error:
        raise Failure(Exit.USAGE, f"Cannot read {error.filename}: {error.strerror}.") from None
    if not files:
        raise Failure(Exit.USAGE, f"There are no files in {', '.join(map(str, paths))}.")
    if as_typed:
        return [(file.as_posix(), file) for file in files]
    root = os.path.commonpath([Path(os.path.abspath(path)).parent for path in paths])  # noqa: PTH100
    return [(Path(os.path.relpath(file, root)).as_posix(), file) for file in files]


def _files_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        if os.fsencode(path).decode(errors="replace") != str(path):
            raise Failure(Exit.USAGE, f"The name {path} is not UTF-8 text: rename it.")
        path.open("rb").close()
        yield path
        return
    for member in sorted(path.iterdir()):
        yield from _files_under(member)


def size_of(files: Files) -> int:
    return sum(one.stat().st_size if isinstance(one, Path) else len(one) for _, one in files)


def form_parts(files: Files, on_sent: Callable[[int], None]) -> list[tuple[str, Any]]:
    return [
        ("files", (name, _Unopened(one, on_sent) if isinstance(one, Path) else one))
        for name, one in files
    ]


class _Unopened(io.RawIOBase):
    """A file that is open only while it is read: a form may hold more than a process may open."""

    def __init__(self, path: Path, on_read: Callable[[int], None]) -> None:
        self._path, self._on_read, self._position = path, on_read, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._path.stat().st_size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            chunk = file.read(size)
        self._position += len(chunk)
        self._on_read(len(chunk))
        return chunk
