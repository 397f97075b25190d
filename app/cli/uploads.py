"""The files that paths, folders and piped input stand for."""

import errno
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import IO

from tensormachines.app.cli.exits import Exit, Failure, unwritable

Content = str | bytes | IO[bytes]  # Text is a path.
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
    piped = set(filter(_is_piped, paths))
    parents = [Path(os.path.abspath(path)).parent for path in paths if path not in piped]  # noqa: PTH100
    root = os.path.commonpath(parents or [Path()])
    files: list[tuple[str, Content]] = []
    try:
        for path in paths:
            if path in piped:
                name = path.name if path.suffix else _PIPED_NAME
                files.append((name, _drained(path)))
                continue
            name = (path if as_typed else Path(os.path.relpath(path, root))).as_posix()
            files += _files_under(str(path), name, path.is_dir())
    except OSError as error:
        raise unreadable(error) from None
    if not files:
        raise Failure(Exit.USAGE, f"There are no files in {', '.join(map(str, paths))}.")
    return files


def unreadable(error: OSError) -> Failure:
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


def _files_under(path: str, name: str, is_folder: bool) -> Iterator[tuple[str, Content]]:
    """name: what it is sent as. pathlib would take longer than sending a small file does."""
    if not name.isascii() and os.fsencode(name).decode(errors="replace") != name:
        raise Failure(Exit.USAGE, f"The name {path} is not UTF-8 text: rename it.")
    if is_folder:
        for entry in sorted(os.scandir(path), key=attrgetter("name")):
            inner = f"{name}/{entry.name}".removeprefix("./")
            if entry.name == ".git" or (entry.name[0] == "." and not entry.is_dir()):
                yield inner, b""  # The service skips it by its name, and it may hold secrets.
            else:
                yield from _files_under(entry.path, inner, entry.is_dir())
        return
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
        raise Failure(Exit.USAGE, f"{path} is neither a file nor a folder.")
    if not os.access(path, os.R_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    yield name, path
