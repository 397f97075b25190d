"""Where a network's file is: in the `networks` folder, in the hub's cache, or still on the hub."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from tensormachines.app.networks import hub
from tensormachines.app.networks.catalogue import Weights
from tensormachines.core.errors import NetworkError

FOLDER_VARIABLE = "TENSORMACHINES_NETWORKS"


def use_folder(folder: Path | None) -> None:
    """Search this folder first, here and in the processes that are started from now on."""
    if folder is not None:
        os.environ[FOLDER_VARIABLE] = str(folder.expanduser().resolve())


def networks_folder() -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder).expanduser() if folder else None


def is_intact(path: Path, weights: Weights) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == weights.sha256
    except OSError:
        return False


def received_copy(weights: Weights) -> Path:
    """Where a cluster's worker keeps what the server has sent it."""
    return hub.own_cache() / weights.sha256[:16] / weights.file


def copies(weights: Weights) -> Iterator[Path]:
    folder = networks_folder()
    places = [*([folder / weights.file] if folder else []), received_copy(weights)]
    yield from filter(os.path.exists, places)
    yield from hub.cached_copies(weights)


def find(weights: Weights) -> Path | None:
    """An intact copy on this machine."""
    return next((path for path in copies(weights) if is_intact(path, weights)), None)


def fetch(weights: Weights, progress: hub.Progress | None = None, insist: bool = False) -> Path:
    """An intact copy, downloaded if need be. insist: ask even a hub that has lately failed."""
    if path := find(weights):
        return path
    try:
        return hub.download(weights, progress, lambda path: is_intact(path, weights), insist)
    except hub.HubError as error:
        damaged = "".join(
            f"{path} is unreadable or has the wrong checksum, and " for path in copies(weights)
        )
        raise NetworkError(
            f"The network {weights.title}, for {weights.purpose}, is not available: "
            f"{damaged}{error}. Run `tensormachines networks --fetch` once the model hub can be "
            "reached. Or run `tensormachines networks --to FOLDER` on a connected machine, copy "
            f"the folder here, and name it in the setting `networks` ({FOLDER_VARIABLE})."
        ) from error
