import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tensormachines.app.errors import BusyError
from tensormachines.app.jobs import blas
from tensormachines.app.jobs.attempt import Host
from tensormachines.app.resources import MemoryBudget, cpu_quota, default_memory_budget
from tensormachines.core.errors import TooLargeError
from tests.jobs.helpers import until


@pytest.mark.parametrize(
    ("files", "cpus", "memory"),
    [
        ({"cpu.max": "250000 100000\n", "memory.max": "4000\n"}, 3, 3000),
        ({"cpu.max": "max 100000\n", "memory.max": "max\n"}, 16, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1, None),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16, None),
        ({"memory/memory.limit_in_bytes": "8000\n"}, 16, 6000),
        ({"system.slice/tm.service/memory.max": "4000\n", "memory.max": "max\n"}, 16, 3000),
        ({"system.slice/memory.high": "400\n", "system.slice/cpu.max": "200 100\n"}, 2, 300),
        ({"system.slice/other.service/memory.max": "4000\n"}, 16, None),
        ({"memory/old/style/memory.limit_in_bytes": "8000\n"}, 16, 6000),
    ],
)
def test_container_limits_are_read(tmp_path, monkeypatch, files, cpus, memory):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    places = tmp_path, tmp_path / "membership"
    places[1].write_text("4:memory:/old/style\n0::/system.slice/tm.service\n")
    unlimited = default_memory_budget(*places)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (cpu_quota(*places), default_memory_budget(*places)) == (cpus, memory or unlimited)


def test_past_the_budget_a_request_is_refused_and_a_job_waits():
    budget, stages = MemoryBudget(1000), []
    machine = Host(8, budget)

    def attempt():
        return machine.attempt(600, lambda: True, lambda _, stage: stages.append(stage))

    with ThreadPoolExecutor() as pool, attempt() as second:
        assert second.threads() == 8
        with attempt() as first:
            first.hold(800)
            assert (first.threads(), second.threads()) == (4, 4)
            with pytest.raises(BusyError), budget.reserve(300):
                pass
            with pytest.raises(TooLargeError), budget.reserve(1001):
                pass
            waiting = pool.submit(second.hold, 500)
            until(lambda: stages == ["waiting for memory"])
            with budget.reserve(200):
                assert (budget.used, first.threads()) == (1000, 8)
        waiting.result()
        assert budget.used == 500
    assert budget.used == 0


def test_blas_gets_its_share_less_the_cpus_that_others_use(monkeypatch):
    clock, limits = SimpleNamespace(now=0.0, others=0.0), []

    def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(blas, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setattr(blas, "_others_cpu_seconds", lambda: clock.others)
    monkeypatch.setattr(blas.psutil, "cpu_count", lambda: 8)
    controller = SimpleNamespace(limit=lambda **given: limits.append(given["limits"]))

    blas.BlasThreads(controller).adjust(share=8, job_bytes=2**30)
    threads = blas.BlasThreads(controller)
    for seconds, busy_cpus, share in ((0.2, 0, 8), (1, 0, 8), (1, 0, 4), (1, 3, 8), (1, 8, 8)):
        clock.now += seconds
        clock.others += seconds * busy_cpus
        threads.adjust(share, job_bytes=2**20)
    assert limits == [8, 1, 8, 4, 5, 1]
