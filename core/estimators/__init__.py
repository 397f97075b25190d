"""scikit-learn estimators over the engine."""

from tensormachines.core.estimators.machines import LLSTSTM, NLSTSTM, OCSTM, STM, TSTM

__all__ = ["LLSTSTM", "NLSTSTM", "OCSTM", "STM", "TSTM"]
