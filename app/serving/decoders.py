"""Processes for reading what could crash or stall the server. Training never uses them."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from tensormachines.app.errors import BusyError
from tensormachines.core.errors import DataError, TooLargeError

if TYPE_CHECKING:
    from pebble import ProcessPool

Result = TypeVar("Result")


class Decoders:
    def __init__(self, count: int, timeout: float) -> None:
        self._count, self._timeout = count, timeout
        self._pool: ProcessPool | None = None
        self._starting = asyncio.Lock()

    async def run(self, what: str, function: Callable[..., Result], *arguments: Any) -> Result:
        """what: names the files, should reading them fail."""
        async with self._starting:
            if not (self._pool and self._pool.active):
                self._pool = await asyncio.to_thread(self._start)
        from concurrent.futures.process import BrokenProcessPool

        from pebble import ProcessExpired

        try:
            future = self._pool.schedule(function, arguments, timeout=self._timeout)
            return await asyncio.wrap_future(future)
        except ProcessExpired:
            raise DataError(
                f"The decoder crashed or ran out of memory on {what}: check that it opens "
                "elsewhere, and save it again or smaller."
            ) from None
        except TimeoutError:
            raise TooLargeError(
                f"Reading {what} took more than {self._timeout:g} s: send less at once, or raise "
                "the setting `decode_timeout`."
            ) from None
        except BrokenProcessPool:
            raise BusyError("The decoders are being started again: try again shortly.") from None

    def _start(self) -> "ProcessPool":
        from pebble import ProcessPool

        self.stop()
        context: Any = multiprocessing.get_context("spawn")
        pool = ProcessPool(self._count, initializer=_prepare, context=context)
        assert pool.active  # Asking starts the processes, here rather than on the event loop.
        return pool

    def stop(self) -> None:
        if self._pool:
            self._pool.stop()
            self._pool.join()


def _prepare() -> None:
    from threadpoolctl import threadpool_limits

    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # So that it stops inside C code too.
    threadpool_limits(1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
