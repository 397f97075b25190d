"""AutoTSM as the package exports it: with the pretrained networks, which the core cannot fetch."""

from tensormachines.app import networks
from tensormachines.app.processes import child
from tensormachines.core.compute import Compute
from tensormachines.core.estimators import auto


class AutoTSM(auto.AutoTSM):
    __doc__ = auto.AutoTSM.__doc__

    def _compute(self) -> Compute:
        return Compute(threads=child.threads(), networks=networks.run)
