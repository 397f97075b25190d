"""Putting what a worker has made into the store."""

from contextlib import suppress

from tensormachines.app.errors import DamagedError, NotFoundError
from tensormachines.app.jobs.job import FRESH_KINDS, Job, Task
from tensormachines.app.store import Store, read_model_file
from tensormachines.app.store.changes import NEW_MODEL_FILE, Change, NewVersion
from tensormachines.app.store.models import Models
from tensormachines.app.store.thresholds import RATES, KeptThreshold, carried_over


def is_outdated(models: Models, task: Task) -> bool:
    """Whether a rollback or a deletion has changed what the task builds on."""
    try:
        now = models.holdings(task.name)
    except NotFoundError:
        return False
    if task.kind in FRESH_KINDS:
        return now.packs != task.holdings.packs
    return now != task.holdings


def commit(
    store: Store, job: Job, task: Task, change: Change, keep_versions: int
) -> list[int] | None:
    """Use the sweeper's transaction. Returns the versions that were erased, if it erases."""
    models, name = store.models, task.name
    threshold = _threshold(store, task, change.version) if change.version else None
    models.apply(name, job.id, change, task.folder)
    if threshold:
        models.keep_threshold(job.id, threshold)
    erased = models.erase(name, change.erasure) if change.erasure else None
    if change.version:
        models.drop(name, models.version_numbers(name)[:-keep_versions])
    models.samples.purge(name, change.erasure.ids if change.erasure else ())
    models.samples.forget_labels(name, change.erasure.labels if change.erasure else [])
    return erased


def _threshold(store: Store, task: Task, new: NewVersion) -> KeptThreshold | None:
    """That of the served version, for the new one, but an import answers as it did elsewhere."""
    if task.kind == "import":
        return new.threshold
    if task.holdings.model_file is None or task.request.options.keys() & RATES:
        return None
    served = store.resolve(task.name)
    if (kept := store.models.kept_threshold(served)) is None:
        return None
    old = None
    with suppress(DamagedError):
        old = store.read(served).model
    model = read_model_file(task.folder / NEW_MODEL_FILE).model
    return carried_over(kept, store.models.report(served.job), old, model)
