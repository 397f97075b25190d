"""tensormachines predict"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display, terminal
from tensormachines.app.cli.client import Client, add_client_arguments
from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.fields import READING
from tensormachines.app.cli.uploads import PATH_HELP, gather

FIELDS = ("top_k", "false_alarm_rate", *READING)


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH [PATH ...] [--model MODEL] [options]"
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help=f"Files or folders. {PATH_HELP}"
    )
    parser.add_argument("--model", help="`name` or `name:version`. Needed if there are several.")
    add_client_arguments(parser, csv=True)


def request_schema() -> type:
    from tensormachines.app.schemas.answering import PredictFields

    return PredictFields


def run(arguments: Namespace) -> None:
    client, files = Client.of(arguments), gather(arguments.paths, as_typed=True)
    fields = arguments.fields | {"model": arguments.model or client.only_model()}
    answer = client.post_files("/predict", fields, files, "predicting")
    if arguments.csv:
        terminal.as_csv(answer["predictions"])
        display.skipped(answer.get("skipped", []), terminal.warn)
    else:
        (terminal.as_json if arguments.json else display.predictions)(answer)
    if errors := [one["error"] for one in answer["predictions"] if one.get("error")]:
        raise Failure(Exit.REFUSED, " ".join(errors[: terminal.MOST_LISTED]))
