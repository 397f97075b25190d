"""Stored models: list, show, choose the served version, rename, erase."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.openapi.models import Example

from tensormachines.app.http.openapi import EXAMPLE_MODEL
from tensormachines.app.http.routes.jobs import Limit, Offset, json_response, moment
from tensormachines.app.jobs import upkeep
from tensormachines.app.schemas.samples import NewName, ServedVersion
from tensormachines.app.schemas.training import (
    Erased,
    ModelPage,
    ModelView,
    Patterns,
    VersionView,
)
from tensormachines.app.store import Store
from tensormachines.app.store.names import split_reference
from tensormachines.core.errors import OptionError

router = APIRouter(tags=["Models"])

_EXAMPLES = {EXAMPLE_MODEL: Example(value=EXAMPLE_MODEL)}
Name = Annotated[str, Path(description="The model's name.", openapi_examples=_EXAMPLES)]
Reference = Annotated[
    str, Path(description="The model's name, or `name:version`.", openapi_examples=_EXAMPLES)
]
Unneeded = Annotated[bool, Query(description="Has no effect: the answer always waits.")]


def bare_name(reference: str) -> str:
    name, version = split_reference(reference)
    if version is not None:
        raise OptionError(
            f"This route takes a name without a version: use {name!r}. To build on version "
            f"{version}, serve it first with PUT /models/{name}/current."
        )
    return name


def _view(summary: dict[str, Any]) -> dict[str, Any]:
    view = {name: summary[name] for name in VersionView.model_fields}
    return view | {"current": bool(view["current"]), "created": moment(view["created"])}


def _show(store: Store, reference: str) -> Response:
    with store.database.snapshot():
        ref = store.resolve(reference)
        versions = {one["version"]: _view(one) for one in store.models.versions(ref.name)}
        report = store.models.report(ref.job)
    is_kept = ref.threshold is not None
    threshold = ref.threshold if is_kept else report["anomaly"]["threshold"]
    details = {"classes": report["classes"], "report": report, "versions": [*versions.values()]}
    details |= {"threshold": threshold, "threshold_is_kept": is_kept}
    return json_response(versions[ref.version] | details)


@router.get("/models", response_model=ModelPage)
def list_models(request: Request, limit: Limit = 100, offset: Offset = 0) -> Response:
    """List the models by name, each with its served version."""
    models = request.app.state.store.models
    views = [_view(summary) for summary in models.page(limit, offset)]
    return json_response(
        {"models": views, "total": models.count(), "limit": limit, "offset": offset}
    )


@router.get("/models/{name}", response_model=ModelView)
def show_model(request: Request, name: Reference) -> Response:
    """Show a model with its report and its versions."""
    return _show(request.app.state.store, name)


@router.get("/models/{name}/patterns", response_model=Patterns)
def show_patterns(request: Request, name: Reference) -> Response:
    """What the learned planes respond to, as small pictures."""
    store: Store = request.app.state.store
    stored = store.read(store.resolve(name))
    patterns = stored.model.patterns.astype(float)
    return json_response(
        {
            "model": stored.name,
            "version": stored.version,
            "labels": stored.model.classes[: len(patterns)] or [None] * len(patterns),
            "patterns": patterns.round(3).tolist(),
        }
    )


@router.put("/models/{name}/current", response_model=ModelView)
def serve_version(
    request: Request, name: Name, choice: ServedVersion, wait: Unneeded = False
) -> Response:
    """Choose the version that answers to the model's name, for example to roll back."""
    store: Store = request.app.state.store
    store.read(store.resolve(f"{bare_name(name)}:{choice.version}"))  # never swap in a damaged one
    store.models.serve(name, choice.version)
    return _show(store, name)


@router.patch("/models/{name}", response_model=ModelView)
def rename_model(request: Request, name: Name, change: NewName, wait: Unneeded = False) -> Response:
    """Rename a model, with its versions, samples and jobs."""
    state = request.app.state
    upkeep.rename_model(state.store, state.runner.queue, bare_name(name), change.name)
    return _show(state.store, change.name)


@router.delete("/models/{name}")
def delete_model(request: Request, name: Reference, wait: Unneeded = False) -> Erased:
    """Erase a model with its samples and cancel its jobs; or erase one version of it."""
    if request.query_params.keys() - {"wait"}:  # `?version=2` must not erase every version
        raise OptionError(
            "This route takes no fields, so nothing was erased: to erase one version, use "
            "DELETE /models/name:version."
        )
    state, (name, version) = request.app.state, split_reference(name)
    versions, jobs = upkeep.delete_model(state.store, state.runner.queue, name, version)
    return Erased(model=name, erased_versions=versions, cancelled_jobs=jobs)
