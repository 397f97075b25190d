"""The inside of a training worker."""

import gc
import tempfile
import time
import traceback

import numpy as np
from threadpoolctl import threadpool_limits

from tensormachines.app.errors import ServiceError, UnavailableError
from tensormachines.app.jobs.blas import BlasThreads
from tensormachines.app.jobs.job import JobError, Task
from tensormachines.app.jobs.tasks import run_task
from tensormachines.app.processes import child
from tensormachines.app.store.changes import Change
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.core.compute import thread_pools
from tensormachines.core.errors import InputError, NetworkError
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import train

_PROGRESS_SECONDS = 0.05


class _Remote:
    """The supervisor, at the far end of the socket."""

    def __init__(self) -> None:
        self._blas = BlasThreads(thread_pools())
        self._held = 0
        self._stage, self._told = "", 0.0

    def _tell(self, *message: object) -> None:
        child.tell(*message)
        self._blas.adjust(child.threads(), self._held)

    def progress(self, share: float, stage: str) -> None:
        if stage != self._stage or time.monotonic() - self._told > _PROGRESS_SECONDS:
            self._tell("progress", float(share), stage)
            self._stage, self._told = stage, time.monotonic()

    def hold(self, size: int) -> None:
        self._held = size
        self._tell("hold", size)

    def threads(self) -> int:
        return child.threads()


def work(task: Task) -> Change:
    tempfile.tempdir = str(task.folder)  # whatever a library spills stays in the store
    try:
        with reporting_full_disk():
            return run_task(task, _Remote())
    except (InputError, ServiceError):
        raise
    except NetworkError as error:
        raise UnavailableError(str(error)) from None
    except MemoryError:
        raise JobError("The job ran out of memory: send fewer or smaller samples.") from None
    except Exception as error:
        if task.folder.exists():  # else it was cancelled, and its files were taken away
            traceback.print_exc()
        fault = type(error).__name__
        raise JobError(f"Training met a fault ({fault}): see the service's log.") from None


def warm_up() -> None:
    """Pay for imports on first use before a job does."""
    import zstandard  # noqa: F401

    pictures = np.random.default_rng(0).integers(256, size=(6, 16, 16), dtype=np.uint8)
    with threadpool_limits(1):
        train(Samples(pictures, pictures=True), [0, 1] * 3, Options())
    thread_pools()
    gc.freeze()  # else listing many samples sets off collections that walk all the modules
