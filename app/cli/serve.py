"""tensormachines serve"""

from argparse import ArgumentParser, Namespace

from tensormachines.app.cli.exits import Exit, Failure, is_full_disk
from tensormachines.app.cli.settings import FLAGS, settings_from
from tensormachines.app.errors import ServiceError
from tensormachines.app.server import serve
from tensormachines.app.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Every setting is also an environment variable, TENSORMACHINES_<NAME>."
    for name in FLAGS:
        field = Settings.model_fields[name]
        default = "" if field.default_factory else f" By default {field.default}."
        parser.add_argument(f"--{name}", help=f"{field.description}{default}")


def run(arguments: Namespace) -> None:
    serve_or_fail(settings_from(arguments))


def serve_or_fail(settings: Settings) -> None:
    try:
        serve(settings)
    except (ServiceError, OSError) as error:
        code = Exit.UNAVAILABLE if is_full_disk(error) else Exit.REFUSED
        raise Failure(code, f"The service cannot start. {error}") from None
