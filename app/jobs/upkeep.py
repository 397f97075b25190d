"""Changes to a whole model that need no worker, but concern its jobs: deleting and renaming."""

from tensormachines.app.errors import ConflictError, NoSpaceError
from tensormachines.app.jobs.queue import Queue
from tensormachines.app.store import Store


def delete_model(
    store: Store, queue: Queue, name: str, version: int | None
) -> tuple[list[int], list[str]]:
    """Erase a version or a whole model. Returns the versions and the cancelled jobs."""
    try:
        return _delete(store, queue, name, version)
    except NoSpaceError:  # deleting rows takes room too, so the doomed files make way
        store.models.make_room(name, version)
        return _delete(store, queue, name, version)


def _delete(
    store: Store, queue: Queue, name: str, version: int | None
) -> tuple[list[int], list[str]]:
    models, rows = store.models, queue.rows
    with store.sweeper.transaction():
        if version is not None:
            models.check_droppable(name, version)
        elif not (rows.has_any(name) or models.has_files(name)):
            models.resolve(name)
        versions, ended = models.version_numbers(name), []
        if version is None or versions == [version]:
            ended = [rows.end(job_id, "cancelled") for job_id in rows.active(name)]
            models.drop_whole(name)
            rows.erase_model(name)
        else:
            models.drop(name, versions := [version])
            models.samples.purge(name)
            store.database.mark_for_scrub()
    queue.clear(ended)
    return versions, [job.id for job in ended]


def rename_model(store: Store, queue: Queue, name: str, new: str) -> None:
    with store.database.lock():
        store.resolve(name)
        if new == name:
            return
        is_taken = store.models.version_numbers(new) or queue.rows.active(new)
        if is_taken or queue.other_spelling(new) not in (None, name):
            raise ConflictError(f"The name {new!r} is in use, in some letter case: choose another.")
        if queue.rows.active(name):
            raise ConflictError(
                f"{name!r} has jobs that have not ended: wait for them or cancel them, then "
                "rename it."
            )
        store.models.rename(name, new)
        with store.database.transaction():  # the name may have been a person's
            store.database.mark_for_scrub()
    queue.clear([])
