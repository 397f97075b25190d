"""The parts that requests share, as `app.state`."""

from typing import TYPE_CHECKING

from starlette.datastructures import State

if TYPE_CHECKING:
    from tensormachines.app.http.auth import Guard
    from tensormachines.app.http.metrics import Metrics
    from tensormachines.app.jobs.runner import Runner
    from tensormachines.app.processes.decoders import Decoders
    from tensormachines.app.serving.cache import ModelCache
    from tensormachines.app.settings import Settings
    from tensormachines.app.store import Store


class AppState(State):
    settings: "Settings"
    store: "Store"
    guard: "Guard"
    runner: "Runner"
    models: "ModelCache"
    decoders: "Decoders"
    metrics: "Metrics"

    # Plain attributes: State's own look-up would add several µs to every request.
    __setattr__ = object.__setattr__  # type: ignore[assignment]
