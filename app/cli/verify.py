"""tensormachines verify"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display, terminal
from tensormachines.app.cli.client import Client, add_client_arguments
from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.terminal import score
from tensormachines.app.cli.uploads import PATH_HELP, gather

FIELDS = ("stranger_rate",)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s PHOTO PHOTO [options]"
    parser.epilog = "It needs no model. The largest face of each photo is compared."
    parser.add_argument("paths", nargs=2, type=Path, metavar="PHOTO", help=f"A photo. {PATH_HELP}")
    add_client_arguments(parser, csv=True)


def request_schema() -> type:
    from tensormachines.app.schemas.verification import VerifyFields

    return VerifyFields


def run(arguments: Namespace) -> None:
    files = gather(arguments.paths, as_typed=True)
    if len(files) != 2:
        raise Failure(Exit.USAGE, f"Name two photos: these paths hold {len(files)} files.")
    answer = Client.of(arguments).post_files("/verify", arguments.fields, files, "comparing")
    (first, _), (second, _) = files
    if arguments.json:
        terminal.as_json(answer)
    elif arguments.csv:
        row = {"first": first, "second": second} | answer
        terminal.as_csv([row | {"boxes": None}], ())
    else:
        verdict = "the same person" if answer["same"] else "different people"
        terminal.say(f"{first} and {second} show {verdict}.")
        terminal.facts(
            {name: score(answer[name]) for name in ("similarity", "threshold")}
            | {"faces": "; ".join(map(display.box, answer["boxes"]))}
        )
