"""tensormachines predict"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments
from tensormachines.app.cli.exits import Exit, Failure
from tensormachines.app.cli.fields import add_field_flags, given_fields
from tensormachines.app.cli.uploads import gather, size_of
from tensormachines.app.schemas.answering import PredictFields

_NOT_FLAGS = {
    "model",
    "crop",
    "groups",
    "labels",
    "labels_from",
    "label_file",
    "labels_key",
    "folder_level",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH [PATH ...] [--model MODEL] [options]"
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="Files or folders.")
    parser.add_argument("--model", help="`name` or `name:version`. Needed if there are several.")
    add_client_arguments(parser)
    add_field_flags(parser, PredictFields, without=_NOT_FLAGS)


def run(arguments: Namespace) -> None:
    client = Client(arguments.url, arguments.key)
    files = gather(arguments.paths, as_typed=True)
    fields = given_fields(arguments, PredictFields)
    fields["model"] = arguments.model or _only_model(client)
    with display.progress_bar() as bar:
        task = bar.add_task("predicting", total=size_of(files))
        answer = client.call("POST", "/predict", fields, files, lambda n: bar.advance(task, n))
    (display.as_json if arguments.json else display.predictions)(answer)
    if errors := [one["error"] for one in answer["predictions"] if one.get("error")]:
        raise Failure(Exit.REFUSED, " ".join(errors[: display.MOST_LISTED]))


def _only_model(client: Client) -> str:
    try:
        names: list[str] = [model["name"] for model in client.models()]
    except Failure as failure:
        hint = " A key for prediction needs --model." * (failure.code == Exit.KEY)
        raise Failure(failure.code, f"{failure}{hint}") from None
    if not names:
        raise Failure(Exit.REFUSED, "There are no models yet: run `tensormachines train` first.")
    if len(names) > 1:
        listed = ", ".join(names[: display.MOST_LISTED])
        raise Failure(Exit.USAGE, f"There are {len(names)} models ({listed}): give one as --model.")
    return names[0]
