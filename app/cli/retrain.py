"""tensormachines retrain"""

from argparse import ArgumentParser, Namespace

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments, model_path


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [options]"
    parser.add_argument("model", metavar="MODEL", help="The model's name.")
    add_client_arguments(parser)


def request_fields() -> tuple[type, set[str]]:
    from tensormachines.app.readers import ReadFields
    from tensormachines.app.schemas.train_fields import TrainingOptionFields

    return TrainingOptionFields, {"wait", *ReadFields.model_fields} - {"crop"}


def run(arguments: Namespace) -> None:
    path = model_path(arguments.model, "retrain")
    client = Client.of(arguments)
    job = client.run_job("POST", path, params=arguments.fields)
    display.ended_job(job, client, arguments)
