"""tensormachines models"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from tensormachines.app.cli import display
from tensormachines.app.cli.client import Client, add_client_arguments, model_path
from tensormachines.app.cli.exits import Exit, Failure, printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        metavar="MODEL",
        help="`name` or `name:version`. Left out, all are listed.",
    )
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--serve", type=int, metavar="VERSION", help="Serve this version of it.")
    change.add_argument("--remove", metavar="LABEL", help="Erase a class from all its versions.")
    change.add_argument("--delete", action="store_true", help="Erase it with its samples.")
    parser.add_argument("--yes", action="store_true", help="Erase without asking.")
    add_client_arguments(parser)


def run(arguments: Namespace) -> None:
    answer, show = _carry_out(Client(arguments.url, arguments.key), arguments)
    (display.as_json if arguments.json else show)(answer)


def _carry_out(client: Client, arguments: Namespace) -> tuple[Any, Callable[[Any], None]]:
    name, label, version = arguments.name, arguments.remove, arguments.serve
    if not name:
        if arguments.delete or label is not None or version is not None:
            raise Failure(Exit.USAGE, "Name the model to change: tensormachines models MODEL ...")
        return {"models": client.models()}, display.models
    if arguments.delete:
        _confirm(f"Erase {name} and its samples?", arguments.yes)
        return client.call("DELETE", model_path(name)), display.erased
    if label is not None:
        _confirm(f"Erase {label} from {name}, with every version that knows it?", arguments.yes)
        return client.run_job("DELETE", model_path(name, "classes", label)), display.job
    if version is not None:
        return client.call("PUT", model_path(name, "current"), {"version": version}), display.model
    return client.call("GET", model_path(name)), display.model


def _confirm(question: str, already: bool) -> None:
    if already:
        return
    if not sys.stdin.isatty():
        raise Failure(Exit.USAGE, f"{question} It cannot be undone: add --yes.")
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Failure(Exit.REFUSED, "Nothing was erased.")
