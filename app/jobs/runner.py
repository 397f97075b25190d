"""Serves the queue: one thread for each worker, and one that clears up after dead processes."""

import asyncio
import logging
import math
import signal
import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from tensormachines.app.errors import NoSpaceError, NotFoundError, ServiceError
from tensormachines.app.jobs.attempt import Host
from tensormachines.app.jobs.commit import is_outdated
from tensormachines.app.jobs.job import (
    FRESH_KINDS,
    Conditions,
    InterruptedJobError,
    Job,
    JobError,
    JobRequest,
    Kind,
    Task,
    Worker,
)
from tensormachines.app.jobs.local import LocalWorker
from tensormachines.app.jobs.pool import Pool
from tensormachines.app.jobs.queue import Queue
from tensormachines.app.jobs.targets import check_target
from tensormachines.app.resources import MemoryBudget, cpu_quota
from tensormachines.app.store import Store
from tensormachines.app.store.changes import Holdings
from tensormachines.app.store.disk import remove_folder
from tensormachines.core.errors import InputError

if TYPE_CHECKING:
    from tensormachines.app.settings import Settings

logger = logging.getLogger("tensormachines.jobs")

# What happens in this process wakes its threads at once; this is for what other processes do.
_POLL_SECONDS = 0.25
_RETRY_SECONDS = 1.0


class WorkerHealth(NamedTuple):
    """`ready` counts the workers that are up, busy or not, and those that rest."""

    backend: str
    configured: int
    ready: int
    busy: int
    problem: str | None


class Runner:
    def __init__(
        self, settings: "Settings", store: Store, on_job_end: Callable[[Job], None]
    ) -> None:
        self.queue = Queue(store, settings, self._ended)
        self.budget = MemoryBudget(settings.memory_budget)
        self._settings, self._store, self._on_job_end = settings, store, on_job_end
        self._machine = Host(cpu_quota(), self.budget)
        self._pool = _new_pool(settings, self.budget)
        self._problems: dict[Worker, str] = {}
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()
        self._draining = False
        self._job_ended = asyncio.Event()

    async def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._store.join()
        for note in self._store.notes():
            logger.warning("%s", note)
        self._drain_on_signals()
        if not self._store.models.names():  # Then training is all that can come first.
            self._pool.need(self._pool.workers[0])
        self._threads = [threading.Thread(target=self._tidy, daemon=True)] + [
            threading.Thread(target=self._serve, args=[worker], daemon=True)
            for worker in self._pool.workers
        ]
        for thread in self._threads:
            thread.start()

    async def stop(self) -> None:
        """Running jobs go back into the queue, and the try does not count."""
        self._stopping.set()
        self._pool.wake_all()
        for thread in self._threads:
            await asyncio.to_thread(thread.join)
        self._store.leave()
        with suppress(ServiceError, OSError, sqlite3.Error):  # the log keeps it for the next start
            self._store.database.checkpoint(empty_log=True)

    def _drain_on_signals(self) -> None:
        """uvicorn stops the app only after the last answer, so those who wait must be let go."""
        if threading.current_thread() is not threading.main_thread():
            return
        handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGTERM, signal.SIGINT)}
        chained = {int(stop): handler for stop, handler in handlers.items() if callable(handler)}

        def drain(number: int, frame: FrameType | None) -> None:
            self._draining = True
            chained[number](number, frame)

        for number in chained:
            signal.signal(number, drain)

    def health(self) -> WorkerHealth:
        return WorkerHealth(
            "dask" if self._settings.dask_scheduler else "local",
            len(self._pool.workers),
            self._pool.count_ready(),
            len(self._machine.attempts),
            next(iter(self._problems.copy().values()), None),
        )

    async def submit(
        self, kind: Kind, name: str, request: JobRequest, folder: Path, conditions: Conditions
    ) -> Job:
        job = await asyncio.to_thread(self.queue.submit, kind, name, request, folder, conditions)
        self._pool.wake_next()
        return job

    async def wait(self, job: Job) -> Job:
        """The job once it has ended, or as it stands if the service is told to stop first."""
        while not self.queue.is_settled(job := self.queue.rows.get(job.id)) and not self._draining:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._job_ended.wait(), _POLL_SECONDS)
        return job

    def _ended(self, job: Job) -> None:
        self._loop.call_soon_threadsafe(self._wake_waiters)
        # The error's text may name people's files, and a log is beyond the reach of erasing.
        logger.info(
            "job=%s kind=%s model=%s status=%s version=%s error=%s seconds=%.3f tries=%d",
            *(job.id, job.kind, job.model, job.status, job.version or "-"),
            *(job.error_type or "-", job.seconds, job.tries),
        )
        self._on_job_end(job)

    def _wake_waiters(self) -> None:
        self._job_ended.set()
        self._job_ended = asyncio.Event()

    def _tidy(self) -> None:
        due = True
        while not self._stopping.is_set():
            try:
                if due or self._store.abandoned_scratch():
                    self.queue.recover()
                self._store.sweeper.collect()
                self._store.database.scrub()
                self._store.database.checkpoint()
                due = False
            except Exception as error:
                if not due:
                    logger.error("Clearing up the store failed, and will be retried: %s", error)
                due = True
            self._stopping.wait(_RETRY_SECONDS)

    def _serve(self, worker: Worker) -> None:
        while not self._stopping.is_set():
            try:
                self._step(worker)
            except Exception as error:
                if self._problems.get(worker) != str(error):
                    logger.error("%s", error, exc_info=not isinstance(error, ServiceError))
                self._problems[worker] = str(error)
                self._stopping.wait(_RETRY_SECONDS)
        worker.close()

    def _step(self, worker: Worker) -> None:
        pool = self._pool
        has_work = worker is pool.next_worker() and self.queue.has_work()
        if has_work or worker in self._problems:
            pool.need(worker)
        if pool.rests(worker):
            worker.close()
        elif worker.prepare():
            self._problems.pop(worker, None)
        else:
            return
        if not (has_work and (claimed := self.queue.claim())):
            pool.sleep(worker, _POLL_SECONDS)
            return
        pool.busy.add(worker)
        try:
            pool.wake_next()
            self._run(worker, *claimed)
        finally:
            pool.need(worker)
            pool.busy.remove(worker)

    def _run(self, worker: Worker, job: Job, request: JobRequest) -> None:
        def is_wanted() -> bool:
            return not self._stopping.is_set() and self.queue.owns(job)

        def report(share: float, stage: str) -> None:
            with suppress(NoSpaceError):
                self.queue.set_progress(job, share, stage)

        task = None
        try:
            task = self._task(job, request)
            with self._machine.attempt(self._settings.job_timeout, is_wanted, report) as attempt:
                change = worker.run(task, attempt)
            self.queue.succeed(job, task, change)
        except Exception as error:
            self._stopped(job, task, error)
        with suppress(NotFoundError):
            if self.queue.rows.get(job.id).status == "cancelled":  # its worker may have written
                remove_folder(self._store.job_folder(job.id))

    def _task(self, job: Job, request: JobRequest) -> Task:
        models, folder, holdings = self._store.models, self._store.job_folder(job.id), Holdings()
        with self._store.database.snapshot():
            if job.kind not in FRESH_KINDS:
                check_target(models, job.kind, job.model, request)
            if (version := models.next_version(job.model)) > 1:
                holdings = models.holdings(job.model)
        limits, memory = self._settings.limits, self.budget.job_limit
        return Task(job.kind, job.model, version, request, folder, holdings, limits, memory)

    def _stopped(self, job: Job, task: Task | None, error: Exception) -> None:
        with self._store.database.snapshot():
            built_on_the_past = task and is_outdated(self._store.models, task)
        if built_on_the_past:  # which may be why it failed
            self.queue.release(job, self._store.owner, counts=False)
        elif isinstance(error, InputError | ServiceError):
            self._give_up(job, error)
        else:
            logger.error("job=%s met a fault", job.id, exc_info=error)
            self._give_up(job, JobError("The service met a fault of its own: see its log."))

    def _give_up(self, job: Job, error: Exception) -> None:
        """Keep at it until the row is written, or the job would stay `running` for good."""
        if isinstance(error, NoSpaceError):
            remove_folder(self._store.job_folder(job.id))  # makes room for the row
        while True:
            try:
                if isinstance(error, InterruptedJobError):
                    counts = not (self._draining or self._stopping.is_set())
                    return self.queue.release(job, self._store.owner, counts=counts)
                return self.queue.fail(job, error)
            except NoSpaceError:
                if not self.queue.owns(job) or self._stopping.wait(_RETRY_SECONDS):
                    return None


def _new_pool(settings: "Settings", budget: MemoryBudget) -> Pool:
    if not settings.dask_scheduler:
        workers: list[Worker] = [LocalWorker(budget) for _ in range(settings.workers)]
        return Pool(workers, settings.worker_idle_timeout)
    from tensormachines.app.jobs.dask import DaskWorker

    # These hold only a connection, and must keep it to report on the cluster.
    return Pool([DaskWorker(settings.dask_scheduler) for _ in range(settings.workers)], math.inf)
