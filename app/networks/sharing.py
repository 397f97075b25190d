"""Handing this machine's networks to a cluster's worker, which may reach no hub."""

from contextlib import suppress

from tensormachines.app.networks import files, graphs
from tensormachines.app.networks.catalogue import WEIGHTS, Weights


def present() -> list[Weights]:
    """A quick look, without the checksums."""
    return [weights for weights in WEIGHTS if any(files.copies(weights))]


def lacking(offered: list[Weights]) -> list[Weights]:
    return [weights for weights in offered if not files.find(weights)]


def content_of(weights: Weights) -> bytes | None:
    path = files.find(weights)
    return path.read_bytes() if path else None


def receive(weights: Weights, content: bytes) -> None:
    """A worker that cannot write to its cache goes without, and its reports say so."""
    with suppress(OSError):
        graphs.keep(content, files.received_copy(weights))
