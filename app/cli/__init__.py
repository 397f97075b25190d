"""The `tensormachines` command.

Each command is a module with `add_arguments(parser)` and `run(arguments)`. Only the one asked for
is imported, so that `serve` starts without paying for an HTTP client or a table printer.
"""

import argparse
import gc
import os
import sys
from importlib import import_module

from tensormachines.app.cli.exits import Exit, Failure

COMMANDS = {
    "serve": "Run the service.",
    "demo": "Run the service, train it on handwritten digits and show some answers.",
    "train": "Train a model on a running service.",
    "predict": "Get labels and anomaly scores for files.",
    "networks": "List the pretrained networks, download them, or fill a folder with them.",
    "models": "List, show, roll back and delete models.",
    "backup": "Copy a store into one archive, even while it is being served.",
    "key": "Print the API key of the service on this machine.",
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="tensormachines",
        description="Support tensor machines as a web service: labels and anomaly scores from a "
        "few pictures or matrices.",
    )
    choices = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        options = choices.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if sys.argv[1:2] == [name]:
            gc.disable()  # imports leave little garbage, and looking for it costs a sixth of them
            command = import_module(f"{__name__}.{name}")
            gc.freeze()
            gc.enable()
            command.add_arguments(options)
            options.set_defaults(run=command.run)
    arguments = parser.parse_args(sys.argv[1:] or ["--help"])
    try:
        arguments.run(arguments)
    except Failure as failure:
        print(f"tensormachines: {failure}", file=sys.stderr)
        sys.exit(failure.code)
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except BrokenPipeError:
        os._exit(Exit.PIPE_CLOSED)  # an ordinary exit would flush, and fail again
