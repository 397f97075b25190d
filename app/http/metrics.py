"""What /metrics reports."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from http import HTTPMethod
from typing import TYPE_CHECKING

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tensormachines.app.http.state import AppState

if TYPE_CHECKING:
    from tensormachines.app.jobs.job import Job

_REQUEST_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_MOST_UNCOUNTED = 64
_JOB_BUCKETS = (0.1, 0.25, 0.5, 1, 2, 5, 15, 60, 300, 1800)


class Metrics:
    def __init__(self, state: AppState) -> None:
        self._state = state
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "tensormachines_requests",
            "Requests that were answered.",
            ("method", "route", "status"),
            registry=registry,
        )
        self._latency = Histogram(
            "tensormachines_request_seconds",
            "Time from a request's headers to the end of its answer.",
            ("method", "route"),
            buckets=_REQUEST_BUCKETS,
            registry=registry,
        )
        self._jobs = Histogram(
            "tensormachines_job_seconds",
            "Running time of the jobs that ended.",
            ("kind", "status"),
            buckets=_JOB_BUCKETS,
            registry=registry,
        )
        self._series = cache(self._find_series)  # Looking labels up costs more than counting.
        self._uncounted: deque[tuple[str, str | None, int, float]] = deque()
        self._counting_lock = threading.Lock()
        self._answers: dict[str, tuple[int, int]] = {}
        self._answers_lock = threading.Lock()
        ProcessCollector(registry=registry)
        registry.register(self)

    def _find_series(self, method: str, route: str, status: int) -> tuple[Counter, Histogram]:
        return self._requests.labels(method, route, status), self._latency.labels(method, route)

    def count_request(self, method: str, route: str | None, status: int, seconds: float) -> None:
        """route: its template, so that clients cannot add series; None if none was reached."""
        self._uncounted.append((method, route, status, seconds))
        if len(self._uncounted) > _MOST_UNCOUNTED:
            self._count_requests()

    def _count_requests(self) -> None:
        """In a run, they take a fraction of the time that each would take alone."""
        with self._counting_lock:
            while self._uncounted:
                method, route, status, seconds = self._uncounted.popleft()
                method = method if method in HTTPMethod.__members__ else "other"
                counter, latency = self._series(method, route or "other", status)
                counter.inc()
                latency.observe(seconds)

    def count_answers(self, model: str, flags: Sequence[bool]) -> None:
        count, anomalies = len(flags), flags.count(True)
        with self._answers_lock:
            before = self._answers.get(model, (0, 0))
            self._answers[model] = before[0] + count, before[1] + anomalies

    def count_job(self, job: "Job") -> None:
        self._jobs.labels(job.kind, job.status).observe(job.seconds or 0)

    def render(self) -> tuple[bytes, str]:
        self._count_requests()
        return generate_latest(self._registry), CONTENT_TYPE_LATEST

    def collect(self) -> Iterator[Metric]:
        runner, names = self._state.runner, set(self._state.store.models.names())
        budget = runner.budget
        jobs = GaugeMetricFamily("tensormachines_queue_jobs", "Jobs not ended.", labels=["status"])
        for status, count in runner.queue.rows.counts().items():
            jobs.add_metric([status], count)
        yield jobs
        for name, meaning, value in (
            ("workers_ready", "Training workers that are up or resting.", runner.health().ready),
            ("models", "Models in the store.", len(names)),
            ("model_cache_bytes", "Memory of the loaded models.", self._state.models.nbytes),
            ("memory_reserved_bytes", "The memory budget in use.", budget.used + budget.kept),
        ):
            yield GaugeMetricFamily(f"tensormachines_{name}", meaning, value)
        yield from self._of_models(names)

    def _of_models(self, names: set[str]) -> list[Metric]:
        with self._answers_lock:
            self._answers = {name: both for name, both in self._answers.items() if name in names}
            counts = list(self._answers.items())
        labels = ["model"]
        answers = CounterMetricFamily("tensormachines_predictions", "Answers.", labels=labels)
        anomalies = CounterMetricFamily(
            "tensormachines_anomalies", "Answers with is_anomaly.", labels=labels
        )
        share = GaugeMetricFamily(
            "tensormachines_anomaly_share", "Their share since the start.", labels=labels
        )
        for name, (count, flagged) in counts:
            answers.add_metric([name], count)
            anomalies.add_metric([name], flagged)
            share.add_metric([name], flagged / max(count, 1))
        return [answers, anomalies, share]
