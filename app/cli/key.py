"""tensormachines key"""

from argparse import ArgumentParser, Namespace

from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.settings import add_store_argument, settings_from


def add_arguments(parser: ArgumentParser) -> None:
    add_store_argument(parser)


def run(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    if settings.api_key:
        print(settings.api_key.get_secret_value())
        return
    path = settings.store / "api_key"
    try:
        print(path.read_text().strip())
    except OSError as error:
        raise Failure(
            Exit.REFUSED,
            f"Cannot read {path}: {error.strerror}. The service makes it at its first start. "
            "Run this as the service's user, and name its folder with --store.",
        ) from None
