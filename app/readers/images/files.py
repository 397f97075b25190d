"""Decoding the pictures of an upload in order, the heavy ones on threads."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from tensormachines.app.readers import deadline
from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.guards import Allowance, blaming
from tensormachines.app.readers.images.decoding import Decoder
from tensormachines.app.readers.images.levels import simplest
from tensormachines.app.readers.options import ReadOptions
from tensormachines.core.errors import DataError
from tensormachines.core.model.preprocessor import Prepared

_WORTH_A_THREAD = 30_000  # bytes of file; below it, the hand-over costs more than it saves
_BYTES_PER_PICTURE = 1000  # the Python objects around its levels


class PictureFile(NamedTuple):
    path: str
    kind: str
    content: bytes


@dataclass
class PictureFiles:
    options: ReadOptions
    allowance: Allowance
    on_damage: Callable[[str, DataError], None]
    _pending: deque[tuple[FileSamples, Callable[[], list[Prepared]]]] = field(default_factory=deque)

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.options.threads)

    def start(self, picture: PictureFile, file: FileSamples) -> None:
        """`file` is filled by the time `finish` returns, or stays empty if it is damaged."""
        decode = partial(self._decode, *picture)
        is_heavy = self.options.prepare.needs_pictures or len(picture.content) > _WORTH_A_THREAD
        threaded = self.options.threads > 1 and is_heavy
        self._pending.append((file, decode))
        # A lone picture stays on this thread, where its networks may use all the CPUs.
        if threaded and len(self._pending) > 1:
            self._pending = deque(
                (one, self._pool.submit(work).result if isinstance(work, partial) else work)
                for one, work in self._pending
            )
        self.finish(2 * self.options.threads if threaded else 0)

    def finish(self, leave: int = 0) -> None:
        while len(self._pending) > leave:
            file, result = self._pending.popleft()
            try:
                file.values = pictures = result()
            except DataError as error:
                self.on_damage(file.path, error)
                continue
            file.single = len(pictures) == 1
            self.allowance.count_files(file.path, len(pictures) - 1)
            self.allowance.keep(file.path, sum(map(picture_bytes, pictures)))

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
                with deadline.paused():
                    pictures.append(options.prepare(simplest(decoded), original_size))
                size += picture_bytes(pictures[-1])
                allowance.check_room(name, size)
        return pictures


def picture_bytes(picture: Prepared) -> int:
    return _BYTES_PER_PICTURE + picture.nbytes
