"""GET /health and /metrics."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field

from tensormachines.app.http.state import AppState
from tensormachines.app.schemas.answering import Answer

router = APIRouter(tags=["Service"])


class Workers(Answer):
    backend: str = Field(description="Where jobs run: on this machine, or on Dask.")
    configured: int = Field(description="How many there should be.")
    ready: int = Field(description="How many have started, or rest until a job comes.")
    busy: int = Field(description="How many are training.")


class Health(Answer):
    status: Literal["ok", "failing"] = Field(description="`failing` comes with status 503.")
    problems: list[str] = Field(description="What is wrong with the store or the workers.")
    notes: list[str] = Field(description="What needs a look, though the service works.")
    version: str = Field(description="The release.")
    store: Literal["ok", "failing"] = Field(description="Whether the store can take work.")
    workers: Workers = Field(description="The training workers.")


def check(state: AppState) -> dict[str, Any]:
    store = state.store.problem(state.settings.min_free_space)
    workers = state.runner.health()
    problems = [problem for problem in (store, workers.problem) if problem]
    return {
        "status": "failing" if problems else "ok",
        "problems": problems,
        "notes": state.store.notes(),
        "store": "failing" if store else "ok",
        "workers": {name: getattr(workers, name) for name in Workers.model_fields},
    }


@router.get(
    "/health",
    summary="Check the store and the workers",
    responses={200: {"model": Health}, 503: {"model": Health}},
)
def health(request: Request, response: Response) -> Any:
    found = check(request.app.state)
    response.status_code = 503 if found["problems"] else 200
    return found | {"version": request.app.version}


@router.get(
    "/metrics",
    summary="Metrics for Prometheus",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def metrics(request: Request) -> Response:
    text, media_type = request.app.state.metrics.render()
    return Response(text, media_type=media_type)
