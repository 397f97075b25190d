"""What the formats that hold other files share. Nothing is written to disk."""

import io
import re
import unicodedata
from dataclasses import dataclass, field
from typing import IO

from tensormachines.app.readers.formats.format import CHUNK_BYTES, File
from tensormachines.app.readers.guards import Allowance, blaming
from tensormachines.core.errors import DataError


@dataclass
class Unpacking:
    """encoding: of names that are not UTF-8. legacy_names: those met without it, by path."""

    allowance: Allowance
    encoding: str | None = None
    legacy_names: dict[str, bytes] = field(default_factory=dict)


def clean_path(name: str) -> str:
    parts = re.split(r"[/\\]", unicodedata.normalize("NFC", name))
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def member_file(archive: File, name: str, stream: IO[bytes], size: int) -> File:
    path = clean_path(name)
    if archive.archive is not None:
        path = f"{archive_stem(archive.path)}/{path}"
    if size <= CHUNK_BYTES:
        with blaming(f"{path} in {archive.path}"):
            stream = io.BytesIO(stream.read(size))
    return File(path, stream, size, archive=archive.archive or archive.path)


def archive_stem(path: str) -> str:
    return re.sub(r"(\.(zip|tar|t?gz|t?xz|t?bz2?))+$", "", path, flags=re.I)


def link_error(archive: str, member: str) -> DataError:
    return DataError(
        f"{member} in {archive} is a link or device, which is never followed: pack the file itself."
    )
