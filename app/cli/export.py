"""tensormachines export"""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from tensormachines.app.cli import terminal
from tensormachines.app.cli.client import Client, add_client_arguments, model_path
from tensormachines.app.cli.downloads import name_taken, save
from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.uploads import STANDARD_STREAM
from tensormachines.app.resources import size_text

_FILE_NAME = re.compile(r'filename="(\w[\w.-]*)-v(\d+)\.zip"')


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [FILE] [--samples] [options]"
    parser.add_argument("model", metavar="MODEL", help="`name` or `name:version`.")
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=Path(),
        metavar="FILE",
        help="The zip to write, or its folder. `-` is standard output. By default NAME-vN.zip.",
    )
    parser.add_argument(
        "--samples",
        action="store_true",
        help="Include its samples and their file names, so that it can grow where it goes.",
    )
    add_client_arguments(parser)


def run(arguments: Namespace) -> None:
    if arguments.file == STANDARD_STREAM and sys.stdout.isatty():
        raise Failure(Exit.USAGE, "A zip is no text for a terminal: pipe it, or name a file.")
    path, query = model_path(arguments.model, "export"), {"samples": arguments.samples}
    client = Client.of(arguments)
    with (
        client.stream("GET", path, params=query) as response,
        terminal.progress_bar("exporting") as progress,
    ):
        if not (named := _FILE_NAME.search(response.headers.get("content-disposition", ""))):
            raise Failure(Exit.UNAVAILABLE, f"{client.url} sent no export: check --url.")
        (name, version), file = named.groups(), arguments.file
        is_piped = file == STANDARD_STREAM or file.as_posix() == "/dev/stdout"
        file = STANDARD_STREAM if is_piped else file
        file = file / f"{name}-v{version}.zip" if os.path.isdir(file) else file  # noqa: PTH112
        if not is_piped and os.path.isfile(file):  # noqa: PTH113
            raise name_taken(file)
        save(_told(response.iter_bytes(), progress), file)
    size = response.num_bytes_downloaded
    if arguments.json and not is_piped:
        terminal.as_json({"model": name, "version": int(version), "file": str(file), "size": size})
    elif not is_piped:
        samples = f"with{'' if arguments.samples else 'out'} its samples"
        terminal.say(f"Exported {name}:{version}, {samples}, to {file} ({size_text(size)}).")


def _told(pieces: Iterable[bytes], progress: terminal.Progress) -> Iterator[bytes]:
    """The size is known only at the end, so the bar stays empty and the bytes are counted."""
    size = 0
    for piece in pieces:
        progress(0, f"exporting: {size_text(size := size + len(piece))}")
        yield piece
