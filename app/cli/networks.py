"""tensormachines networks"""

import shutil
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tensormachines.app.cli import terminal
from tensormachines.app.cli.exits import Exit, Failure, unwritable
from tensormachines.app.networks import files
from tensormachines.app.networks.catalogue import WEIGHTS, Weights
from tensormachines.app.resources import size_text
from tensormachines.core.errors import NetworkError


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = f"The folder in {files.FOLDER_VARIABLE} is searched before the model hub."
    parser.add_argument("--fetch", action="store_true", help="Download what is missing now.")
    parser.add_argument(
        "--to",
        type=Path,
        metavar="FOLDER",
        help="Also copy every network into this folder, for a machine that is offline.",
    )
    parser.add_argument("--json", action="store_true", help="Print the answer as JSON.")


def run(arguments: Namespace) -> None:
    rows, failures = [], []
    for weights in WEIGHTS:
        try:
            wanted = arguments.fetch or arguments.to
            path = _obtain(weights, arguments.to) if wanted else files.find(weights)
        except NetworkError as error:
            path = None
            failures.append(str(error))
        rows.append(_described(weights, path))
    if arguments.json:
        terminal.as_json({"networks": rows})
    else:
        terminal.table(list(map(_row, rows)))
    if failures:
        raise Failure(Exit.REFUSED, failures[0])


def _row(network: terminal.Row) -> terminal.Row:
    return {
        "network": network["name"],
        "for": network["purpose"],
        "size": size_text(network["size"]),
        "licence": network["licence"],
        "file": network["path"] or "not on this machine",
    }


def _described(weights: Weights, path: Path | None) -> dict[str, Any]:
    facts = asdict(weights)
    return {"name": facts.pop("title")} | facts | {"path": path and str(path)}


def _obtain(weights: Weights, folder: Path | None) -> Path:
    if folder and files.is_intact(folder / weights.file, weights):
        return folder / weights.file
    with terminal.progress_bar(weights.title) as progress:
        path = files.fetch(weights, lambda stage, share: progress(share, stage), insist=True)
    if folder is None:
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return shutil.copyfile(path, folder / weights.file)
    except OSError as error:
        raise unwritable(folder, error) from None
