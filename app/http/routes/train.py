"""The routes that start jobs with samples or options: training, adding and retraining."""

import asyncio
import hashlib
import secrets
from pathlib import Path as FilePath
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response

from tensormachines.app.http.body import receive
from tensormachines.app.http.json_training import unpacked
from tensormachines.app.http.openapi import (
    EXAMPLE_MODEL,
    FLAT,
    UPRIGHT,
    deferred,
    in_query,
    request_body,
)
from tensormachines.app.http.plain_fields import plain_fields
from tensormachines.app.http.routes.jobs import (
    STARTS_JOB,
    answer_with_job,
    job_folder,
    start_job,
    submit,
)
from tensormachines.app.http.routes.models import Name, bare_name
from tensormachines.app.jobs.job import JobRequest
from tensormachines.app.jobs.runner import Runner
from tensormachines.app.readers import ReadFields, Upload
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.schemas.samples import AdditionFields
from tensormachines.app.schemas.train_fields import TrainFields, TrainingOptionFields
from tensormachines.app.schemas.training import SampleFields
from tensormachines.core.errors import DataError, OptionError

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


@deferred
def _documented(schema: type[SampleFields], example: dict[str, Any], *hidden: str) -> Any:
    query = in_query(schema, "wait")
    query["parameters"][0]["example"] = True
    return request_body(schema, example, hidden=("wait", *hidden)) | query


def _listed(uploads: list[Upload]) -> list[tuple[str, str, Any]]:
    return [(name, FilePath(str(content)).name, field) for name, content, field in uploads]


async def _receive(
    request: Request, folder: FilePath, schema: type[Fields]
) -> tuple[Fields, list[tuple[str, str, Any]]]:
    """Put the upload into the folder. Returns its fields, and its files as a job lists them."""
    runner: Runner = request.app.state.runner
    runner.queue.check_room()
    body = await receive(request, lambda: folder, durable=True)
    uploads, fields = await unpacked(request, body) if body.is_json else (body.uploads, body.fields)
    files = await asyncio.to_thread(_listed, uploads)
    parsed = parse_fields(schema, fields)
    if not any(upload.field == "files" for upload in body.uploads):
        raise DataError("No samples were sent: send `files` in a form, or `samples` in JSON.")
    return parsed, files


def _made_up_name(request: Request) -> str:
    """A request that is sent again with its key must find the job that it started."""
    seed = request.headers.get("idempotency-key") or secrets.token_hex()
    return f"model-{hashlib.sha256(seed.encode()).hexdigest()[:8]}"


@router.post("/train", openapi_extra=_documented(TrainFields, _TRAIN_EXAMPLE), **STARTS_JOB)
async def train(request: Request) -> Response:
    """Train a model, or a new version of one. Whatever is left out is chosen from the data."""
    async with job_folder(request) as folder:
        fields, uploads = await _receive(request, folder, TrainFields)
        name = fields.name or _made_up_name(request)
        asked = JobRequest(uploads, fields.reading(), fields.options())
        job = await submit(request, "train", name, asked, folder)
    return await answer_with_job(request, job, fields.wait)


@router.post(
    "/models/{name}/samples",
    openapi_extra=_documented(AdditionFields, _ADD_EXAMPLE, "crop"),
    **STARTS_JOB,
)
async def add_samples(request: Request, name: Name) -> Response:
    """Train a new version on the samples in use and these. None is added that it already holds."""
    state = request.app.state
    state.runner.queue.check_exists(bare_name(name))
    async with job_folder(request) as folder:
        fields, uploads = await _receive(request, folder, AdditionFields)
        asked = JobRequest(uploads, fields.reading(), add_as=fields.add_as)
        job = await submit(request, "add_samples", name, asked, folder)
    return await answer_with_job(request, job, fields.wait)


@deferred
def _retrain_body() -> dict[str, Any]:
    hidden = {"wait", *ReadFields.model_fields} - {"crop"}
    body = request_body(TrainingOptionFields, {"algorithm": "lls-tstm"}, hidden=hidden)
    content = body["requestBody"]["content"]
    del content["application/octet-stream"]
    for media_type, samples in (("application/json", "samples"), ("multipart/form-data", "files")):
        del content[media_type]["schema"]["properties"][samples]
        del content[media_type]["schema"]["required"]
    return {"requestBody": {"content": content}} | in_query(SampleFields, "wait")


@router.post("/models/{name}/retrain", openapi_extra=_retrain_body(), **STARTS_JOB)
async def retrain(request: Request, name: Name) -> Response:
    """Choose every setting afresh on the samples in use. Takes the options of POST /train."""
    fields = parse_fields(TrainingOptionFields, await plain_fields(request))
    if unfit := sorted(fields.reading().keys() - {"crop"}):
        raise OptionError(f"`{unfit[0]}` is for reading files, and none are read: leave it out.")
    crop = fields.model_dump(include={"crop"}, exclude_unset=True)
    asked = JobRequest(fields=crop, options=fields.options())
    return await start_job(request, "retrain", bare_name(name), asked, fields.wait)
