"""What users can get wrong. Each message is a sentence: the file or field, the cause, the cure."""


class InputError(ValueError):
    """Something that the user sent cannot be used."""


class DataError(InputError):
    """The samples or labels are damaged, ambiguous or unsuitable."""


class OptionError(InputError):
    """An option has a wrong value, or does not apply."""


class TooLargeError(InputError):
    """The input is past a limit, or the work would not fit in memory."""
