"""The Open Inference Protocol (KServe V2) over REST, on the prediction code of /predict."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response

from tensormachines.app.http.body import Body
from tensormachines.app.http.call import Call, merged
from tensormachines.app.http.openapi import UPRIGHT
from tensormachines.app.http.routes.models import Name
from tensormachines.app.http.tensors import (
    HEADER_LENGTH,
    output_types,
    read_request,
    write_response,
)
from tensormachines.app.schemas.answering import PredictFields, QueryFields
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.schemas.inference import (
    InferRequest,
    InferResponse,
    ModelMetadata,
    ServerMetadata,
)
from tensormachines.app.serving.predictor import Predictor
from tensormachines.app.serving.reading import Reading, Source
from tensormachines.app.store import StoredModel
from tensormachines.core.errors import OptionError

router = APIRouter(prefix="/v2", tags=["Open Inference Protocol"])

Version = Annotated[
    str, Path(description="The version's number.", openapi_examples={"first": {"value": "1"}})
]

_INLINE_HEADER_BYTES = 2**20
_OUR_PARAMETERS = frozenset(PredictFields.model_fields)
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
    if damage := request.app.state.store.database.damage():
        raise HTTPException(503, damage)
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
        asked, source = await _parse(call, request, body)
        predictor = Predictor(stored, _fields(stored, body.fields, asked))
        queries = await call.read(predictor, source, Reading.queries)

        def respond() -> Response:
            columns = predictor.columns(queries)
            call.state.metrics.count_answers(stored.name, columns["is_anomaly"])
            text, tail = write_response(asked, predictor, queries, columns)
            if tail is None:
                return Response(text, media_type="application/json")
            headers = {HEADER_LENGTH: str(len(text))}
            return Response(text + tail, headers=headers, media_type="application/octet-stream")

        return await call.compute(predictor, queries, respond)


async def _parse(call: Call, request: Request, body: Body) -> tuple[InferRequest, Source]:
    declared = request.headers.get(HEADER_LENGTH, str(body.size))
    if not declared.isdecimal() or len(declared) > 18:
        raise OptionError(f"{HEADER_LENGTH} must be the number of bytes of JSON in the body.")
    parse = partial(read_request, header_length=int(declared), limits=call.limits)
    if int(declared) > _INLINE_HEADER_BYTES or body.size <= _INLINE_HEADER_BYTES:
        return await call.parse(body, parse)
    call.reserve(body.size)  # Nearly all of it is binary, which is used where it lies.
    return await asyncio.to_thread(parse, body.uploads[0])


def _fields(stored: StoredModel, query: dict[str, Any], asked: InferRequest) -> QueryFields:
    """Clients add parameters of their own, such as `priority`, so only ours are looked at."""
    parameters = asked.parameters.model_dump(exclude_none=True) if asked.parameters else {}
    ours = {name: parameters[name] for name in parameters.keys() & _OUR_PARAMETERS}
    return parse_fields(QueryFields, merged(merged(query, ours), {"model": stored.name}))
