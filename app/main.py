"""The app: `uvicorn app.main:app`, or `create_app(settings)`."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from tensormachines.app import networks
from tensormachines.app.http.auth import Guard
from tensormachines.app.http.metrics import Metrics
from tensormachines.app.http.middleware import Gateway, Prefix
from tensormachines.app.http.openapi import DESCRIPTION, describe, refuse_unknown_query
from tensormachines.app.http.problems import error_response
from tensormachines.app.http.routes import (
    classes,
    console,
    exports,
    health,
    jobs,
    models,
    predict,
    previews,
    samples,
    thresholds,
    train,
    v2,
    verify,
)
from tensormachines.app.http.state import AppState
from tensormachines.app.http.tensors import HEADER_LENGTH
from tensormachines.app.jobs.runner import Runner
from tensormachines.app.processes.decoders import Decoders
from tensormachines.app.serving.cache import ModelCache
from tensormachines.app.settings import Settings
from tensormachines.app.store import Store
from tensormachines.app.tuning import tune_process

logger = logging.getLogger("tensormachines")

_ROUTES = (
    *(train, predict, verify, jobs, models, thresholds, samples, classes, v2, health),
    *(exports, console, previews),
)


def create_app(settings: Settings) -> FastAPI:
    networks.use_folder(settings.networks)
    app = FastAPIOffline(
        title="tensormachines",
        version=version("tensormachines"),
        description=DESCRIPTION,
        lifespan=_lifespan,
        dependencies=[Depends(refuse_unknown_query)],
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        swagger_ui_parameters={"defaultModelsExpandDepth": 0},
        exception_handlers={HTTPException: _refuse, RequestValidationError: _refuse},
    )
    state = AppState()
    app.state = state  # type: ignore[assignment]
    state.settings = settings
    state.store = Store.open(settings.store)
    state.models = ModelCache(state.store, settings.model_cache_bytes)
    state.metrics = Metrics(state)
    for routes in _ROUTES:
        app.include_router(routes.router)
    app.add_middleware(Gateway)
    if settings.cors_origins:  # Outside the gateway: a preflight has no key, and errors need CORS.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins.split(","),
            allow_methods=["*"],
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=["Location", "Retry-After", "Content-Disposition", HEADER_LENGTH],
        )
    if settings.root_path:
        app.add_middleware(Prefix, root_path=settings.root_path)
    describe(app)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    return error_response(request, error)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    state = app.state
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(logging.INFO)
    tune_process()
    state.guard = Guard(state.settings, _main_key(state.settings, state.store))
    state.runner = Runner(state.settings, state.store, state.metrics.count_job)
    state.decoders = Decoders(
        state.settings.decoders,
        state.settings.decode_timeout,
        state.runner.budget,
        lambda: state.runner.health().busy,
    )
    await state.runner.start()
    sweeping = asyncio.create_task(state.models.keep_sweeping())
    try:
        yield
    finally:
        sweeping.cancel()
        state.decoders.stop()
        await state.runner.stop()


def _main_key(settings: Settings, store: Store) -> str:
    if settings.api_key:
        return settings.api_key.get_secret_value()
    is_new = not (store.root / "api_key").exists()
    key = store.api_key()
    needed_by = "all clients" if settings.predict_key else "other users and machines"
    # Logs are kept and passed on, so they get the key only once.
    if is_new or sys.stderr.isatty():
        logger.info("API key, needed by %s: %s", needed_by, key)
    else:
        logger.info("`tensormachines key` prints the key that %s need.", needed_by)
    return key


def __getattr__(name: str) -> FastAPI:
    # Made on demand, so that importing this module opens no store.
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    app = globals()["app"] = create_app(Settings())
    return app
