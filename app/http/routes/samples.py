"""A model's samples: list, show, relabel, set aside and erase."""

import asyncio
from collections import Counter
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Path, Query, Request, Response

from tensormachines.app.errors import NotFoundError
from tensormachines.app.http.routes.jobs import (
    STARTS_JOB,
    Limit,
    Offset,
    Wait,
    json_response,
    start_job,
)
from tensormachines.app.http.routes.models import Name, Reference, bare_name
from tensormachines.app.jobs.job import JobRequest
from tensormachines.app.readers import shown_row
from tensormachines.app.schemas.samples import SampleEdit, SamplePage, SamplesEdit, SampleView
from tensormachines.app.store import Store, StoredModel
from tensormachines.app.store.categories import categories_of
from tensormachines.app.store.gallery import Gallery, gallery, stored_samples
from tensormachines.app.store.pictures import as_picture, png_of
from tensormachines.core.errors import DataError
from tensormachines.core.preprocessing.images import shrink
from tensormachines.core.samples import Array, Label, Samples, label_key

router = APIRouter(tags=["Samples"])

SampleId = Annotated[int, Path(ge=1, lt=2**63, description="The sample's id.", examples=[1])]

_ABOUT_SUSPECTS = ("predicted", "probability", "anomaly_score")


def _is_table(found: Gallery) -> bool:
    return len(found.sample_shape) == 1


def _views(store: Store, found: Gallery, ids: list[int]) -> list[dict[str, Any]]:
    rows = _rows(store, found, ids) if ids and _is_table(found) else {}
    return [
        {"id": sample, **entry._asdict(), "in_use": in_use, "suspect": sample in found.suspects}
        | {key: found.suspects.get(sample, {}).get(key) for key in _ABOUT_SUSPECTS}
        | {"values": rows.get(sample)}
        for sample, entry, in_use in zip(ids, *found.held.entries(ids), strict=True)
    ]


def _rows(store: Store, found: Gallery, ids: list[int]) -> dict[int, dict[str, Any]]:
    """Samples from before the model was trained afresh may not be rows of its table."""
    columns = found.columns
    rows = stored_samples(store, found.ref.name, ids, 1, categories_of(columns))
    return {
        sample: shown_row(columns, values) if columns else _numbered(values)
        for sample, (values, _) in rows.items()
        if values.shape == found.sample_shape
    }


def _numbered(values: Array) -> dict[str, Any]:
    return {str(number): value for number, value in enumerate(values.tolist(), 1)}


def _class_counts(found: Gallery) -> list[dict[str, Any]]:
    held = found.held
    totals, used = Counter[Label | None](), Counter[Label | None]()
    for counter, codes in ((totals, held.codes), (used, held.codes[held.is_in_use])):
        for label, count in zip(held.labels, np.bincount(codes).tolist(), strict=False):
            if count:
                counter[label] += count
    labels = sorted(totals, key=lambda label: (label is None, isinstance(label, str), label or 0))
    return [{"label": label, "total": totals[label], "in_use": used[label]} for label in labels]


@router.get("/models/{name}/samples", response_model=SamplePage)
def list_samples(
    request: Request,
    name: Reference,
    label: Annotated[str | None, Query(description="Only this class.")] = None,
    suspect: Annotated[bool | None, Query(description="Only suspects, or only others.")] = None,
    in_use: Annotated[bool | None, Query(description="Only those in use, or not.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Response:
    """List a model's samples, those that are not in use included."""
    store: Store = request.app.state.store
    found = gallery(store, name)
    held, suspects = found.held, np.array(list(found.suspects), int)
    is_wanted = np.full(len(held), True) if in_use is None else held.is_in_use == in_use
    if key := label and label_key(label):
        is_wanted &= held.are_of_class(key)
    ids = held.ids[is_wanted]
    if suspect is not None:
        ids = suspects[np.isin(suspects, ids)] if suspect else ids[~np.isin(ids, suspects)]
    return json_response(
        {
            "samples": _views(store, found, ids[offset : offset + limit].tolist()),
            "total": len(ids),
            "limit": limit,
            "offset": offset,
            "model": found.ref.name,
            "version": found.ref.version,
            "kind": "table" if _is_table(found) else "pictures",
            "editable": found.has_samples,
            "classes": _class_counts(found),
        }
    )


@router.get("/models/{name}/samples/{id}", response_model=SampleView)
def show_sample(request: Request, name: Reference, id: SampleId) -> Response:
    """Show one sample."""
    store: Store = request.app.state.store
    found = gallery(store, name)
    if found.held.missing([id]):
        raise NotFoundError(f"{name!r} has no sample {id}: see GET /models/{name}/samples.")
    return json_response(_views(store, found, [id])[0])


@router.get(
    "/models/{name}/samples/{id}/picture",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}},
)
async def sample_picture(
    request: Request,
    name: Reference,
    id: SampleId,
    max_side: Annotated[int | None, Query(ge=1, description="Reduce it to this size.")] = None,
) -> Response:
    """The stored picture as a PNG file. A matrix is drawn from black to white."""
    store: Store = request.app.state.store
    model = store.resolve(name).name
    values, is_picture = (await asyncio.to_thread(stored_samples, store, model, [id], max_side))[id]
    stored = None if is_picture else await request.app.state.models.get(name)

    def draw() -> bytes:
        levels = as_picture(folded(stored, values)) if stored else values
        return png_of(shrink(levels, max_side) if max_side else levels)

    # A browser's cache is beyond the reach of erasing.
    headers = {"Cache-Control": "no-store"}
    return Response(await asyncio.to_thread(draw), media_type="image/png", headers=headers)


def folded(stored: StoredModel, values: Array) -> Array:
    """A flattened picture in its rows and columns."""
    try:
        picture: Array = stored.model.input_spec.folded(Samples(values[None]))[0]
    except DataError:
        return values
    return picture


async def _edit(
    request: Request, name: str, ids: list[int], edit: SampleEdit, wait: bool
) -> Response:
    asked = JobRequest(ids=ids, new_label=edit.label, in_use=edit.in_use, add_as=edit.add_as)
    return await start_job(request, "edit_samples", bare_name(name), asked, wait)


@router.patch("/models/{name}/samples/{id}", **STARTS_JOB)
async def edit_sample(
    request: Request, name: Name, id: SampleId, edit: SampleEdit, wait: Wait = False
) -> Response:
    """Relabel a sample, set it aside or bring it back, and train a new version."""
    return await _edit(request, name, [id], edit, wait)


@router.patch("/models/{name}/samples", **STARTS_JOB)
async def edit_samples(
    request: Request, name: Name, edit: SamplesEdit, wait: Wait = False
) -> Response:
    """The same for several samples, as one job."""
    return await _edit(request, name, edit.ids, edit, wait)


@router.delete("/models/{name}/samples/{id}", **STARTS_JOB)
async def erase_sample(request: Request, name: Name, id: SampleId, wait: Wait = False) -> Response:
    """Train a new version without a sample, and erase it with every version that used it."""
    return await start_job(request, "erase_samples", bare_name(name), JobRequest(ids=[id]), wait)


@router.delete("/models/{name}/samples", **STARTS_JOB)
async def erase_samples(
    request: Request,
    name: Name,
    id: Annotated[list[int], Query(min_length=1, description="Once for each.", examples=[[2, 4]])],
    wait: Wait = False,
) -> Response:
    """The same for several samples, as one job."""
    return await start_job(request, "erase_samples", bare_name(name), JobRequest(ids=id), wait)
