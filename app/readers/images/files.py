"""Decoding the pictures of an upload in order, the heavy ones on threads."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial

from tensormachines.app.readers.batches import Batch
from tensormachines.app.readers.formats.archives import File
from tensormachines.app.readers.guards import Allowance, blaming
from tensormachines.app.readers.images.decoding import Decoder, simplest
from tensormachines.app.readers.options import ReadOptions
from tensormachines.core.errors import DataError
from tensormachines.core.model.preprocessor import Prepared

_WORTH_A_THREAD = 30_000  # bytes of file; below it, the hand-over costs more than it saves
_BYTES_PER_PICTURE = 1000  # the Python objects around its levels


@dataclass
class PictureFiles:
    options: ReadOptions
    allowance: Allowance
    on_damage: Callable[[str, DataError], None]
    _pending: deque[tuple[Batch, Callable[[], list[Prepared]]]] = field(default_factory=deque)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.options.threads)

    def start(self, file: File) -> Batch:
        """The batch is filled by the time `finish` returns, or stays empty if it is damaged."""
        content = file.read(self.allowance)
        batch = Batch(file.path, [], file.archive)
        decode = partial(self._decode, file.path, file.kind, content)
        is_heavy = self.options.prepare.needs_pictures or len(content) > _WORTH_A_THREAD
        threaded = self.options.threads > 1 and is_heavy
        if threaded:
            future: Future[list[Prepared]] = self._pool.submit(decode)
        self._pending.append((batch, future.result if threaded else decode))
        self.finish(2 * self.options.threads if threaded else 0)
        return batch

    def finish(self, leave: int = 0) -> None:
        while len(self._pending) > leave:
            batch, result = self._pending.popleft()
            try:
                batch.values = pictures = result()
            except DataError as error:
                self.on_damage(batch.path, error)
                continue
            batch.single = len(pictures) == 1
            self.allowance.count_files(batch.path, len(pictures) - 1)
            self.allowance.keep(batch.path, sum(map(picture_bytes, pictures)))

    def close(self) -> None:
        if "_pool" in self.__dict__:
            self._pool.shutdown(cancel_futures=True)

    def _decode(self, name: str, kind: str, content: bytes) -> list[Prepared]:
        options, allowance = self.options, self.allowance
        decoder = Decoder(
            allowance.limits,
            options.prepare.side,
            allowance.memory - allowance.kept,
            options.threads,
        )
        pictures, size = [], 0
        with blaming(name):
            for decoded, original_size in decoder.pages(name, kind, content):
                pictures.append(options.prepare(simplest(decoded), original_size))
                size += picture_bytes(pictures[-1])
                allowance.check_room(name, size)
        return pictures


def picture_bytes(picture: Prepared) -> int:
    return _BYTES_PER_PICTURE + picture.nbytes
