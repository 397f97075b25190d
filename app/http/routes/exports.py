"""Moving a model: GET /models/{name}/export and POST /models/{name}/import."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope, Send

from tensormachines.app.exports.writing import Export, export
from tensormachines.app.http.body import receive
from tensormachines.app.http.call import Call
from tensormachines.app.http.openapi import in_query
from tensormachines.app.http.routes.jobs import STARTS_JOB, answer_with_job, job_folder, submit
from tensormachines.app.http.routes.models import Name, Reference, bare_name
from tensormachines.app.jobs.job import JobRequest
from tensormachines.app.readers import Upload
from tensormachines.app.readers.guards import OverAllowanceError
from tensormachines.app.schemas.fields import parse_fields
from tensormachines.app.schemas.training import SampleFields
from tensormachines.app.store.names import NAME_PATTERN, NAME_RULE
from tensormachines.core.errors import DataError, OptionError

router = APIRouter(tags=["Models"])

_ZIP = "application/zip"
_FILE = {"type": "string", "format": "binary"}
_FORM = {"files": _FILE | {"description": "The zip of an export."}}
_CHECKING_BYTES = 256 * 2**20
_IMPORT_BODY: dict[str, Any] = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {"type": "object", "properties": _FORM, "required": ["files"]}
        },
        "application/octet-stream": {"schema": _FILE},
    },
}


class ImportFields(BaseModel):
    wait: bool = Field(default=False, description=SampleFields.model_fields["wait"].description)


class _Download(StreamingResponse):
    """Holds its share of the memory budget for as long as the client reads."""

    def __init__(self, made: Export) -> None:
        disposition = f'attachment; filename="{made.file}"'
        headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
        super().__init__(made.pieces, media_type=_ZIP, headers=headers)
        self._memory = made.memory

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        budget = scope["app"].state.runner.budget
        with budget.reserve(min(self._memory, budget.total)):
            await super().__call__(scope, receive, send)


@router.get(
    "/models/{name}/export",
    response_class=StreamingResponse,
    responses={200: {"description": "The zip.", "content": {_ZIP: {"schema": _FILE}}}},
)
def export_model(
    request: Request,
    name: Reference,
    samples: Annotated[
        bool, Query(description="Include its samples and their file names, so that it can grow.")
    ] = False,
) -> Response:
    """One version as a zip of JSON and arrays, for another service or for `load`."""
    return _Download(export(request.app.state.store, name, samples))


@router.post(
    "/models/{name}/import",
    openapi_extra={"requestBody": _IMPORT_BODY} | in_query(ImportFields, "wait"),
    **STARTS_JOB,
)
async def import_model(request: Request, name: Name) -> Response:
    """Make an export the next version of this model, or its first. Nothing in it is run."""
    if not re.fullmatch(NAME_PATTERN, bare_name(name)):
        raise OptionError(f"A model's name has {NAME_RULE}.")
    request.app.state.runner.queue.check_room()
    async with job_folder(request) as folder:
        body = await receive(request, lambda: folder, durable=True)
        fields = parse_fields(ImportFields, body.fields)
        if len(body.uploads) != 1:
            raise DataError("Send one export: the zip as the body, or as `files` in a form.")
        ((sent, content, _),) = body.uploads
        path = Path(str(content))
        if not fields.wait:
            await _refuse_at_once(request, sent, path)
        job = await submit(
            request, "import", name, JobRequest([(sent, path.name, "files")]), folder
        )
    return await answer_with_job(request, job, fields.wait)


async def _refuse_at_once(request: Request, sent: str, path: Path) -> None:
    """Those who do not wait for the job still get a 422 for a bad model."""
    from tensormachines.app.exports.reading import check_export

    call = Call(request)
    memory = min(_CHECKING_BYTES, (call.budget.total - call.budget.job_limit) // 4 + 1)
    check = partial(check_export, sent, path, call.limits, memory, call.budget.job_limit)
    with suppress(OverAllowanceError):  # The job has more memory.
        await call.decode([Upload(sent, path)], check, memory)
