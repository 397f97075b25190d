"""Samples that come one by one and are not numbers: pictures in base64, and records."""

import base64
import re
from collections.abc import Sequence
from typing import Any

import orjson

from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError

_DATA_URL = re.compile(r"\s*data:[^,]{0,200};base64,", re.IGNORECASE)
_BASE64 = re.compile(r"[\w+/-]{60}[\w+/\r\n-]*+=*\s*", re.ASCII)
_ALPHABET = bytes.maketrans(b"-_", b"+/")
_RECORD = re.compile(rb'\s*\{\s*"')


def base64_file(name: str, text: str) -> bytes:
    """From base64 in either alphabet, with or without line breaks and padding, or a data URL."""
    head = _DATA_URL.match(text)
    code = text[head.end() if head else 0 :].encode().translate(_ALPHABET, b" \t\r\n=")
    try:
        return base64.b64decode(code + b"=" * (-len(code) % 4), validate=True)
    except ValueError:
        raise DataError(
            f"{name} is text, but neither base64 nor a base64 data URL: send the picture's own "
            "bytes in one of those forms. Paths and web addresses are never opened."
        ) from None


def is_base64(text: str) -> bool:
    """Judged by its start. No picture is shorter than sixty characters."""
    return bool(_DATA_URL.match(text) or _BASE64.fullmatch(text[:400]))


def table_upload(name: str, rows: Sequence[Any]) -> Upload:
    """Records or rows, as the file that holds them."""
    options = orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
    return Upload(name, orjson.dumps(rows, default=str, option=options))


def element_uploads(name: str, elements: Sequence[Any]) -> list[Upload]:
    """The elements of a tensor of bytes: files, as they are or in base64, or records as JSON."""
    files = [_element(f"{name}[{index}]", one) for index, one in enumerate(elements)]
    if all(_RECORD.match(file) and b'"samples"' not in file for file in files):
        return [Upload(name, b"[%s]" % b",".join(files))]
    return [Upload(f"{name}[{index}]", file) for index, file in enumerate(files)]


def _element(name: str, element: Any) -> bytes:
    if isinstance(element, bytes):
        encoded = is_base64(element[:400].decode("latin-1"))
        return base64_file(name, element.decode("latin-1")) if encoded else element
    if not isinstance(element, str):
        raise DataError(f"{name} is not text: give a file in base64, or a record as JSON text.")
    return element.encode() if element.lstrip().startswith("{") else base64_file(name, element)
