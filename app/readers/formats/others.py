"""Files that give no samples: clutter, damaged files, and formats that are only named."""

from typing import TYPE_CHECKING

from tensormachines.app.readers.formats.format import File, Reader
from tensormachines.core.errors import DataError

if TYPE_CHECKING:
    from tensormachines.app.readers.contents import Contents

_UNKNOWN = (
    "is damaged or in an unknown format: send a picture, a zip or tar, a NumPy, MATLAB, HDF5 or "
    "IDX array, a table or JSON"
)


def skip(reason: str) -> Reader:
    return lambda file, contents: contents.skip(file.path, reason)


def refuse(what: str, remedy: str) -> Reader:
    """For a format that people keep samples in, but that is not read."""

    def read(file: File, contents: "Contents") -> None:
        contents.unread[file.path] = True
        _leave_out(file, contents, f"is {what}, which is not read: {remedy}")

    return read


def read_unknown(file: File, contents: "Contents") -> None:
    contents.unread[file.path] = False
    _leave_out(file, contents, _UNKNOWN, "Not in a known format.")


def read_empty(file: File, contents: "Contents") -> None:
    _leave_out(file, contents, "is empty: send it again", "Empty.")


def read_damaged(file: File, contents: "Contents") -> None:
    cause = "is empty: send it again" if file.size == 0 else _UNKNOWN
    contents.add_damaged(file.path, DataError(f"{file.path} {cause}."))


def _leave_out(file: File, contents: "Contents", cause: str, reason: str = "") -> None:
    """A folder may hold other things than samples; a file sent by itself is meant as one."""
    if "/" in file.path or file.archive is not None:
        contents.skip(file.path, reason or f"It {cause}.")
    else:
        contents.add_damaged(file.path, DataError(f"{file.path} {cause}."))
