"""Builds a network's graph from its weights, and keeps it on disk for the next process."""

import hashlib
import os
import time
from contextlib import suppress
from importlib import import_module, resources
from pathlib import Path

from tensormachines.app.networks.catalogue import NETWORKS
from tensormachines.app.networks.hub import own_cache

# Another release may share the cache, so its graphs are left for a while.
_STALE_SECONDS = 7 * 24 * 3600


def kept_graph(name: str) -> Path:
    """Where the graph is kept. The file's name covers everything that decides its content."""
    network = NETWORKS[name]
    modules = (resources.files(__package__) / f"{one}.py" for one in (network.builder, "building"))
    source = b"".join(module.read_bytes() for module in modules)
    recipe = f"{network.weights.sha256} {sorted(network.arguments.items())}".encode()
    return own_cache() / name / f"{hashlib.sha256(source + recipe).hexdigest()[:16]}.onnx"


def build_graph(name: str, weights: Path) -> bytes:
    """Also keeps it, where the cache can be written."""
    network = NETWORKS[name]
    builder = import_module(f"{__package__}.{network.builder}")
    graph: bytes = builder.build(weights, **network.arguments).SerializeToString()
    with suppress(OSError):
        keep(graph, kept_graph(name))
    return graph


def keep(content: bytes, path: Path) -> None:
    """Written whole or not at all. Old files beside it are removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    for other in path.parent.iterdir():
        if time.time() - other.stat().st_mtime > _STALE_SECONDS:
            other.unlink()
