"""Finding, building and running pretrained networks. The core is handed `run`.

Importing this costs nothing: the runtime and the hub's client are imported on first use.
"""

from tensormachines.app.networks.files import use_folder
from tensormachines.app.networks.runtime import run

__all__ = ["run", "use_folder"]
