"""The program that a worker process runs: tasks in, questions and results out, over one socket."""

import contextlib
import tempfile
import time
import traceback
from multiprocessing.connection import Connection

import numpy as np
from threadpoolctl import ThreadpoolController, threadpool_limits

from tensormachines.app.errors import ServiceError
from tensormachines.app.jobs.blas import BlasThreads
from tensormachines.app.jobs.job import JobError, Task
from tensormachines.app.jobs.tasks import run_task
from tensormachines.app.store.disk import reporting_full_disk
from tensormachines.app.store.models import NewVersion
from tensormachines.core.errors import InputError
from tensormachines.core.options import Options
from tensormachines.core.samples import Samples
from tensormachines.core.training.train import train

_PROGRESS_SECONDS = 0.05


class _Remote:
    """The supervisor, at the far end of the socket. Each answer is the share of CPUs for now."""

    def __init__(self, connection: Connection, blas: ThreadpoolController) -> None:
        self._connection, self._blas = connection, BlasThreads(blas)
        self._threads, self._held = 1, 0
        self._stage, self._told = "", 0.0

    def _ask(self, *question: object) -> None:
        self._connection.send(question)
        self._threads = self._connection.recv()
        self._blas.adjust(self._threads, self._held)

    def progress(self, share: float, stage: str) -> None:
        if stage != self._stage or time.monotonic() - self._told > _PROGRESS_SECONDS:
            self._ask("progress", float(share), stage)
            self._stage, self._told = stage, time.monotonic()

    def hold(self, size: int) -> None:
        self._held = size
        self._ask("hold", size)

    def threads(self) -> int:
        return self._threads


def _outcome(task: Task, remote: _Remote) -> NewVersion | Exception:
    tempfile.tempdir = str(task.folder)  # whatever a library spills stays in the store
    try:
        with reporting_full_disk():
            return run_task(task, remote)
    except (InputError, ServiceError) as error:
        # Messages quote file names, which may hold bytes that are not Unicode.
        return type(error)(str(error).encode(errors="backslashreplace").decode())
    except MemoryError:
        return JobError("The job ran out of memory: send fewer or smaller samples.")
    except Exception as error:
        if task.folder.exists():  # else it was cancelled, and its files were taken away
            traceback.print_exc()
        return JobError(f"Training met a fault ({type(error).__name__}): see the service's log.")


def _warm_up() -> None:
    """Pay for imports on first use before a job does."""
    import joblib  # noqa: F401

    pictures = np.random.default_rng(0).integers(256, size=(6, 16, 16), dtype=np.uint8)
    train(Samples(pictures, pictures=True), [0, 1] * 3, Options())


def main(descriptor: int) -> None:
    with threadpool_limits(1):
        _warm_up()
    blas = ThreadpoolController()
    with contextlib.suppress(EOFError, ConnectionError), Connection(descriptor) as connection:
        connection.send("ready")
        while True:
            connection.send(_outcome(connection.recv(), _Remote(connection, blas)))
