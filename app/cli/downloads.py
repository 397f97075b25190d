"""Writing what the service sends: whole or not at all, and for the user's eyes only."""

import filecmp
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tensormachines.app.cli.exits import Exit, Failure, unwritable
from tensormachines.app.cli.uploads import STANDARD_STREAM


def save(pieces: Iterable[bytes], path: Path, *, make_folders: bool = False) -> None:
    """A file that is there and differs is left as it is."""
    if path == STANDARD_STREAM:
        sys.stdout.buffer.writelines(pieces)
        return
    try:
        if make_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # a pipe or a device
            with path.open("wb") as stream:
                stream.writelines(pieces)
            return
        descriptor, name = tempfile.mkstemp(prefix=".partial-", dir=path.parent)
        partial = Path(name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(descriptor)
            if path.exists() and not filecmp.cmp(partial, path, shallow=False):
                raise name_taken(path)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise unwritable(path, error) from None


def name_taken(path: Path) -> Failure:
    return Failure(Exit.USAGE, f"{path} exists already: remove it, or choose another name.")
