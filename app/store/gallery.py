"""Reading a model's samples outside a job: to list, show or export them."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tensormachines.app.errors import NotFoundError
from tensormachines.app.readers import Columns
from tensormachines.app.store.categories import Categories
from tensormachines.app.store.listing import HeldSamples, decode_ids
from tensormachines.app.store.models import ModelRef
from tensormachines.app.store.originals import read_picture
from tensormachines.app.store.packs import Pack
from tensormachines.app.store.store import Store
from tensormachines.app.store.version_settings import VersionSettings
from tensormachines.core.samples import Array


class Gallery(NamedTuple):
    """suspects: the report's, by id, the worst first. columns: of the table, if it is one."""

    ref: ModelRef
    has_samples: bool
    held: HeldSamples
    suspects: dict[int, dict[str, Any]]
    sample_shape: tuple[int, ...]
    columns: Columns | None


def gallery(store: Store, reference: str) -> Gallery:
    with store.database.snapshot():
        ref = store.resolve(reference)
        holdings, report = store.models.holdings(reference), store.models.report(ref.job)
    assert holdings.settings
    ids = decode_ids(holdings.in_use.ids) if holdings.in_use else ()
    # A report of format 1 knows its suspects only by their place.
    known = [one for one in report["suspects"] if one.get("id") or one["index"] < len(ids)]
    return Gallery(
        ref,
        holdings.in_use is not None,
        holdings.held_samples(),
        {one.get("id") or int(ids[one["index"]]): one for one in known},
        tuple(report["sample_shape"]),
        VersionSettings.decode(holdings.settings).columns,
    )


class StoredSample(NamedTuple):
    values: Array
    is_picture: bool


@lru_cache(maxsize=2)
def _opened(path: Path) -> tuple[Pack, dict[int, int]]:
    """With the place of each id. Pictures are asked for one by one, and a pack never changes."""
    pack = Pack.read(path)
    places = {sample: place for place, sample in enumerate(pack.ids)}
    return replace(pack, values=pack.read_values(), extracted={}), places


def stored_samples(
    store: Store,
    name: str,
    ids: Collection[int],
    side: int | None = None,
    categories: Categories | None = None,
) -> dict[int, StoredSample]:
    """side: the longest that pictures need be. Left out, they come in all the detail there is."""

    def read() -> dict[int, StoredSample]:
        found = {}
        for path in store.models.samples.packs_holding(name, ids):
            pack, places = _opened(path)
            own = [sample for sample in ids if sample in places]
            some = pack.values_at([places[sample] for sample in own], categories)
            for sample, values in zip(own, some, strict=True):
                _, detailed = pack.originals.get(sample, (None, None))
                if detailed and (side is None or side > max(values.shape[:2])):
                    values = read_picture(detailed)
                found[sample] = StoredSample(values, pack.side is not None)
        return found

    found = store.despite_writers(read)
    if missing := next((sample for sample in ids if sample not in found), None):
        raise NotFoundError(f"{name!r} has no sample {missing}: see GET /models/{name}/samples.")
    return found
