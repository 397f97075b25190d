"""Jobs: list, show and cancel, and the answer of every route that starts one."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import ExitStack, asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path as FilePath
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from tensormachines.app.errors import ConflictError, ServiceError, UnavailableError
from tensormachines.app.http.incoming import while_connected
from tensormachines.app.http.problems import problem_response, status_of
from tensormachines.app.jobs.job import (
    ALREADY_HELD,
    ERASING_KINDS,
    Conditions,
    Job,
    JobError,
    JobRequest,
    Kind,
    Status,
)
from tensormachines.app.jobs.runner import Runner
from tensormachines.app.schemas.training import JobPage, JobView, SampleFields
from tensormachines.app.store.database import json_text
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.core.errors import InputError

router = APIRouter(tags=["Jobs"])

JobId = Annotated[str, Path(description="The id that the job was given when it was accepted.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most to list.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many to skip.")]

# The arguments for the decorator of a route that answers with `answer_with_job`.
STARTS_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_model": JobView,
    "response_description": "The job is queued; `Location` is where to follow it.",
    "responses": {200: {"model": JobView, "description": "With `wait`: the job has succeeded."}},
}
Wait = Annotated[bool, Query(description=SampleFields.model_fields["wait"].description)]
_NOTHING_TO_TRAIN = "The samples in use are as they were, so no new version was made."


def json_response(content: object, status: int = 200) -> Response:
    return Response(json_text(content), status, media_type="application/json")


def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def _view(job: Job, report: object = None) -> dict[str, Any]:
    view = {name: getattr(job, name) for name in JobView.model_fields if hasattr(job, name)}
    times = {name: moment(view[name]) for name in ("created", "started", "ended")}
    return (
        view
        | times
        | {"report": report, "field": None, "choices": None}
        | {"made_version": job.version_job == job.id, "error_status": _error_status(job)}
        | (job.error_members or {})
    )


async def _with_report(request: Request, job: Job, status: int = 200) -> Response:
    models = request.app.state.store.models
    report = job.version_job and await asyncio.to_thread(models.report, job.version_job)
    if report and job.version_job != job.id:
        held = (job.samples or {}).get("already_held")
        report["notes"] += [_NOTHING_TO_TRAIN] + [ALREADY_HELD.format(held)] * bool(held)
    return json_response(_view(job, report), status)


def _error_named(name: str | None, kinds: Iterable[type[Exception]]) -> type[Exception] | None:
    for kind in kinds:
        if found := kind if kind.__name__ == name else _error_named(name, kind.__subclasses__()):
            return found
    return None


def _error_status(job: Job) -> int | None:
    if job.status != "failed":
        return status_of(ConflictError) if job.status == "cancelled" else None
    return status_of(_error_named(job.error_type, (InputError, ServiceError)) or JobError)


async def answer_with_job(request: Request, job: Job, wait: bool) -> Response:
    runner: Runner = request.app.state.runner
    if wait:
        job = await while_connected(request, runner.wait(job))
    if (
        job.ended
        and job.kind in ERASING_KINDS
        and (left := request.app.state.store.sweeper.problem)
    ):
        raise UnavailableError(left)
    if status := _error_status(job):
        detail = "The job was cancelled." if job.status == "cancelled" else job.error or ""
        response = problem_response(status, detail, job=job.id, **job.error_members or {})
    else:
        response = await _with_report(request, job, 200 if job.ended else 202)
    response.headers["Location"] = f"{request.scope.get('root_path', '')}/jobs/{job.id}"
    return response


@asynccontextmanager
async def job_folder(request: Request) -> AsyncIterator[FilePath]:
    """Clearing away a refused upload can take seconds, so it leaves the event loop."""
    stack = ExitStack()
    try:
        with reporting_full_disk():
            yield stack.enter_context(request.app.state.store.scratch())
    finally:
        await asyncio.to_thread(stack.close)


async def submit(
    request: Request, kind: Kind, name: str, asked: JobRequest, folder: FilePath
) -> Job:
    key, runner = request.headers.get("idempotency-key"), request.app.state.runner
    scoped = key and f"{request.url.path} {key}"
    conditions = Conditions(scoped, request.headers.get("if-none-match", "").strip() == "*")
    job: Job = await runner.submit(kind, name, asked, folder, conditions)
    return job


async def start_job(
    request: Request, kind: Kind, name: str, asked: JobRequest, wait: bool
) -> Response:
    """For a job that brings no files."""
    async with job_folder(request) as folder:
        job = await submit(request, kind, name, asked, folder)
    return await answer_with_job(request, job, wait)


@router.get("/jobs", response_model=JobPage)
def list_jobs(
    request: Request,
    status: Annotated[Status | None, Query(description="Only jobs in this state.")] = None,
    model: Annotated[str | None, Query(description="Only jobs on this model.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """List jobs, the newest first."""
    jobs, total = request.app.state.runner.queue.rows.page(status, model, limit, offset)
    views = [_view(job) for job in jobs]
    return json_response({"jobs": views, "total": total, "limit": limit, "offset": offset})


@router.get("/jobs/{id}", response_model=JobView)
async def show_job(request: Request, id: JobId) -> Response:
    """Show a job's progress and, once it has succeeded, its report."""
    runner: Runner = request.app.state.runner
    job = runner.queue.rows.get(id)
    if not runner.queue.is_settled(job) and job.ended:  # erased is said only once it is so
        job = await while_connected(request, runner.wait(job))
    return await _with_report(request, job)


@router.delete("/jobs/{id}", response_model=JobView)
def cancel_job(request: Request, id: JobId) -> Response:
    """Cancel a job that is queued or running, and erase its upload."""
    return json_response(_view(request.app.state.runner.queue.cancel(id)))
