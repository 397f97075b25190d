"""The inside of a child process: it runs the functions that its supervisor sends, one at a time.

Code that may also run outside a child, as under `load`, can still call `threads` and `keep`.
"""

import ctypes
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

from threadpoolctl import threadpool_limits

from tensormachines.app.errors import ServiceError
from tensormachines.app.readers import deadline
from tensormachines.app.resources import cpu_quota
from tensormachines.core.errors import InputError, NetworkError

_PR_SET_PDEATHSIG = 1

_supervisor: Connection | None = None
_asking = threading.Lock()
_threads = 0
_all_cpus = cache(cpu_quota)


def threads() -> int:
    """The CPUs that the present work may use for now."""
    return _threads or _all_cpus()


def has_all_cpus() -> bool:
    """Whether there are several, and no other work of the service claims any."""
    return threads() == _all_cpus() > 1


def keep(size: int) -> None:
    """Count memory that stays in use between calls, such as a network's, in the budget.

    A negative size gives it back. An idle child that keeps any is ended when memory runs short.
    """
    if _supervisor:
        tell("keep", size)


def tell(*message: object) -> None:
    """Returns once the supervisor has acted on the message. Its reply is the share of CPUs."""
    global _threads
    assert _supervisor
    with _asking:
        _supervisor.send(message)
        _threads = _supervisor.recv()


def main(descriptor: int, parent: int, module: str) -> None:
    """module: imported before the first call, and its `warm_up` run if it has one."""
    global _supervisor, _threads
    _die_with(parent)
    deadline.enforce()
    loaded = import_module(module)
    threadpool_limits(1)
    if hasattr(loaded, "warm_up"):
        loaded.warm_up()
    with suppress(EOFError, ConnectionError), Connection(descriptor) as _supervisor:
        _supervisor.send("ready")
        while True:
            function, _threads = _supervisor.recv()
            _supervisor.send(_outcome(function))
            del function  # It may hold a whole upload.


def _outcome(function: Callable[[], object]) -> tuple[str, object]:
    try:
        return "returned", function()
    except (InputError, ServiceError, NetworkError) as error:
        # Messages quote file names, which may hold bytes that are not Unicode.
        error.args = (str(error).encode(errors="backslashreplace").decode(),)
        return "raised", error
    except MemoryError:
        return "raised", MemoryError()
    except Exception as error:
        logging.exception("A child process met a fault")  # Tracebacks do not survive pickling.
        return "raised", RuntimeError(repr(error))


def _die_with(parent: int) -> None:
    """On Linux the kernel sees to it, even in the middle of a long call that holds the GIL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # If memory runs out, the server should be last to go.
            Path("/proc/self/oom_score_adj").write_text("500")

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
