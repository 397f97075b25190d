"""How a command ends when it does not succeed."""

import errno
import sys
from collections.abc import Iterable
from enum import IntEnum

from tensormachines.app.errors import NoSpaceError


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    KEY = 4
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Failure(Exception):
    """field, choices: the one field of the request that would settle it, and its values."""

    def __init__(
        self, code: Exit, message: str, field: str | None = None, choices: Iterable[object] = ()
    ) -> None:
        super().__init__(printable(message))
        self.code, self.field, self.choices = code, field, list(choices)


def is_full_disk(error: Exception) -> bool:
    codes = (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, NoSpaceError) or (isinstance(error, OSError) and error.errno in codes)


def unwritable(what: object, error: OSError) -> Failure:
    code = Exit.UNAVAILABLE if is_full_disk(error) else Exit.USAGE
    return Failure(code, f"Cannot write {what}: {error.strerror}.")


def confirm(question: str, already: bool) -> None:
    """Before erasing."""
    if already:
        return
    if not sys.stdin.isatty():
        raise Failure(Exit.USAGE, f"{question} It cannot be undone: add --yes.")
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Failure(Exit.REFUSED, "Nothing was erased.")


def printable(value: object) -> str:
    """Labels and file names are the user's text, which must not steer a terminal."""
    if (text := str(value)).isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
