"""Loaded models, within a memory limit. Used from the event loop only."""

import asyncio
from collections import OrderedDict

from tensormachines.app.errors import NotFoundError
from tensormachines.app.store import ModelRef, Store, StoredModel

_BOOKKEEPING_BYTES = 64 * 2**10  # What a model takes beside its arrays, the report above all.


class ModelCache:
    def __init__(self, store: Store, limit: int) -> None:
        self.nbytes = 0
        self._store = store
        self._limit = limit
        self._loaded: OrderedDict[ModelRef, StoredModel] = OrderedDict()
        self._loading: dict[ModelRef, asyncio.Task[StoredModel]] = {}

    async def get(self, reference: str) -> StoredModel:
        """The store is asked every time, so a change by any process shows at once."""
        while True:
            ref = self._store.resolve(reference)
            if stored := self._loaded.get(ref):
                self._loaded.move_to_end(ref)
                return stored
            if ref not in self._loading:
                self._loading[ref] = asyncio.create_task(self._load(ref))
            try:
                return await asyncio.shield(self._loading[ref])
            except NotFoundError:
                continue  # Retraining dropped this version meanwhile; another may be served now.

    async def _load(self, ref: ModelRef) -> StoredModel:
        try:
            stored = await asyncio.to_thread(self._store.read, ref)
        finally:
            del self._loading[ref]
        self._loaded[ref] = stored
        self.nbytes += _size(stored)
        while self.nbytes > self._limit and len(self._loaded) > 1:
            self.nbytes -= _size(self._loaded.popitem(last=False)[1])
        return stored


def _size(stored: StoredModel) -> int:
    return stored.model.nbytes + _BOOKKEEPING_BYTES
