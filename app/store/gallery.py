"""Reading a model's samples outside a job: to list, show or export them."""

from collections.abc import Collection
from typing import Any, NamedTuple

from tensormachines.app.errors import NotFoundError
from tensormachines.app.store.categories import Categories
from tensormachines.app.store.listing import Listing
from tensormachines.app.store.models import ModelRef
from tensormachines.app.store.originals import read_picture
from tensormachines.app.store.packs import Pack
from tensormachines.app.store.store import Store
from tensormachines.core.samples import Array


class Gallery(NamedTuple):
    """held: every sample that is listed. suspects: the report's, by id, the worst first."""

    ref: ModelRef
    has_samples: bool
    in_use: Listing
    held: Listing
    suspects: dict[int, dict[str, Any]]
    report: dict[str, Any]


def gallery(store: Store, reference: str) -> Gallery:
    with store.database.snapshot():
        ref = store.resolve(reference)
        holdings, report = store.models.holdings(reference), store.models.report(ref.job)
    in_use, held = holdings.listings()
    ids = list(in_use)
    # A report of format 1 knows its suspects only by their place.
    known = [one for one in report["suspects"] if one.get("id") or one["index"] < len(ids)]
    suspects = {one.get("id") or ids[one["index"]]: one for one in known}
    return Gallery(ref, holdings.in_use is not None, in_use, held, suspects, report)


class StoredSample(NamedTuple):
    values: Array
    is_picture: bool


def stored_samples(
    store: Store,
    name: str,
    ids: Collection[int],
    side: int | None = None,
    categories: Categories | None = None,
) -> dict[int, StoredSample]:
    """side: the longest that pictures need be. Left out, they come in all the detail there is."""

    def read() -> dict[int, StoredSample]:
        found, wanted = {}, set(ids)
        for pack in map(Pack.read, store.models.samples.packs_holding(name, ids)):
            for sample, values in zip(pack.ids, pack.values_with(categories), strict=True):
                if sample not in wanted:
                    continue
                _, detailed = pack.originals.get(sample, (None, None))
                if detailed and (side is None or side > max(values.shape[:2])):
                    values = read_picture(detailed)
                found[sample] = StoredSample(values, pack.side is not None)
        return found

    found = store.despite_writers(read)
    if missing := next((sample for sample in ids if sample not in found), None):
        raise NotFoundError(f"{name!r} has no sample {missing}: see GET /models/{name}/samples.")
    return found
