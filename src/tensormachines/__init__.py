"""Support tensor machines, as scikit-learn estimators and as a web service."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tensormachines.app.estimator import AutoTSM
    from tensormachines.app.loading import load
    from tensormachines.core.estimators import LLSTSTM, NLSTSTM, OCSTM, STM, TSTM

__all__ = ["LLSTSTM", "NLSTSTM", "OCSTM", "STM", "TSTM", "AutoTSM", "load"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the serving process never pays for importing scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"load": "app.loading", "AutoTSM": "app.estimator"}.get(name, "core.estimators")
    return getattr(import_module(f"{__name__}.{home}"), name)
