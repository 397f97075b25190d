"""A job's JSON body is parsed as it arrives, and its samples kept as the files that they are."""

import asyncio
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from starlette.requests import Request

from tensormachines.app.http.body import Body
from tensormachines.app.http.call import Call, merged
from tensormachines.app.readers import JSON_MEMORY, JsonFiles, Limits, Upload, read_json
from tensormachines.app.serving.reading import content_of
from tensormachines.app.store.disk import reporting_full_disk, sync_files
from tensormachines.core.samples import Array

_THREAD_BYTES = 16 * 2**20  # The parser holds the GIL for about a millisecond a megabyte.
_FEWEST_NUMBERS_FOR_A_FILE = 2000  # A smaller matrix is parsed again sooner than saved and loaded.


async def unpacked(request: Request, body: Body) -> tuple[list[Upload], dict[str, Any]]:
    """The uploads that take the place of a body of JSON on the disk, and all the fields."""
    async with Call(request) as call:
        unpack, memory = partial(_unpack, body.uploads[0], call.limits), JSON_MEMORY * body.size
        if body.size > _THREAD_BYTES:
            uploads, fields, axis = await call.decode(body.uploads, unpack, memory)
        else:
            call.reserve(memory)
            uploads, fields, axis = await asyncio.to_thread(unpack)
    fields = merged(body.fields, fields)
    if axis == "none" or (axis and not fields.get("sample_axis")):
        fields["sample_axis"] = axis
    return uploads, fields


def _unpack(body: Upload, limits: Limits) -> tuple[list[Upload], dict[str, Any], str | None]:
    """Also the `sample_axis` of the files, if they hold arrays."""
    assert isinstance(body.content, Path)
    samples, fields = read_json(content_of(body), limits)
    if _stays_json(samples):
        return [body], fields, None
    uploads = []
    with reporting_full_disk():
        for index, one in enumerate(samples.uploads if isinstance(samples, JsonFiles) else [body]):
            (path := body.content.with_name(str(index + 1))).touch(0o600)
            with path.open("wb") as file:
                if isinstance(samples, JsonFiles):
                    file.write(content_of(one))
                elif isinstance(samples, list):
                    _save_each(file, one.name, samples)
                else:
                    np.save(file, samples)
            uploads.append(Upload(one.name, path))
        body.content.unlink()
        sync_files(body.content.parent)
    axis = "none" if isinstance(samples, list) else "first"
    return uploads, fields, None if isinstance(samples, JsonFiles) else axis


def _stays_json(samples: Array | list[Array] | JsonFiles) -> bool:
    """Rows that mix text and numbers have no other form. Of two arrays, one may pass for labels."""
    if isinstance(samples, list):
        numbers = sum(one.size for one in samples)
        return len(samples) == 2 or numbers < _FEWEST_NUMBERS_FOR_A_FILE * len(samples)
    return isinstance(samples, JsonFiles) and bool(samples.fault)


def _save_each(file: IO[bytes], name: str, matrices: list[Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for index, matrix in enumerate(matrices):
            with archive.open(f"{name}[{index}]", "w", force_zip64=True) as member:
                np.save(member, matrix)
