"""tensormachines backup"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli.exits import Exit, Failure, is_full_disk
from tensormachines.app.cli.settings import add_store_argument, settings_from
from tensormachines.app.cli.terminal import as_json, counted, say
from tensormachines.app.errors import ServiceError
from tensormachines.app.resources import size_text
from tensormachines.app.store.backup import back_up


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "To restore, unpack the archive into an empty folder and serve that."
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="The archive to write: .tar, .tar.gz or .zip."
    )
    add_store_argument(parser)
    parser.add_argument("--json", action="store_true", help="Print the answer as JSON.")


def run(arguments: Namespace) -> None:
    file = arguments.file
    try:
        count = back_up(settings_from(arguments).store, file)
    except (ServiceError, OSError) as error:
        if is_full_disk(error):
            raise Failure(Exit.UNAVAILABLE, "The disk is full, so no backup was made.") from None
        raise Failure(Exit.REFUSED, f"No backup was made. {error}") from None
    size = file.stat().st_size
    if arguments.json:
        as_json({"models": count, "file": str(file), "size": size})
    else:
        say(f"Backed up {counted(count, 'model')} to {file} ({size_text(size)}).")
