"""tensormachines retrain"""

from argparse import ArgumentParser, Namespace

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments, model_path
from tensormachines.app.cli.fields import TRAINING

FIELDS = (*TRAINING, "crop")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [options]"
    parser.add_argument("model", metavar="MODEL", help="The model's name.")
    add_client_arguments(parser)


def request_schema() -> type:
    from tensormachines.app.schemas.train_fields import TrainingOptionFields

    return TrainingOptionFields


def run(arguments: Namespace) -> None:
    path = model_path(arguments.model, "retrain")
    client = Client.of(arguments)
    job = client.run_job("POST", path, params=arguments.fields)
    display.ended_job(job, client, arguments)
