"""One job from start to end, inside a worker process: change the samples, train, write."""

import time
from collections.abc import Callable
from contextlib import closing

from tensormachines.app.jobs import edits, imports, uploads
from tensormachines.app.jobs.draft import Draft
from tensormachines.app.jobs.job import TRAIN_END, JobControl, Kind, Task
from tensormachines.app.jobs.labels import name_the_unlabelled
from tensormachines.app.jobs.training import train_version
from tensormachines.app.store.blobs import Spool
from tensormachines.app.store.changes import Change

_STEPS: dict[Kind, Callable[[Draft, JobControl], None]] = {
    "train": uploads.train_afresh,
    "add_samples": uploads.add_samples,
    "retrain": edits.retrain,
    "edit_samples": edits.edit_samples,
    "erase_samples": edits.erase_samples,
    "rename_class": edits.rename_class,
    "remove_class": edits.remove_class,
}


def run_task(task: Task, control: JobControl) -> Change:
    started = time.perf_counter()
    control.hold(_reading_bytes(task))
    control.progress(0, "reading")
    with closing(Spool(task.folder / "spool")) as spool:
        draft = Draft(task, spool)
        if task.kind == "import":
            return imports.import_model(draft, control)
        _STEPS[task.kind](draft, control)
        name_the_unlabelled(draft)
        model = train_version(draft, control, started) if _needs_training(draft) else None
        if model and model.left_out and task.kind == "add_samples":
            uploads.check_faces_found(draft, model)
        control.progress(TRAIN_END, "storing")
        return draft.change(model)


def _reading_bytes(task: Task) -> int:
    """A guess, until the samples can be counted. Large uploads are photos, which shrink."""
    files = task.inputs - {*task.holdings.packs}
    return min(2 * sum(file.stat().st_size for file in files if file.exists()), task.memory // 2)


def _needs_training(draft: Draft) -> bool:
    if not draft.is_fresh and draft.task.holdings.in_use is None:
        return False
    if draft.erasure and draft.erasure.is_in_every_version:
        return True
    # The served version may name a removed class without a sample of it, and then goes too.
    return draft.task.kind in ("train", "retrain", "remove_class") or (
        draft.listing() != draft.before
    )
