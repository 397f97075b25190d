"""Model names, which are also folder names."""

import re

from tensormachines.core.errors import OptionError

NAME_PATTERN = r"^[A-Za-z0-9]([A-Za-z0-9._-]{0,62}[A-Za-z0-9])?$"
NAME_RULE = "up to 64 letters, digits, '.', '_' and '-', with a letter or digit at each end"
_VERSION = re.compile(r"[0-9]{1,15}")


def split_reference(reference: str) -> tuple[str, int | None]:
    """`faces` or `faces:3` as a name and a version."""
    name, colon, version = reference.partition(":")
    if colon and not _VERSION.fullmatch(version):
        raise OptionError(f"The model {reference!r} should be `name` or `name:version`: faces:3.")
    return name, int(version) if colon else None


def model_file_name(version: int) -> str:
    return f"v{version}.joblib"
