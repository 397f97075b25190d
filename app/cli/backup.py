"""tensormachines backup"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.errors import NoSpaceError, ServiceError
from tensormachines.app.resources import size_text
from tensormachines.app.settings import Settings
from tensormachines.app.store.backup import back_up


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "To restore, unpack the archive into an empty folder and serve that."
    parser.add_argument("file", type=Path, help="The archive to write: .tar, .tar.gz or .zip.")
    parser.add_argument(
        "--store", type=Path, help="By default TENSORMACHINES_STORE, or else models_store."
    )


def run(arguments: Namespace) -> None:
    try:
        count = back_up(arguments.store or Settings().store, arguments.file)
    except NoSpaceError:
        raise Failure(Exit.UNAVAILABLE, "The disk is full, so no backup was made.") from None
    except (ServiceError, OSError) as error:
        raise Failure(Exit.REFUSED, f"No backup was made. {error}") from None
    size = size_text(arguments.file.stat().st_size)
    print(f"Backed up {count} model{'s' * (count != 1)} to {arguments.file} ({size}).")
