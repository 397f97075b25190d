"""tensormachines models"""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from datetime import datetime
from typing import Any

from tensormachines.app.cli import display, terminal
from tensormachines.app.cli.client import Client, add_client_arguments, label_among, model_path
from tensormachines.app.cli.exits import Exit, Failure, confirm
from tensormachines.app.cli.fields import flag_of
from tensormachines.app.cli.terminal import Row, percent, say, score

_THRESHOLDS = {
    "threshold": ("SCORE", "Flag what scores above this, from now on."),
    "false_alarm_rate": ("RATE", "Keep the threshold that flags this share of ordinary samples."),
    "stranger_rate": ("RATE", "Keep the threshold that lets this share of strangers through."),
}
_CHANGES = ("serve", "rename", "rename_class", "remove", "delete", "reset_threshold", *_THRESHOLDS)
_CSV_COLUMNS = ("name", "version", "current", "algorithm", "n_samples", "n_classes", "accuracy")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [MODEL] [change] [options]"
    parser.add_argument(
        "model",
        nargs="?",
        metavar="MODEL",
        help="`name` or `name:version`. Left out, all are listed.",
    )
    change = parser.add_argument_group("changes, one at a time").add_mutually_exclusive_group()
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    change.add_argument("--serve", type=int, metavar="VERSION", help="Serve this version of it.")
    change.add_argument("--rename", metavar="NAME", help="Give it this name.")
    change.add_argument(
        "--rename-class",
        nargs=2,
        metavar=("OLD", "NEW"),
        help="Rename a class, or merge it into one that exists.",
    )
    for name, (metavar, about) in _THRESHOLDS.items():
        change.add_argument(flag_of(name), type=_finite, metavar=metavar, help=about)
    change.add_argument("--reset-threshold", **switch, help="Use the trained threshold again.")
    change.add_argument("--remove", metavar="LABEL", help="Erase a class from all its versions.")
    change.add_argument("--delete", **switch, help="Erase it with its samples.")
    parser.add_argument("--yes", action="store_true", help="Erase without asking.")
    add_client_arguments(parser, csv=True)


def _finite(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a finite number")


def run(arguments: Namespace) -> None:
    client = Client.of(arguments)
    change = next((name for name in _CHANGES if getattr(arguments, name) is not None), None)
    if change and not arguments.model:
        raise Failure(Exit.USAGE, "Name the model to change: tensormachines models MODEL ...")
    if change and arguments.csv:
        raise Failure(Exit.USAGE, "--csv is for lists: leave it out, or use --json.")
    if change in ("rename_class", "remove"):
        display.ended_job(_change_class(client, arguments), client, arguments)
        return
    answer, show = _carry_out(client, arguments, change)
    if arguments.csv:
        terminal.as_csv(answer.get("versions") or answer["models"], _CSV_COLUMNS)
    else:
        (terminal.as_json if arguments.json else show)(answer)


def _change_class(client: Client, arguments: Namespace) -> Any:
    name, path = arguments.model, model_path(arguments.model, "classes")
    if (label := arguments.remove) is not None:
        confirm(f"Erase {label} from {name}, with every version that knows it?", arguments.yes)
        return client.run_job("DELETE", path, params={"label": label})
    old, new = arguments.rename_class
    label = label_among(new, client.call("GET", model_path(name))["classes"])
    return client.run_job("PATCH", path, {"label": label}, params={"label": old})


def _carry_out(
    client: Client, arguments: Namespace, change: str | None
) -> tuple[Any, Callable[[Any], None]]:
    name, value = arguments.model, change and getattr(arguments, change)
    match change:
        case None if not name:
            return {"models": client.pages("/models", "models")["models"]}, _list
        case None:
            return client.call("GET", model_path(name)), _show
        case "delete":
            confirm(f"Erase {name} and its samples?", arguments.yes)
            return client.call("DELETE", model_path(name)), display.erased
        case "serve":
            return client.call("PUT", model_path(name, "current"), {"version": value}), _show
        case "rename":
            answer = client.call("PATCH", model_path(name), {"name": value})
            return answer, lambda renamed: say(f"Renamed {name} to {renamed['name']}.")
        case "reset_threshold":
            return client.call("DELETE", model_path(name, "threshold")), _show_threshold
        case _:
            choice = {str(change): value}
            return client.call("PUT", model_path(name, "threshold"), choice), _show_threshold


def _list(answer: Any) -> None:
    if answer["models"]:
        terminal.table([_version_row(one) for one in answer["models"]])
    else:
        say("There are no models yet. Train one with `tensormachines train FOLDER`.")


def _show(answer: Any) -> None:
    display.model(answer)
    say("")
    rows = answer["versions"]
    terminal.table([{**_version_row(one), "served": "yes" * one["current"]} for one in rows])


def _show_threshold(answer: Any) -> None:
    flags = f"{answer['model']}:{answer['version']} flags scores above {score(answer['threshold'])}"
    trained = score(answer["trained_threshold"])
    say(f"{flags}; training chose {trained}." if answer["kept"] else f"{flags}, as trained.")


def _version_row(one: Row) -> Row:
    return {
        "model": one["name"],
        "version": one["version"],
        "algorithm": one["algorithm"],
        "samples": one["n_samples"],
        "classes": one["n_classes"] or "one",
        "accuracy": percent(one["accuracy"]),
        "trained": f"{datetime.fromisoformat(one['created']).astimezone():%Y-%m-%d %H:%M}",
    }
