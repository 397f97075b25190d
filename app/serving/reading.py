"""Reading samples for a stored model."""

from typing import Any

from tensormachines.app.readers import Limits, ReadFields, ReadOptions, Upload, read_json
from tensormachines.app.store import StoredModel
from tensormachines.core.samples import Array

_NPY = b"\x93NUMPY"


def crops(stored: StoredModel, fields: ReadFields) -> bool:
    return stored.cropped if fields.crop == "auto" else fields.crop == "face"


def read_options(
    stored: StoredModel, fields: ReadFields, memory: int, side: int | None = None
) -> ReadOptions:
    target = stored.target(crops(stored, fields))
    return ReadOptions(fields, target, side or stored.model.working_side, memory=memory)


def content_of(upload: Upload) -> bytes:
    return upload.content if isinstance(upload.content, bytes) else upload.content.read_bytes()


def is_npy(upload: Upload) -> bool:
    if isinstance(upload.content, bytes):
        return upload.content.startswith(_NPY)
    with upload.content.open("rb") as file:
        return file.read(len(_NPY)) == _NPY


def read_json_upload(upload: Upload, limits: Limits) -> tuple[Array | list[Array], dict[str, Any]]:
    return read_json(content_of(upload), limits)
