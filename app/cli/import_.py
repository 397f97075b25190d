"""tensormachines import"""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments, model_path
from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.uploads import PATH_HELP, gather

# As `export` names it, or a browser its second copy: team-v3.zip, team-v3 (1).zip.
_EXPORT_NAME = re.compile(r"([A-Za-z0-9][\w.-]*?)(-v\d+)?( ?\(\d+\))?\.zip", re.ASCII | re.I)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE [--name NAME] [options]"
    parser.add_argument("file", type=Path, metavar="FILE", help=f"An export. {PATH_HELP}")
    parser.add_argument(
        "--name",
        help="The model whose next version it becomes, or a new one. By default the file's name, "
        "unless a model has that.",
    )
    add_client_arguments(parser)


def run(arguments: Namespace) -> None:
    files, name, headers = gather([arguments.file]), arguments.name, {}
    if len(files) != 1:
        raise Failure(Exit.USAGE, f"{arguments.file} is a folder: name the zip of an export.")
    if not name:
        if not (found := _EXPORT_NAME.fullmatch(arguments.file.name)):
            raise Failure(Exit.USAGE, "Say what the model is to be called, with --name.")
        name, headers = found[1], {"If-None-Match": "*"}  # never replace one that was not named
    path = model_path(name, "import")
    client = Client.of(arguments)
    job = client.run_job("POST", path, files=files, headers=headers)
    display.ended_job(job, client, arguments)
