"""What users can get wrong. Each message is a sentence: the file or field, the cause, the cure."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user sent cannot be used.

    field: the one request field that would settle it, if any. choices: its values, where known.
    """

    def __init__(
        self,
        message: str,
        field: str | None = None,
        choices: Iterable[bool | int | float | str] | None = None,
    ) -> None:
        super().__init__(message)
        self.field = field
        self.choices = None if choices is None else list(choices)


class DataError(InputError):
    """The samples or labels are damaged, ambiguous or unsuitable."""


class OptionError(InputError):
    """An option has a wrong value, or does not apply."""


class TooLargeError(InputError):
    """The input is past a limit, or the work would not fit in memory."""


class NetworkError(Exception):
    """A pretrained network cannot be had. The message gives the cause and the remedy."""
