"""A job's JSON body is parsed as it arrives, and its samples kept as the files that they are."""

import asyncio
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from starlette.requests import Request

from tensormachines.app.http.body import Body
from tensormachines.app.http.call import Call, merged
from tensormachines.app.readers import JSON_MEMORY, JsonFiles, Limits, Upload, read_json
from tensormachines.app.serving.reading import content_of
from tensormachines.app.store.disk import reporting_full_disk, sync_files

_THREAD_BYTES = 16 * 2**20  # The parser holds the GIL for about a millisecond a megabyte.


async def unpacked(request: Request, body: Body) -> tuple[list[Upload], dict[str, Any]]:
    """The uploads that take the place of a body of JSON on the disk, and all the fields."""
    async with Call(request) as call:
        unpack, memory = partial(_unpack, body.uploads[0], call.settings), JSON_MEMORY * body.size
        if body.size > _THREAD_BYTES:
            uploads, fields, are_numbers = await call.decode(body.uploads, unpack, memory)
        else:
            call.reserve(memory)
            uploads, fields, are_numbers = await asyncio.to_thread(unpack)
    fields = merged(body.fields, fields)
    if are_numbers and not fields.get("sample_axis"):
        fields["sample_axis"] = "first"
    return uploads, fields


def _unpack(body: Upload, limits: Limits) -> tuple[list[Upload], dict[str, Any], bool]:
    assert isinstance(body.content, Path)
    samples, fields = read_json(content_of(body), limits)
    # No file of another format holds matrices of several sizes, or rows that mix text and numbers.
    if isinstance(samples, list) or (isinstance(samples, JsonFiles) and samples.fault):
        return [body], fields, False
    uploads = []
    with reporting_full_disk():
        for index, one in enumerate(samples.uploads if isinstance(samples, JsonFiles) else [body]):
            (path := body.content.with_name(str(index + 1))).touch(0o600)
            with path.open("wb") as file:
                if isinstance(samples, JsonFiles):
                    file.write(content_of(one))
                else:
                    np.save(file, samples)
            uploads.append(Upload(one.name, path))
        body.content.unlink()
        sync_files(body.content.parent)
    return uploads, fields, not isinstance(samples, JsonFiles)
