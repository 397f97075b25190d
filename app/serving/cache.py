"""Loaded models, within a memory limit. Used from the event loop only."""

import asyncio
from collections import OrderedDict
from contextlib import suppress

from tensormachines.app.errors import NotFoundError, UnavailableError
from tensormachines.app.schemas.answering import QueryFields
from tensormachines.app.serving.predictor import Predictor
from tensormachines.app.store import ModelRef, Store, StoredModel

_SWEEP_SECONDS = 2
_BOOKKEEPING_BYTES = 64 * 2**10  # What a model takes beside its arrays, the report above all.


class ModelCache:
    def __init__(self, store: Store, limit: int) -> None:
        self.nbytes = 0
        self._store = store
        self._limit = limit
        self._loaded: OrderedDict[ModelRef, StoredModel] = OrderedDict()
        self._loading: dict[ModelRef, asyncio.Task[StoredModel]] = {}
        self._predictors: dict[int, Predictor | None] = {}  # The last, by a loaded model's id.
        self._used: set[ModelRef] = set()
        self._state: object = None
        self._resolved: dict[str, ModelRef] = {}

    async def get(self, reference: str) -> StoredModel:
        """The store is asked every time, so a change by any process shows at once."""
        while True:
            ref = self._resolve(reference)
            self._used.add(ref)
            if stored := self._loaded.get(ref):
                self._loaded.move_to_end(ref)
                return stored
            if ref not in self._loading:
                self._loading[ref] = asyncio.create_task(self._load(ref))
            try:
                return await asyncio.shield(self._loading[ref])
            except NotFoundError:
                continue  # Retraining dropped this version meanwhile; another may be served now.

    def _resolve(self, reference: str) -> ModelRef:
        """Asking whether anything has changed is cheaper than looking the name up."""
        if (state := self._store.database.state()) != self._state:
            self._state, self._resolved = state, {}
        if reference not in self._resolved:
            self._resolved[reference] = self._store.resolve(reference)
        return self._resolved[reference]

    async def predictor(self, fields: QueryFields) -> Predictor:
        """Clients ask the same again and again, so the last set-up is kept."""
        stored = await self.get(fields.model)
        predictor = self._predictors.get(id(stored))
        if predictor is None or predictor.fields is not fields:
            predictor = Predictor(stored, fields)
            if fields.labels is None and id(stored) in self._predictors:
                self._predictors[id(stored)] = predictor
        return predictor

    def _forget(self, ref: ModelRef) -> None:
        stored = self._loaded.pop(ref)
        del self._predictors[id(stored)]
        self.nbytes -= _size(stored)

    async def _load(self, ref: ModelRef) -> StoredModel:
        try:
            stored = await asyncio.to_thread(self._store.read, ref)
        finally:
            del self._loading[ref]
        self._loaded[ref], self._predictors[id(stored)] = stored, None
        self.nbytes += _size(stored)
        while self.nbytes > self._limit and len(self._loaded) > 1:
            self._forget(next(iter(self._loaded)))
        return stored

    async def keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with suppress(UnavailableError):  # /health reports a store that cannot be read.
                await self.sweep()

    async def sweep(self) -> None:
        """Forget versions that are not served, unless they were asked for since the last sweep.

        So a replaced model frees its memory, and an erased person does not linger in it.
        """
        unused, self._used = self._loaded.keys() - self._used, set()
        for ref in unused:
            if ref in self._loaded and not self._is_served(ref):
                self._forget(ref)
            await asyncio.sleep(0)

    def _is_served(self, ref: ModelRef) -> bool:
        try:
            return self._store.resolve(ref.name) == ref
        except NotFoundError:
            return False


def _size(stored: StoredModel) -> int:
    return stored.model.nbytes + _BOOKKEEPING_BYTES
