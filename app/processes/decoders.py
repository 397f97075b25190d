"""Processes for reading what could crash or stall the server. Training never uses them.

Each belongs to one thread and has a pipe of its own, so that its death harms no other.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from tensormachines.app.processes.lifeline import die_with
from tensormachines.core.errors import DataError, InputError, TooLargeError

Result = TypeVar("Result")


class Decoders:
    def __init__(self, count: int, timeout: float) -> None:
        self.turns = asyncio.Semaphore(count)  # To wait for, before reserving memory to work in.
        self._threads = ThreadPoolExecutor(count, "decoder")
        self._timeout = timeout
        self._of_thread: dict[int, tuple[BaseProcess, Connection]] = {}

    async def run(self, what: str, function: Callable[[], Result]) -> Result:
        """what: names the files, should reading them fail."""
        loop = asyncio.get_running_loop()
        outcome: Result = await loop.run_in_executor(self._threads, self._ask, what, function)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process, _ in list(self._of_thread.values()):
            process.kill()

    def _ask(self, what: str, function: Callable[[], object]) -> Any:
        process, pipe = self._own_process()
        try:
            pipe.send(function)
            if pipe.poll(self._timeout):
                return pipe.recv()
            failure: InputError = TooLargeError(
                f"Reading {what} took more than {self._timeout:g} s: send less at once, or raise "
                "the setting `decode_timeout`."
            )
        except (EOFError, OSError):
            failure = DataError(
                f"The decoder crashed or ran out of memory on {what}: check that it opens "
                "elsewhere, and save it again or smaller."
            )
        process.kill()
        process.join()
        return failure

    def _own_process(self) -> tuple[BaseProcess, Connection]:
        thread = threading.get_ident()
        if thread not in self._of_thread or not self._of_thread[thread][0].is_alive():
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, os.getpid()), daemon=True)
            with theirs:
                process.start()
            self._of_thread[thread] = process, ours
        return self._of_thread[thread]


def _serve(pipe: Connection, server: int) -> None:
    die_with(server)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server to act on.
    threadpool_limits(1)
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(_outcome(pipe.recv()))


def _outcome(function: Callable[[], object]) -> object:
    try:
        return function()
    except (InputError, MemoryError) as error:
        return error
    except Exception as error:
        logging.exception("A decoder met a fault")  # The traceback does not survive pickling.
        return RuntimeError(repr(error))
