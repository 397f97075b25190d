"""The parts that requests share, as `app.state`."""

from typing import TYPE_CHECKING

from starlette.datastructures import State

if TYPE_CHECKING:
    from tensormachines.app.auth import Guard
    from tensormachines.app.jobs.runner import Runner
    from tensormachines.app.metrics import Metrics
    from tensormachines.app.serving.cache import ModelCache
    from tensormachines.app.serving.decoders import Decoders
    from tensormachines.app.settings import Settings
    from tensormachines.app.store import Store


class Parts(State):
    settings: "Settings"
    store: "Store"
    guard: "Guard"
    runner: "Runner"
    models: "ModelCache"
    decoders: "Decoders"
    metrics: "Metrics"

    # Plain attributes: State's own look-up would add several µs to every request.
    __setattr__ = object.__setattr__  # type: ignore[assignment]
