"""tensormachines predict"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display, terminal
from tensormachines.app.cli.client import Client, add_client_arguments
from tensormachines.app.cli.exits import Exit, Failure, printable
from tensormachines.app.cli.uploads import PATH_HELP, gather

_OF_LABELS = {"groups", "labels", "labels_from", "label_file", "labels_key", "folder_level"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH [PATH ...] [--model MODEL] [options]"
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help=f"Files or folders. {PATH_HELP}"
    )
    parser.add_argument("--model", help="`name` or `name:version`. Needed if there are several.")
    add_client_arguments(parser, csv=True)


def request_fields() -> tuple[type, set[str]]:
    from tensormachines.app.schemas.answering import PredictFields

    return PredictFields, {"model", *_OF_LABELS}


def run(arguments: Namespace) -> None:
    client, files = Client.of(arguments), gather(arguments.paths, as_typed=True)
    fields = arguments.fields | {"model": arguments.model or client.only_model()}
    answer = client.post_files("/predict", fields, files, "predicting")
    if arguments.csv:
        terminal.as_csv(answer["predictions"])
        for one in answer.get("skipped", [])[: terminal.MOST_LISTED]:
            print(printable(f"Skipped {one['source']} ({one['reason']})"), file=sys.stderr)
    else:
        (terminal.as_json if arguments.json else display.predictions)(answer)
    if errors := [one["error"] for one in answer["predictions"] if one.get("error")]:
        raise Failure(Exit.REFUSED, " ".join(errors[: terminal.MOST_LISTED]))
