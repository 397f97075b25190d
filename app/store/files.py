"""Model files: a pickled dict of builtins and arrays, which outlives refactors, then its CRC-32.

`joblib.load` opens them. Format 1 was written by joblib itself, and has no checksum in the file.
"""

import pickle
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

from tensormachines.app.errors import DamagedError
from tensormachines.app.readers import Columns, ModelInput
from tensormachines.app.store.database import FORMAT, check_format
from tensormachines.app.store.disk import durable_file
from tensormachines.core.model.model import Model

Crop = Literal["face", "none", "auto"]

_TRAILER = struct.Struct("<I8s")
_MAGIC = b"TSMCRC32"
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class StoredModel:
    """One version of a model.

    columns: the layout of the table that it was trained on.
    options, crop: as the user gave them, for the versions that build on it.
    had_classes: it is a classifier, or it builds on one.
    """

    name: str
    version: int
    model: Model
    columns: Columns | None
    options: dict[str, Any]
    crop: Crop = "auto"
    had_classes: bool = False

    @property
    def report(self) -> dict[str, Any]:
        return self.model.report

    @property
    def cropped(self) -> bool:
        return self.model.finder is not None

    def model_input(self) -> ModelInput:
        """What the readers need to know to read samples for this version."""
        model = self.model
        return ModelInput(model.sample_shape, model.takes_pictures, self.columns, model.classes)


def write_model_file(path: Path, stored: StoredModel) -> int:
    """Returns its checksum."""
    content = {"format": FORMAT, **vars(stored), "model": stored.model.to_dict()}
    with durable_file(path) as file:
        pickle.dump(content, file, 5)  # joblib's own pickler is many times slower
        file.flush()
        checksum = file_checksum(path)
        file.write(_TRAILER.pack(checksum, _MAGIC))
    return checksum


def read_model_file(path: Path, checksum: int | None = None) -> StoredModel:
    """Open a .joblib file of a store. It is a pickle, so it must come from someone you trust."""
    content = read_file(path, f"The model file {path.parent.name}/{path.name}", checksum)
    model = Model.from_dict(content["model"])
    if "cropped" in content:  # format 1
        content["crop"] = "face" if content.pop("cropped") else "auto"
        content["had_classes"] = bool(model.classes)
    return StoredModel(**{**content, "model": model})


def file_checksum(path: Path) -> int:
    with path.open("rb") as file:
        return _checksums(file)[0]


def _checksums(file: BinaryIO) -> tuple[int, int | None]:
    """That of the content, and the one that the file states, if it does."""
    left, stated = file.seek(0, 2), None
    file.seek(max(0, left - _TRAILER.size))
    if len(trailer := file.read()) == _TRAILER.size and trailer.endswith(_MAGIC):
        left, stated = left - _TRAILER.size, _TRAILER.unpack(trailer)[0]
    file.seek(found := 0)
    while chunk := file.read(min(left, _CHUNK_BYTES)):
        found, left = zlib.crc32(chunk, found), left - len(chunk)
    return found, stated


def read_file(path: Path, what: str, checksum: int | None = None) -> dict[str, Any]:
    """checksum: as the database has it. Nothing is unpickled that fails a check."""
    damaged = DamagedError(
        f"{what} is damaged or missing: restore it from a backup, serve another version, or train "
        "the model again."
    )
    try:
        with path.open("rb") as file:
            found, stated = _checksums(file)
            if not {checksum, stated} <= {found, None}:
                raise ValueError("The checksum differs.")
            file.seek(0)
            content: dict[str, Any] = _load_joblib(file) if stated is None else pickle.load(file)
        number = content.pop("format")
    except MemoryError:
        raise
    except Exception as error:  # unpickling damaged bytes can raise anything
        raise damaged from error
    check_format(number, what)
    if number > 1 and stated is None:
        raise damaged
    return content


def _load_joblib(file: BinaryIO) -> Any:
    import joblib

    return joblib.load(file)
