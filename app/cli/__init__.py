"""The `tensormachines` command.

Each command is a module with `add_arguments(parser)` and `run(arguments)`. Only the one asked for
is imported, so that `serve` starts without paying for an HTTP client, nor a client for a server.
One whose flags are a request's fields also has their names as `FIELDS`, and `request_schema()`.
"""

import argparse
import gc
import keyword
import os
import shlex
import sys
from importlib import import_module
from types import ModuleType

from tensormachines.app.cli.exits import Exit, Failure, is_full_disk, printable
from tensormachines.app.cli.fields import add_field_flags, flag_of, given_fields

COMMANDS = {
    "serve": "Run the service.",
    "demo": "Run the service, train it on digits and photos, and show some answers.",
    "train": "Train a model, or add samples to one.",
    "predict": "Get labels and anomaly scores for files.",
    "evaluate": "Measure a model on labelled files.",
    "verify": "Tell whether two photos show one person.",
    "models": "List, show, rename, roll back and erase models, or keep a threshold.",
    "samples": "List, save, relabel, set aside and erase a model's samples.",
    "retrain": "Choose a model's settings afresh on its stored samples.",
    "export": "Save a model as a zip, to import or load elsewhere.",
    "import": "Make an exported model a version on this service.",
    "networks": "List the pretrained networks, download them, or fill a folder with them.",
    "backup": "Copy a store into one archive, even while it is being served.",
    "key": "Print the API key of the service on this machine.",
}
_MOST_CHOICES = 30


def main() -> None:
    name, words = "".join(sys.argv[1:2]), sys.argv[2:]
    if name not in COMMANDS:
        _overview().parse_args(sys.argv[1:] or ["--help"])
    gc.disable()  # imports leave little garbage, and looking for it costs a sixth of them
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # its own command, a third of it
    command = import_module(f"{__name__}.{name}{'_' * keyword.iskeyword(name)}")
    gc.freeze()
    gc.enable()
    arguments = _parse(name, command, words)
    try:
        try:
            command.run(arguments)
        finally:
            sys.stdout.flush()  # while a fault can still be told
    except Failure as failure:
        print(f"tensormachines: {failure}", file=sys.stderr)
        if failure.field and hasattr(arguments, failure.field):
            print(printable(_flag_to_give(failure.field, failure.choices)), file=sys.stderr)
        sys.exit(failure.code)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except BrokenPipeError:
        os._exit(Exit.PIPE_CLOSED)  # an ordinary exit would flush, and fail again
    except OSError as error:
        if not is_full_disk(error):
            raise
        print("tensormachines: The disk is full, so the output was lost.", file=sys.stderr)
        os._exit(Exit.UNAVAILABLE)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tensormachines",
        description="Support tensor machines as a web service: labels and anomaly scores from a "
        "few pictures or matrices.",
    )
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        choices.add_parser(name, help=summary)
    return parser


def _parse(name: str, command: ModuleType, words: list[str]) -> argparse.Namespace:
    """`fields` of the result holds the request's fields that were given as flags."""
    parser = argparse.ArgumentParser(
        f"tensormachines {name}", description=COMMANDS[name], allow_abbrev=False
    )
    command.add_arguments(parser)
    names = getattr(command, "FIELDS", ())
    is_described = names and not {"-h", "--help"}.isdisjoint(words)
    add_field_flags(parser, names, command.request_schema() if is_described else None)
    # Paths and ids may follow flags, but parsing so would overlook a "--".
    arguments = parser.parse_args(words) if "--" in words else parser.parse_intermixed_args(words)
    arguments.fields = given_fields(arguments, names)
    return arguments


def _flag_to_give(field: str, choices: list[object]) -> str:
    flag = flag_of(field)
    values = [str(one).lower() if isinstance(one, bool) else str(one) for one in choices]
    if not values:
        return f"The flag for `{field}` is {flag}."
    shown = [f"{flag}{'=' if one[:1] == '-' else ' '}{shlex.quote(one)}" for one in values]
    more = ["..."] * (len(shown) > _MOST_CHOICES)
    return f"Give {'one of: ' * (len(shown) > 1)}{' | '.join(shown[:_MOST_CHOICES] + more)}"
