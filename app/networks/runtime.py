"""Runs networks in ONNX Runtime. Each is loaded once a process, and any thread may use it."""

import os
import threading
from contextlib import suppress
from typing import Any

from tensormachines.app.networks import files, graphs
from tensormachines.app.networks.catalogue import NETWORKS
from tensormachines.app.networks.hub import Progress
from tensormachines.app.processes import child
from tensormachines.app.resources import cpu_quota
from tensormachines.core.originals import Array

_sessions: dict[str, Any] = {}
_locks = {name: threading.Lock() for name in NETWORKS}


def run(name: str, values: Array, progress: Progress | None = None) -> list[Array]:
    """The core's `Networks`. It may download and load, so keep it off the event loop."""
    session = _sessions.get(name) or load(name, progress)
    outputs: list[Array] = session.run(None, {session.get_inputs()[0].name: values})
    return outputs


def load(name: str, progress: Progress | None = None) -> Any:
    with _locks[name]:
        if name not in _sessions:
            _sessions[name] = _open(name, progress)
    return _sessions[name]


def _open(name: str, progress: Progress | None) -> Any:
    network = NETWORKS[name]
    weights = files.fetch(network.weights, progress)
    child.keep(network.memory)
    if os.path.exists(kept := graphs.kept_graph(name)):  # noqa: PTH110
        with suppress(Exception):  # A damaged graph is built again.
            return session_of(str(kept), network.threaded)
    return session_of(graphs.build_graph(name, weights), network.threaded)


def session_of(graph: str | bytes, threaded: bool = False) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the runtime starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = min(cpu_quota(), 8) if threaded else 1
    # Spinning threads would take the CPUs from the other processes of the service.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
