"""Reading samples for a stored model."""

from typing import Any

from tensormachines.app import networks
from tensormachines.app.readers import Limits, ReadFields, ReadOptions, Upload, read_json
from tensormachines.app.store import StoredModel
from tensormachines.core.faces.registry import FINDERS
from tensormachines.core.model.preprocessor import Preprocessor
from tensormachines.core.samples import Array

_NPY = b"\x93NUMPY"


def read_options(
    stored: StoredModel,
    fields: ReadFields,
    memory: int,
    side: int | None = None,
    *,
    labelled: bool = False,
) -> ReadOptions:
    """side: keep whole pictures this long, for drawing on. A labelled photo gives one face."""
    model = stored.model
    finder = {"auto": model.finder, "face": model.finder or FINDERS["cascade"]}.get(fields.crop)
    extractors = model.preprocessor.extractors
    prepare = Preprocessor(model.working_side, finder, extractors, labelled, networks.run)
    return ReadOptions(
        fields, stored.model_input(), Preprocessor(side) if side else prepare, None, memory
    )


def content_of(upload: Upload) -> bytes:
    return upload.content if isinstance(upload.content, bytes) else upload.content.read_bytes()


def is_npy(upload: Upload) -> bool:
    if isinstance(upload.content, bytes):
        return upload.content.startswith(_NPY)
    with upload.content.open("rb") as file:
        return file.read(len(_NPY)) == _NPY


def read_json_upload(upload: Upload, limits: Limits) -> tuple[Array | list[Array], dict[str, Any]]:
    return read_json(content_of(upload), limits)
