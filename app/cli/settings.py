"""The service's settings, for the commands that work on this machine."""

from argparse import ArgumentParser, Namespace

from pydantic import ValidationError

from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.schemas.fields import describe_errors
from tensormachines.app.settings import Settings

FLAGS = ("host", "port", "store", "workers")


def add_store_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--store", help="The service's store. By default TENSORMACHINES_STORE, or models_store."
    )


def settings_from(arguments: Namespace) -> Settings:
    given = {name: value for name in FLAGS if (value := vars(arguments).get(name)) is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise Failure(Exit.USAGE, describe_errors(error.errors())) from None
