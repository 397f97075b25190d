"""Routes for the console alone, which show what the service makes of files. They store nothing."""

from functools import partial

from fastapi import APIRouter, Request, Response
from pydantic import Field

from tensormachines.app.http.call import Call
from tensormachines.app.http.routes.jobs import json_response
from tensormachines.app.readers import ReadFields, ReadOptions
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.serving.previews import (
    THUMBNAIL_SIDE,
    feature_names,
    sample_previews,
    training_preview,
)
from tensormachines.app.serving.reading import Reading, Source
from tensormachines.core.originals import ORIGINAL_SIDE

router = APIRouter(include_in_schema=False)


class SamplePreviewFields(ReadFields):
    model: str | None = None
    max_side: int = Field(THUMBNAIL_SIDE, ge=8, le=ORIGINAL_SIDE)
    offset: int = Field(0, ge=0)
    limit: int = Field(1, ge=1, le=1000)


@router.post("/preview/training")
async def preview_training(request: Request) -> Response:
    """Reads an upload as /train would."""
    async with Call(request) as call:
        body = await call.body()
        options = ReadOptions(parse_fields(ReadFields, body.fields))
        reading = Reading(Source(None, body.uploads), options, call.limits, labelled=True)
        return json_response(await call.read_apart(reading, training_preview))


@router.post("/preview/samples")
async def preview_samples(request: Request) -> Response:
    """For samples that a browser cannot show: those in archives, arrays, tables, TIFF or HEIC."""
    async with Call(request) as call:
        body = await call.body()
        fields = parse_fields(SamplePreviewFields, body.fields)
        stored = await call.state.models.get(fields.model) if fields.model else None
        options = ReadOptions(fields, stored.model_input() if stored else None)
        reading = Reading(Source(None, body.uploads), options, call.limits, labelled=False)
        read = partial(
            sample_previews,
            spec=stored.model.input_spec if stored else None,
            side=fields.max_side,
            wanted=range(fields.offset, fields.offset + fields.limit),
        )
        return json_response({"samples": await call.read_apart(reading, read)})


@router.get("/models/{reference}/columns")
async def show_columns(request: Request, reference: str) -> Response:
    """The names of the entries of a table model's patterns and explanations."""
    stored = await request.app.state.models.get(reference)
    return json_response({"columns": feature_names(stored.columns, stored.model.sample_shape[0])})
