"""Whether a model has what a job is to change, said before the job is queued and when it starts."""

from tensormachines.app.errors import ConflictError, NotFoundError
from tensormachines.app.jobs.job import JobRequest, Kind
from tensormachines.app.store.models import Models

_IDS_SHOWN = 10


def check_target(models: Models, kind: Kind, name: str, request: JobRequest) -> None:
    holdings, served = models.holdings(name), models.resolve(name).version
    naming = models.versions_holding(name, request.label, []) if request.label else []
    # What such a version does not use can be erased without training.
    spares_served = kind == "erase_samples" or (kind == "remove_class" and served not in naming)
    if holdings.in_use is None and not spares_served:
        raise ConflictError(
            f"Version {served} of {name!r} has no stored samples, as it was imported without them "
            "or they were lost, so it cannot be changed: train it afresh with POST /train."
        )
    if kind in ("add_samples", "retrain"):
        return
    held = holdings.held_samples()
    if missing := held.missing(request.ids):
        shown = ", ".join(map(str, missing[:_IDS_SHOWN]))
        raise NotFoundError(f"{name!r} has no sample {shown}: see GET /models/{name}/samples.")
    if request.ids or held.are_of_class(request.label).any() or (kind == "remove_class" and naming):
        return
    raise NotFoundError(f"No version of {name!r} has that class: see GET /models/{name}.")
