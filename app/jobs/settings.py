"""Settings of training and of the store."""

from pathlib import Path

from pydantic import BaseModel, ByteSize, Field

from tensormachines.app.resources import cpu_quota, default_memory_budget


class JobSettings(BaseModel, defer_build=True):
    workers: int = Field(
        default_factory=lambda: min(cpu_quota(), 4),
        ge=1,
        description="Training processes; with Dask, jobs sent at once. By default one for each "
        "CPU, up to 4.",
    )
    worker_idle_timeout: float = Field(
        default=600,
        gt=0,
        description="Seconds without a job after which a training process ends, and frees its "
        "memory. The next job starts it again.",
    )
    memory_budget: ByteSize = Field(
        default_factory=lambda: ByteSize(default_memory_budget()),
        gt=0,
        description="Memory that jobs and requests share, such as 4GiB. By default three quarters "
        "of the machine's or container's memory.",
    )
    job_timeout: float = Field(default=3600, gt=0, description="Seconds that one job may run.")
    max_tries: int = Field(
        default=5, ge=1, description="How often a job is started before crashes make it fail."
    )
    max_queue: int = Field(default=1000, ge=1, description="Jobs that may wait to be run.")
    keep_versions: int = Field(
        default=10, ge=1, description="Versions kept of each model. The served one always stays."
    )
    keep_jobs: int = Field(default=10_000, ge=1, description="Ended jobs that stay listed.")
    min_free_space: ByteSize = Field(
        default=ByteSize(256 * 2**20),
        description="Uploads are refused if they would leave less than this on the store's disk.",
    )
    dask_scheduler: str | None = Field(
        default=None,
        description="Address of a Dask scheduler, such as tcp://10.0.0.5:8786. Jobs then run on "
        "its workers.",
    )
    networks: Path | None = Field(
        default=None,
        description="A folder of pretrained networks, searched by file name before the model hub. "
        "It may be read-only.",
    )
