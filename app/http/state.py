"""The parts that requests share, as `app.state`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensormachines.app.http.auth import Guard
    from tensormachines.app.http.metrics import Metrics
    from tensormachines.app.jobs.runner import Runner
    from tensormachines.app.processes.decoders import Decoders
    from tensormachines.app.serving.cache import ModelCache
    from tensormachines.app.settings import Settings
    from tensormachines.app.store import Store


class AppState:
    settings: "Settings"
    store: "Store"
    guard: "Guard"
    runner: "Runner"
    models: "ModelCache"
    decoders: "Decoders"
    metrics: "Metrics"
    arriving_bytes = 0
