"""The Open Inference Protocol (KServe V2) over REST, on the prediction code of /predict."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response

from tensormachines.app.errors import ServiceError
from tensormachines.app.http.body import Body
from tensormachines.app.http.call import Call, Source
from tensormachines.app.http.openapi import UPRIGHT
from tensormachines.app.http.routes.models import Name
from tensormachines.app.http.tensors import (
    HEADER_LENGTH,
    output_types,
    read_request,
    write_response,
)
from tensormachines.app.readers import JSON_MEMORY, ReadFields, Upload
from tensormachines.app.schemas.inference import (
    InferRequest,
    InferResponse,
    ModelMetadata,
    ServerMetadata,
)
from tensormachines.app.serving.answers import answer
from tensormachines.app.store import StoredModel
from tensormachines.core.errors import OptionError
from tensormachines.core.samples import Array

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

Version = Annotated[
    str, Path(description="The version's number.", openapi_examples={"first": {"value": "1"}})
]

_INLINE_JSON_BYTES = 2**20
_INFER_BODY = {
    "schema": {"$ref": "#/components/schemas/InferRequest"},
    "example": {
        "inputs": [{"name": "samples", "datatype": "FP32", "shape": [1, 3, 3], "data": [UPRIGHT]}]
    },
}


@router.get("", summary="Describe the server", responses={200: {"model": ServerMetadata}})
async def server_metadata(request: Request) -> Any:
    extensions = ["binary_tensor_data"]
    return {"name": "tensormachines", "version": request.app.version, "extensions": extensions}


@router.get("/health/live", summary="Is the server running?")
async def live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready", summary="Can the server answer predictions?")
def ready(request: Request) -> dict[str, bool]:
    """Faults that stop only training, such as a full disk, show in /health and not here."""
    try:
        request.app.state.store.models.count()
    except (sqlite3.Error, ServiceError) as error:
        raise HTTPException(503, f"The store cannot be read: {error}") from None
    return {"ready": True}


async def _served(request: Request, name: Name) -> StoredModel:
    stored: StoredModel = await request.app.state.models.get(name)
    return stored


async def _numbered(request: Request, name: Name, version: Version) -> StoredModel:
    return await _served(request, f"{name}:{version}")


def _add_model_routes(path: str, find: Callable[..., Awaitable[StoredModel]]) -> None:
    @router.get(path, summary="Describe a model", responses={200: {"model": ModelMetadata}})
    async def model_metadata(
        request: Request, stored: Annotated[StoredModel, Depends(find)]
    ) -> Any:
        versions = request.app.state.store.models.version_numbers(stored.name)
        samples = {"name": "samples", "datatype": "FP32", "shape": [-1, *stored.model.sample_shape]}
        return {
            "name": stored.name,
            "versions": list(map(str, versions)),
            "platform": "tensormachines",
            "inputs": [samples],
            "outputs": [
                {"name": name, "datatype": datatype, "shape": [-1, 4] if name == "box" else [-1]}
                for name, datatype in output_types(stored).items()
            ],
        }

    @router.get(f"{path}/ready", summary="Can a model answer?")
    async def model_ready(stored: Annotated[StoredModel, Depends(find)]) -> Any:
        return {"name": stored.name, "ready": True}

    @router.post(
        f"{path}/infer",
        summary="Get labels and anomaly scores",
        responses={200: {"model": InferResponse, "content": {"application/octet-stream": {}}}},
        openapi_extra={
            "requestBody": {"required": True, "content": {"application/json": _INFER_BODY}}
        },
    )
    async def infer(request: Request, stored: Annotated[StoredModel, Depends(find)]) -> Response:
        """With binary tensors, Inference-Header-Content-Length gives the length of the JSON."""
        return await _infer(request, stored)


_add_model_routes("/models/{name}", _served)
_add_model_routes("/models/{name}/versions/{version}", _numbered)


async def _infer(request: Request, stored: StoredModel) -> Response:
    async with Call(request) as call:
        body = await call.body()
        asked, values = await _parse(call, request, body)
        source = Source(None, values) if isinstance(values, list) else Source(values, body.uploads)
        queries = await call.read(stored, ReadFields(), source)
        rate = asked.parameters.false_alarm_rate if asked.parameters else None

        def respond() -> Response:
            answers = answer(stored.model, queries, rate)
            flags = answers.is_anomaly
            call.state.metrics.count_answers(stored.name, len(flags), int(flags.sum()))
            text, tail = write_response(asked, stored, queries, answers)
            if tail is None:
                return Response(text, media_type="application/json")
            headers = {HEADER_LENGTH: str(len(text))}
            return Response(text + tail, headers=headers, media_type="application/octet-stream")

        return await call.compute(stored, queries, respond)


async def _parse(
    call: Call, request: Request, body: Body
) -> tuple[InferRequest, Array | list[Upload]]:
    declared = request.headers.get(HEADER_LENGTH, str(body.size))
    if not declared.isdecimal() or len(declared) > 18:
        raise OptionError(f"{HEADER_LENGTH} must be the number of bytes of JSON in the body.")
    length = int(declared) if HEADER_LENGTH in request.headers else None
    parse = partial(read_request, body.uploads[0], length)
    if int(declared) > _INLINE_JSON_BYTES:
        return await call.decode(body.uploads, parse, JSON_MEMORY * body.size)
    if isinstance(body.uploads[0].content, bytes):
        return parse()
    call.reserve(body.size)
    return await asyncio.to_thread(parse)
