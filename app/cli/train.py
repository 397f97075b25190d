"""tensormachines train"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments, model_path
from tensormachines.app.cli.fields import add_field_flags, given_fields
from tensormachines.app.cli.uploads import gather
from tensormachines.app.schemas.train_fields import TrainFields


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH [PATH ...] [--name NAME] [options]"
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="A folder of class folders, or pictures, archives, arrays or tables.",
    )
    parser.add_argument(
        "--add-to", metavar="MODEL", help="Add the samples to this model's, as a new version."
    )
    add_client_arguments(parser)
    add_field_flags(parser, TrainFields, without={"wait"})


def run(arguments: Namespace) -> None:
    path = model_path(arguments.add_to, "samples") if arguments.add_to else "/train"
    fields, files = given_fields(arguments, TrainFields), gather(arguments.paths)
    job = Client(arguments.url, arguments.key).run_job("POST", path, fields, files)
    (display.as_json if arguments.json else display.job)(job)
