"""Private, durable files and folders, and locks on them."""

import errno
import fcntl
import os
import shutil
import sqlite3
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tensormachines.app.errors import NoSpaceError, UnavailableError

_FULL = "The store's disk is full: free some space on it, then try again."
READ_ONLY = "The store cannot be written to: check its owner, its permissions and its disk."
_FILES_SYNCED_IN_TURN = 8
_SYNCING_THREADS = 16


@contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise NoSpaceError(_FULL) from error
        if error.errno in (errno.EROFS, errno.EACCES):
            raise UnavailableError(READ_ONLY) from error
        raise
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
            raise NoSpaceError(_FULL) from error
        raise


@contextmanager
def durable_file(path: Path) -> Iterator[BinaryIO]:
    """A file that only its owner can read, and that is synced when the block ends."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with reporting_full_disk(), os.fdopen(descriptor, "wb") as file:
        yield file
        file.flush()
        os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Make the folder's names durable, and with them every file that was synced before."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # there, fsync stops at the drive's cache
            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def sync_files(folder: Path) -> None:
    """Make a folder of files durable. Syncs that run at once share the file system's commits."""
    paths = list(folder.iterdir())
    if len(paths) <= _FILES_SYNCED_IN_TURN:
        _sync_each(paths)
    else:
        shares = [paths[first::_SYNCING_THREADS] for first in range(_SYNCING_THREADS)]
        with ThreadPoolExecutor(_SYNCING_THREADS) as pool:
            list(pool.map(_sync_each, shares))
    sync_folder(folder)


def _sync_each(paths: list[Path]) -> None:
    for path in paths:
        with path.open("rb", buffering=0) as file:
            os.fsync(file)


def make_writable(path: Path) -> None:
    """A read-only folder can be neither moved nor emptied."""
    if path.is_dir() and not path.is_symlink():
        with suppress(PermissionError):  # it is someone else's
            path.chmod(0o700)
        for child in path.iterdir():
            make_writable(child)


def erase(path: Path) -> None:
    """Remove a file or a folder, if it is there, and fail if any of it stays."""
    if path.is_dir() and not path.is_symlink():
        make_writable(path)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    # Another process may be removing it too.
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a lock that the kernel releases when the process dies, however it dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class FolderLock(threading.local):
    """`locked`, for threads and processes alike, which its holder may take again."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._is_held = folder, False

    @contextmanager
    def __call__(self) -> Iterator[None]:
        if self._is_held:
            yield
            return
        with locked(self._folder):
            self._is_held = True
            try:
                yield
            finally:
                self._is_held = False


def is_locked(folder: Path) -> bool:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
