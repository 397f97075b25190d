"""How a command ends when it does not succeed."""

from enum import IntEnum


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    KEY = 4
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class Failure(Exception):
    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(printable(message))
        self.code = code


def printable(value: object) -> str:
    """Labels and file names are the user's text, which must not steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(value))
