"""A version's threshold: show it, keep another without training, and undo that."""

from fastapi import APIRouter, Request, Response

from tensormachines.app.http.routes.jobs import json_response
from tensormachines.app.http.routes.models import Reference, Unneeded
from tensormachines.app.schemas.samples import ThresholdChoice, ThresholdView
from tensormachines.app.store import ModelRef, Store
from tensormachines.app.store.thresholds import KeptThreshold
from tensormachines.core.model.model import Model

router = APIRouter(tags=["Models"])

_STEPS = 1000


def _as_trained(store: Store, ref: ModelRef) -> Model:
    return store.read(ref._replace(threshold=None)).model


def _stranger_scores(model: Model) -> list[float] | None:
    if model.strangers is None:
        return None
    # A stranger gets through at a threshold as often as its score lies below it.
    return [model.strangers.threshold((step + 0.5) / _STEPS) for step in range(_STEPS)]


def _view(ref: ModelRef, model: Model, kept: KeptThreshold | None) -> Response:
    return json_response(
        {
            "model": ref.name,
            "version": ref.version,
            "threshold": kept.value if kept else model.threshold,
            "trained_threshold": model.threshold,
            "kept": kept and kept.asked,
            "ordinary_scores": model.anomaly.ordinary.tolist(),
            "stranger_scores": _stranger_scores(model),
        }
    )


def _keep(store: Store, reference: str, asked: dict[str, float] | None) -> Response:
    with store.database.lock():  # so that no job's version comes in between, without it
        ref = store.resolve(reference)
        model = _as_trained(store, ref)
        kept = KeptThreshold.for_model(model, asked) if asked else None
        with store.database.transaction():
            store.models.keep_threshold(ref.job, kept)
    return _view(ref, model, kept)


@router.get("/models/{name}/threshold", response_model=ThresholdView)
def show_threshold(request: Request, name: Reference) -> Response:
    """The threshold in force, with the held-out scores by which to choose another."""
    store: Store = request.app.state.store
    ref = store.resolve(name)
    return _view(ref, _as_trained(store, ref), store.models.kept_threshold(ref))


@router.put("/models/{name}/threshold", response_model=ThresholdView)
def keep_threshold(
    request: Request, name: Reference, choice: ThresholdChoice, wait: Unneeded = False
) -> Response:
    """Keep a threshold without training. It carries over to later versions."""
    return _keep(request.app.state.store, name, choice.model_dump(exclude_none=True))


@router.delete("/models/{name}/threshold", response_model=ThresholdView)
def undo_threshold(request: Request, name: Reference, wait: Unneeded = False) -> Response:
    """Go back to the threshold that training chose."""
    return _keep(request.app.state.store, name, None)
