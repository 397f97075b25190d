"""tensormachines serve"""

from argparse import ArgumentParser, Namespace

from pydantic import ValidationError

from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.errors import ServiceError
from tensormachines.app.schemas.fields import describe_errors
from tensormachines.app.server import serve
from tensormachines.app.settings import Settings

_FLAGS = ("host", "port", "store", "workers")


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Every setting is also an environment variable, TENSORMACHINES_<NAME>."
    for name in _FLAGS:
        field = Settings.model_fields[name]
        default = "" if field.default_factory else f" By default {field.default}."
        parser.add_argument(f"--{name}", help=f"{field.description}{default}")


def run(arguments: Namespace) -> None:
    serve_or_fail(settings_from(arguments))


def settings_from(arguments: Namespace) -> Settings:
    given = {name: value for name in _FLAGS if (value := vars(arguments).get(name)) is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        raise Failure(Exit.USAGE, describe_errors(error.errors())) from None


def serve_or_fail(settings: Settings) -> None:
    try:
        serve(settings)
    except (ServiceError, OSError) as error:
        raise Failure(Exit.REFUSED, f"The service cannot start. {error}") from None
