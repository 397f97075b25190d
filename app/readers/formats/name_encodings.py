"""Names in archives that do not say how they are encoded."""

from contextlib import suppress

from tensormachines.core.errors import DataError

ZIP_ENCODING = "cp437"  # by the zip standard; Windows writes its own code page instead
_COMMON = ("gbk", "cp932", "cp949", "cp950", "cp866", "cp1252", "cp850", ZIP_ENCODING)
_ACCENTED_LETTERS = frozenset(bytes([*range(0x80, 0x9B), *range(0xA0, 0xA6), 0xE1]).decode("cp437"))


def is_garbled(name: str) -> bool:
    """Read as code page 437, other scripts come out as signs, or as accented letters alone."""
    foreign = [letter for letter in name if not letter.isascii()]
    return not _ACCENTED_LETTERS.issuperset(foreign) or len(foreign) > max(1, 2 * len(name) / 3)


def encoding_question(archive: str, name: bytes) -> DataError:
    readings = {}
    for encoding in _COMMON:
        with suppress(UnicodeDecodeError):
            readings[encoding] = name.decode(encoding)[:60]
    shown = ", ".join(f"{encoding} for {text}" for encoding, text in readings.items())
    return DataError(
        f"{archive} has names that are not UTF-8: give their `encoding`, such as {shown}.",
        field="encoding",
        choices=readings,
    )
