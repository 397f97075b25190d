"""Jobs: list, show and cancel, and the answer of every route that starts one."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from tensormachines.app.errors import ConflictError, DamagedError, NoSpaceError, NotFoundError
from tensormachines.app.http.problems import problem_response, status_of
from tensormachines.app.jobs.job import Job, Status
from tensormachines.app.jobs.runner import Runner
from tensormachines.app.readers.guards import OverAllowanceError
from tensormachines.app.schemas.training import JobPage, JobView
from tensormachines.app.store.database import json_text
from tensormachines.core.errors import DataError, InputError, OptionError, TooLargeError

router = APIRouter(tags=["Jobs"])

JobId = Annotated[str, Path(description="The id that the job was given when it was accepted.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most to list.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many to skip.")]

# The arguments for the decorator of a route that answers with `answer_with_job`.
STARTS_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_model": JobView,
    "response_description": "The job is queued; `Location` is where to follow it.",
    "responses": {200: {"model": JobView, "description": "With `wait`: the job has ended."}},
}
_REFUSALS = {
    kind.__name__: kind
    for kind in (
        *(InputError, DataError, OptionError, TooLargeError, OverAllowanceError),
        *(NotFoundError, ConflictError, DamagedError, NoSpaceError),
    )
}


def json_response(content: object, status: int = 200) -> Response:
    return Response(json_text(content), status, media_type="application/json")


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _view(job: Job, report: object = None) -> dict[str, Any]:
    view = {name: getattr(job, name) for name in JobView.model_fields if name != "report"}
    times = {name: moment(view[name]) for name in ("created", "started", "ended")}
    return view | times | {"report": report}


async def _with_report(request: Request, job: Job, status: int = 200) -> Response:
    models = request.app.state.store.models
    report = job.version and await asyncio.to_thread(models.report, job.id)
    return json_response(_view(job, report), status)


async def answer_with_job(request: Request, job: Job, wait: bool) -> Response:
    runner: Runner = request.app.state.runner
    if wait:
        job = await runner.wait(job)
    if refusal := _REFUSALS.get(job.error_type or ""):
        response = problem_response(status_of(refusal), job.error or "", job=job.id)
    else:
        response = await _with_report(request, job, 200 if job.ended else 202)
    response.headers["Location"] = f"{request.scope.get('root_path', '')}/jobs/{job.id}"
    return response


@router.get("/jobs", response_model=JobPage)
def list_jobs(
    request: Request,
    status: Annotated[Status | None, Query(description="Only jobs in this state.")] = None,
    model: Annotated[str | None, Query(description="Only jobs on this model.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """List jobs, the newest first."""
    jobs, total = request.app.state.runner.queue.page(status, model, limit, offset)
    views = [_view(job) for job in jobs]
    return json_response({"jobs": views, "total": total, "limit": limit, "offset": offset})


@router.get("/jobs/{id}", response_model=JobView)
async def show_job(request: Request, id: JobId) -> Response:
    """Show a job's progress and, once it has succeeded, its report."""
    runner: Runner = request.app.state.runner
    job = runner.queue.get(id)
    if job.ended:  # nobody is told that samples are erased before they are
        job = await runner.wait(job)
    return await _with_report(request, job)


@router.delete("/jobs/{id}", response_model=JobView)
def cancel_job(request: Request, id: JobId) -> Response:
    """Cancel a job that is queued or running, and erase its upload."""
    return json_response(_view(request.app.state.runner.queue.cancel(id)))
