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

_MOST_THREADS = 8

# By name, and whether it runs on several threads.
_sessions: dict[tuple[str, bool], Any] = {}
_locks = {name: threading.Lock() for name in NETWORKS}


def run(name: str, values: Array, progress: Progress | None = None) -> list[Array]:
    """The core's `Networks`. It may download and load, so keep it off the event loop.

    A caller that is not the main thread is taken for one of several, which share the CPUs.
    """
    is_alone = threading.current_thread() is threading.main_thread() and child.has_all_cpus()
    session = _sessions.get((name, is_alone)) or _load(name, is_alone, progress)
    outputs: list[Array] = session.run(None, {"picture": values})
    return outputs


def _load(name: str, threaded: bool, progress: Progress | None) -> Any:
    with _locks[name]:
        if (name, threaded) not in _sessions:
            _sessions[name, threaded] = _open(name, threaded, progress)
    return _sessions[name, threaded]


def _open(name: str, threaded: bool, progress: Progress | None) -> Any:
    network = NETWORKS[name]
    weights = files.fetch(network.weights, progress)
    child.keep(network.memory)
    if os.path.exists(kept := graphs.kept_graph(name)):  # noqa: PTH110
        with suppress(Exception):  # A damaged graph is built again.
            return session_of(str(kept), threaded)
    return session_of(graphs.build_graph(name, weights), threaded)


def session_of(graph: str | bytes, threaded: bool = False) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, as the runtime starts
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = min(cpu_quota(), _MOST_THREADS) if threaded else 1
    # Threads must spin between small operators to gain anything, but not between runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
