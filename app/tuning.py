"""Settings of the interpreter and its libraries that suit a process that answers requests."""

import ctypes
import gc
import platform
import sys

from threadpoolctl import threadpool_limits

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
_REUSED_BYTES = 32 * 2**20


def tune_process() -> None:
    # Predictions are small products, for which waking a second thread costs more than it saves.
    threadpool_limits(1)
    # Threads that answer large requests must hand the GIL back to the event loop promptly.
    sys.setswitchinterval(0.001)
    # Else every full collection walks all the modules, and stalls requests for tens of ms.
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        # By default a batch's buffers go back to the system after each request, and faulting
        # them in again costs more than parsing and predicting together.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BYTES)
        # Models are loaded on any thread; with a heap for each, evicted ones leave holes in all.
        libc.mallopt(_M_ARENA_MAX, 1)
