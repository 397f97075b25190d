"""The zip of an export, which nobody vouches for: sizes are checked before memory is taken."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import orjson

from tensormachines.app.exports.layout import MANIFEST_FILE
from tensormachines.app.readers import Limits
from tensormachines.app.readers.formats.npy import view_npy
from tensormachines.app.readers.formats.zips import open_zip
from tensormachines.app.readers.guards import Allowance, array_bytes, out_of_memory
from tensormachines.core.errors import DataError, NetworkError, TooLargeError
from tensormachines.core.samples import Array

_MEMORY_A_JSON_BYTE = 40  # as for a list of empty objects
_CHUNK_BYTES = 2**20
_LONGEST_EMPTY_AXIS = 2**16
# A header that claims more than its file holds is damaged, not too large.
_UNLIMITED = Limits(max_nesting=64).model_copy(update={"max_array_bytes": math.inf})
_REMEDY = "export the model again, and send that file as it is."


class Archive:
    """Each file can be read once, so that a small zip cannot stand for a large model."""

    def __init__(self, name: str, archive: ZipFile, allowance: Allowance) -> None:
        self.name, self._zip, self.allowance = name, archive, allowance
        names = archive.namelist()
        manifests = [one for one in names if one.rpartition("/")[2] == MANIFEST_FILE]
        if len(manifests) != 1:
            raise DataError(
                f"{name} is not the export of one model, as it has {len(manifests) or 'no'} files "
                f"named {MANIFEST_FILE}: send a zip from GET /models/NAME/export. Samples go to "
                "POST /train."
            )
        # A zip that was unpacked and packed again has everything inside a folder.
        self._folder, self._unread = manifests[0].removesuffix(MANIFEST_FILE), set(names)

    def json(self, file: str) -> Any:
        info = self._claim(file)
        self.allowance.check_room(self.name, info.file_size * _MEMORY_A_JSON_BYTE)
        self.allowance.keep(self.name, info.file_size * 4)
        return orjson.loads(self._read(info))

    def content(self, file: str, *, kept: bool = False) -> bytes:
        """kept: it stays in memory."""
        info = self._claim(file)
        name = f"{file} in {self.name}"
        size = array_bytes(name, [info.file_size], 1, self.allowance.limits)
        self.allowance.check_room(self.name, 3 * size)
        self.allowance.keep(self.name, size * kept)
        return self._read(info)

    def array(self, file: str, *, kept: bool = True) -> Array:
        """Real numbers, none of them NaN or infinite."""
        array = view_npy(f"{file} in {self.name}", self.content(file, kept=kept), _UNLIMITED)
        if array.dtype.kind not in "biuf" or array.itemsize > 8:
            raise ValueError(f"{file} holds {array.dtype.name}, not plain numbers")
        if not array.size and max(array.shape) > _LONGEST_EMPTY_AXIS:
            raise ValueError(f"{file} is empty")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{file} holds NaN or infinity")
        return array.astype(array.dtype.newbyteorder("="))  # and so aligned and writable

    def _claim(self, file: str) -> ZipInfo:
        if (path := self._folder + file) not in self._unread:
            raise ValueError(f"{file} is missing, or is named twice")
        self._unread.remove(path)
        return self._zip.getinfo(path)

    def _read(self, info: ZipInfo) -> bytes:
        """Without a size, zipfile would inflate all there is before it heeds the stated one."""
        with self._zip.open(info) as file:
            return b"".join(iter(lambda: file.read(_CHUNK_BYTES), b""))


@contextmanager
def open_archive(name: str, path: Path, allowance: Allowance) -> Iterator[Archive]:
    with path.open("rb") as stream:
        with refusing(name, allowance):
            try:
                archive = Archive(name, open_zip(name, stream, allowance), allowance)
            except BadZipFile:
                raise DataError(f"{name} is not a zip, or is cut short: {_REMEDY}") from None
        yield archive


@contextmanager
def refusing(name: str, allowance: Allowance) -> Iterator[None]:
    """Whatever goes wrong with what a file holds is the file's fault."""
    try:
        yield
    except (DataError, NetworkError, TooLargeError):
        raise
    except MemoryError:
        raise out_of_memory(name, allowance.memory) from None
    except Exception as error:
        cause = str(error).partition("\n")[0][:160].rstrip(".") or type(error).__name__
        cause = f"{cause} is missing or unknown" if isinstance(error, KeyError) else cause
        raise DataError(f"{name} is damaged or was altered ({cause}): {_REMEDY}") from error
