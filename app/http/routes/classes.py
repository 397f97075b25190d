"""A model's classes: rename, merge and remove.

Each route also takes the class in the query, since browsers cannot put `.` or `..` into a path.
"""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.openapi.models import Example

from tensormachines.app.http.routes.jobs import STARTS_JOB, Wait, start_job
from tensormachines.app.http.routes.models import Name, bare_name
from tensormachines.app.jobs.job import JobRequest
from tensormachines.app.schemas.samples import ClassEdit
from tensormachines.core.samples import label_key

router = APIRouter(tags=["Samples"])


def _example(label: str) -> dict[str, Example]:
    return {label: Example(value=label)}


@router.patch("/models/{name}/classes/{label:path}", **STARTS_JOB)
async def rename_class(
    request: Request,
    name: Name,
    label: Annotated[str, Path(description="The class.", openapi_examples=_example("flat"))],
    edit: ClassEdit,
    wait: Wait = False,
) -> Response:
    """Rename a class, or merge it into another, and train a new version."""
    asked = JobRequest(label=label_key(label), new_label=edit.label)
    return await start_job(request, "rename_class", bare_name(name), asked, wait)


@router.patch("/models/{name}/classes", **STARTS_JOB)
async def rename_class_by_query(
    request: Request,
    name: Name,
    label: Annotated[str, Query(description="The class.", openapi_examples=_example("flat"))],
    edit: ClassEdit,
    wait: Wait = False,
) -> Response:
    """The same, with the class in the query."""
    return await rename_class(request, name, label, edit, wait)


@router.delete("/models/{name}/classes/{label:path}", **STARTS_JOB)
async def remove_class(
    request: Request,
    name: Name,
    label: Annotated[str, Path(description="The class.", openapi_examples=_example("slanted"))],
    wait: Wait = False,
) -> Response:
    """Train a new version without a class, and erase its samples and every version that held it."""
    asked = JobRequest(label=label_key(label))
    return await start_job(request, "remove_class", bare_name(name), asked, wait)


@router.delete("/models/{name}/classes", **STARTS_JOB)
async def remove_class_by_query(
    request: Request,
    name: Name,
    label: Annotated[str, Query(description="The class.", openapi_examples=_example("flat"))],
    wait: Wait = False,
) -> Response:
    """The same, with the class in the query."""
    return await remove_class(request, name, label, wait)
