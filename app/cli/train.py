"""tensormachines train"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments, model_path
from tensormachines.app.cli.fields import LABELLING, READING, TRAINING
from tensormachines.app.cli.uploads import PATH_HELP, gather

FIELDS = (*TRAINING, *LABELLING, "groups", *READING)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH [PATH ...] [--name NAME | --add-to MODEL] [options]"
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help=f"A folder of class folders, or pictures, archives, arrays or tables. {PATH_HELP}",
    )
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "--name", help="The model's name. Using it again adds a version. Left out, one is made up."
    )
    target.add_argument(
        "--add-to", metavar="MODEL", help="Add the samples to this model's, as a new version."
    )
    add_as_argument(parser)
    add_client_arguments(parser)


def add_as_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--add-as",
        choices=("normal", "class"),
        help="For a one-class model and a label that it does not know: whether these are more "
        "normal samples, or a second class.",
    )


def request_schema() -> type:
    from tensormachines.app.schemas.train_fields import TrainFields

    return TrainFields


def run(arguments: Namespace) -> None:
    path = "/train" if arguments.add_to is None else model_path(arguments.add_to, "samples")
    own = {"name": arguments.name, "add_as": arguments.add_as}
    fields = arguments.fields | {name: value for name, value in own.items() if value is not None}
    client = Client.of(arguments)
    job = client.run_job("POST", path, fields, gather(arguments.paths))
    display.ended_job(job, client, arguments)
