"""The routes that start jobs: training, adding samples and removing a class."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path as FilePath
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response

from tensormachines.app.http.body import receive
from tensormachines.app.http.openapi import EXAMPLE_MODEL, FLAT, UPRIGHT, in_query, request_body
from tensormachines.app.http.routes.jobs import STARTS_JOB, answer_with_job
from tensormachines.app.http.routes.models import Name, bare_name
from tensormachines.app.jobs.job import JobRequest
from tensormachines.app.jobs.runner import Runner
from tensormachines.app.readers import JSON_MEMORY, Upload, read_json_fields
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.schemas.train_fields import TrainFields
from tensormachines.app.schemas.training import SampleFields
from tensormachines.app.store import Store
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.core.errors import DataError
from tensormachines.core.samples import label_key

router = APIRouter(tags=["Training"])

Fields = TypeVar("Fields", bound=SampleFields)

_TRAIN_EXAMPLE = {
    "name": EXAMPLE_MODEL,
    "samples": [
        *(UPRIGHT, [[1, 8, 0], [0, 9, 1], [0, 9, 0]], [[0, 9, 0], [1, 9, 0], [0, 7, 1]]),
        *(FLAT, [[0, 1, 0], [8, 9, 9], [1, 0, 0]], [[0, 0, 1], [9, 9, 7], [0, 1, 0]]),
    ],
    "labels": ["upright"] * 3 + ["flat"] * 3,
}
_ADD_EXAMPLE = {
    "samples": [[[9, 0, 1], [0, 8, 0], [0, 1, 9]], [[8, 1, 0], [0, 9, 0], [1, 0, 9]]],
    "labels": ["slanted"] * 2,
}


def _documented(schema: type[SampleFields], example: dict[str, Any], *hidden: str) -> Any:
    query = in_query(schema, "wait")
    query["parameters"][0]["example"] = True
    return request_body(schema, example, hidden=("wait", *hidden)) | query


@asynccontextmanager
async def _scratch(store: Store) -> AsyncIterator[FilePath]:
    """Clearing away a refused upload can take seconds, so it leaves the event loop."""
    stack = ExitStack()
    try:
        with reporting_full_disk():
            yield stack.enter_context(store.scratch())
    finally:
        await asyncio.to_thread(stack.close)


def _listed(uploads: list[Upload]) -> list[tuple[str, str, Any]]:
    return [(name, FilePath(str(content)).name, field) for name, content, field in uploads]


async def _receive(
    request: Request, folder: FilePath, schema: type[Fields]
) -> tuple[Fields, list[tuple[str, str, Any]]]:
    """Put the upload into the folder. Returns its fields, and its files as a job lists them."""
    runner: Runner = request.app.state.runner
    runner.queue.check_room()
    body = await receive(request, lambda: folder, durable=True)
    files = await asyncio.to_thread(_listed, body.uploads)
    fields = body.fields
    if body.is_json:
        with runner.budget.reserve(body.size * JSON_MEMORY):
            text = await asyncio.to_thread((folder / files[0][1]).read_bytes)
            fields |= await asyncio.to_thread(read_json_fields, text)
    parsed = parse_fields(schema, fields)
    if not any(upload.field == "files" for upload in body.uploads):
        raise DataError("No samples were sent: send `files` in a form, or `samples` in JSON.")
    return parsed, files


@router.post("/train", openapi_extra=_documented(TrainFields, _TRAIN_EXAMPLE), **STARTS_JOB)
async def train(request: Request) -> Response:
    """Train a model, or a new version of one. Whatever is left out is chosen from the data."""
    state = request.app.state
    async with _scratch(state.store) as folder:
        fields, uploads = await _receive(request, folder, TrainFields)
        name = fields.name or f"model-{secrets.token_hex(4)}"
        order = JobRequest(uploads, fields.reading(), fields.options())
        job = await state.runner.submit("train", name, order, folder)
    return await answer_with_job(request, job, fields.wait)


@router.post(
    "/models/{name}/samples",
    openapi_extra=_documented(SampleFields, _ADD_EXAMPLE, "crop"),
    **STARTS_JOB,
)
async def add_samples(request: Request, name: Name) -> Response:
    """Train a new version on the served version's samples and these, with the same options."""
    state = request.app.state
    state.runner.queue.check_exists(bare_name(name))
    async with _scratch(state.store) as folder:
        fields, uploads = await _receive(request, folder, SampleFields)
        order = JobRequest(uploads, fields.reading())
        job = await state.runner.submit("add_samples", name, order, folder)
    return await answer_with_job(request, job, fields.wait)


@router.delete("/models/{name}/classes/{label:path}", **STARTS_JOB)
async def remove_class(
    request: Request,
    name: Name,
    label: Annotated[
        str, Path(description="The class.", openapi_examples={"slanted": {"value": "slanted"}})
    ],
    wait: Annotated[bool, Query(description=SampleFields.model_fields["wait"].description)] = False,
) -> Response:
    """Train a new version without a class, and erase every version that held its samples."""
    state = request.app.state
    async with _scratch(state.store) as folder:
        order = JobRequest(label=label_key(label))
        job = await state.runner.submit("remove_class", bare_name(name), order, folder)
    return await answer_with_job(request, job, wait)
