"""Jobs on a Dask cluster that shares no disk with the server: the files travel with the task.

Dask cannot stop a task that has begun, so there too the work is done by a LocalWorker.
"""

import itertools
import math
import secrets
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from tensormachines.app.errors import ServiceError
from tensormachines.app.jobs.attempt import Host
from tensormachines.app.jobs.job import InterruptedJobError, JobError, Task, Watcher
from tensormachines.app.jobs.local import LocalWorker
from tensormachines.app.networks import sharing
from tensormachines.app.networks.catalogue import Weights
from tensormachines.app.processes.supervisor import TICK_SECONDS
from tensormachines.app.resources import MemoryBudget, default_memory_budget
from tensormachines.app.store.changes import Change
from tensormachines.app.store.disk import durable_file
from tensormachines.core.errors import InputError

Parcel = list[tuple[str, bytes]]  # file names, each with the next piece of its content
Outcome = tuple[Change, dict[str, bytes]] | Exception

_PARCEL_BYTES = 32 * 2**20
_PROGRESS_TOPIC = "tensormachines-progress"
_CONNECT_SECONDS = 2
_TICKS_BETWEEN_CHECKS = 10

_placing = threading.Lock()
_placed: Counter[str] = Counter()  # this process's tasks on each of the cluster's workers


class DaskWorker:
    """One job's place on the cluster."""

    def __init__(self, scheduler: str) -> None:
        self._scheduler = scheduler
        self._client: Any = None
        self._has_workers = False
        self._key = ""
        self._offered: set[tuple[str, Weights]] = set()
        self._progress: tuple[float, str] = (0, "sending")

    def is_ready(self) -> bool:
        client = self._client
        return client is not None and client.status == "running" and self._has_workers

    def prepare(self) -> bool:
        if self._client is None or self._client.status != "running":
            self._connect()
        try:
            self._has_workers = bool(self._client.nthreads())
        except OSError:
            self.close()
            return False
        if not self._has_workers:
            raise JobError(f"The Dask scheduler {self._scheduler} has no workers.")
        return True

    def _connect(self) -> None:
        try:
            import distributed
        except ImportError:
            raise JobError("`dask_scheduler` is set: install the package's `dask` extra.") from None
        self.close()
        try:
            client: Any = distributed.Client(  # type: ignore[no-untyped-call]
                self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except OSError:
            raise JobError(f"The Dask scheduler {self._scheduler} cannot be reached.") from None
        client.subscribe_topic(_PROGRESS_TOPIC, self._hear)
        self._client = client

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):
                client.close()

    def _hear(self, event: tuple[float, tuple[str, float, str]]) -> None:
        _, (key, share, stage) = event
        if key == self._key:
            self._progress = (share, stage)

    def run(self, task: Task, watcher: Watcher) -> Change:
        from distributed import KilledWorker

        try:
            outcome = self._place_and_run(task, watcher)
        except (CancelledError, KilledWorker, OSError):
            raise InterruptedJobError from None  # the worker or the scheduler went away
        if isinstance(outcome, Exception):
            raise outcome
        new, files = outcome
        for name, content in files.items():
            with durable_file(task.folder / Path(name).name) as file:
                file.write(content)
        return new

    def _place_and_run(self, task: Task, watcher: Watcher) -> Outcome:
        """Files and task go to one worker, so that losing another does this job no harm."""
        threads = self._client.nthreads()
        if not threads:
            raise InterruptedJobError
        with _placing:
            address = min(threads, key=lambda one: _placed[one] / threads[one])
            _placed[address] += 1
        try:
            return self._run_on(address, task, watcher)
        finally:
            with _placing:
                _placed[address] -= 1

    def _share_networks(self, address: str) -> None:
        """Each worker is offered each of this machine's networks once."""
        offered = [one for one in sharing.present() if (address, one) not in self._offered]
        if not offered:
            return
        lacking = self._client.run(sharing.lacking, offered, workers=[address])
        for weights in lacking.get(address, ()):
            if content := sharing.content_of(weights):
                self._client.run(sharing.receive, weights, content, workers=[address])
        self._offered |= {(address, one) for one in offered}

    def _run_on(self, address: str, task: Task, watcher: Watcher) -> Outcome:
        self._key, self._progress = f"tensormachines-{secrets.token_hex(8)}", (0, "sending")
        futures = []
        try:
            self._share_networks(address)
            for parcel in _parcels(task):
                watcher.check()
                futures += self._client.scatter(
                    [parcel], workers=[address], hash=False, timeout=_CONNECT_SECONDS
                )
            future = self._client.submit(
                _run_remotely, task, *futures, key=self._key, workers=[address]
            )
            futures.append(future)
            for tick in itertools.count(1):
                if future.done():
                    break
                # Dask would keep a task whose only worker has retired, in case it comes back.
                if not tick % _TICKS_BETWEEN_CHECKS and address not in self._client.nthreads():
                    raise InterruptedJobError
                watcher.progress(*self._progress)
                watcher.check()
                with suppress(TimeoutError):
                    future.exception(TICK_SECONDS)
            outcome: Outcome = future.result()
            return outcome
        finally:
            for future in futures:  # cancels the task, and frees the samples on the cluster
                future.release()


def _parcels(task: Task) -> Iterator[Parcel]:
    """The input files, a bounded number of bytes at a time."""
    parcel: Parcel = []
    room = _PARCEL_BYTES
    for path in filter(Path.exists, task.inputs):  # the job says which is missing, if it matters
        with path.open("rb") as file:
            while True:
                parcel.append((path.name, piece := file.read(room)))
                room -= len(piece)
                if room:
                    break
                yield parcel
                parcel, room = [], _PARCEL_BYTES
    yield parcel


# What follows runs on the cluster.

_thread = threading.local()


@cache
def _machine(host: Any) -> Host:
    memory = host.memory_manager.memory_limit or default_memory_budget()
    return Host(host.state.nthreads, MemoryBudget(memory))


def _run_remotely(task: Task, *parcels: Parcel) -> Outcome:
    from distributed import get_worker

    host = get_worker()
    key, machine = host.get_current_task(), _machine(host)
    worker = vars(_thread).setdefault("worker", LocalWorker(machine.budget))

    def is_wanted() -> bool:
        # The state changes when the job is cancelled, and when its server dies.
        is_closing = host.status.name in ("closing", "closed")
        return bool(host.state.tasks[key].state == "executing") and not is_closing

    def report(share: float, stage: str) -> None:
        host.log_event(_PROGRESS_TOPIC, (key, share, stage))

    # Dask clears its own folder after a crash.
    with tempfile.TemporaryDirectory(dir=host.local_directory) as name:
        folder = Path(name)
        for file, piece in (piece for parcel in parcels for piece in parcel):
            with (folder / file).open("ab") as opened:
                opened.write(piece)
        here = replace(task.moved_to(folder), memory=machine.budget.job_limit)
        try:
            while not worker.prepare():
                pass
            with machine.attempt(math.inf, is_wanted, report) as attempt:
                new = worker.run(here, attempt)
        except (InputError, ServiceError) as error:
            return error
        return new, {file: (folder / file).read_bytes() for file in new.files}
