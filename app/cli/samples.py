"""tensormachines samples"""

import re
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tensormachines.app.cli import display, terminal
from tensormachines.app.cli.client import Client, add_client_arguments, label_among, model_path
from tensormachines.app.cli.downloads import save
from tensormachines.app.cli.exits import Exit, Failure, confirm
from tensormachines.app.cli.terminal import Row, counted, percent, say, score
from tensormachines.app.cli.train import add_as_argument

_FILTERS = ("label", "suspect", "in_use")
_CSV_COLUMNS = ("id", "label", "source", "in_use", "suspect")
_IDS_A_REQUEST = 4000  # An address may not pass 64 KiB.
_MOST_VALUES = 8
_SAVED_AT_ONCE = 4  # so that the service, this process and the disk all work
_UNFIT_FOR_A_FOLDER = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%]|^\.|[. ]$')
_LONGEST_FOLDER_BYTES = 200


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL [ID ...] [filters] [action] [options]"
    parser.epilog = "Without an action, they are listed. A change trains a new version."
    parser.add_argument("model", metavar="MODEL", help="`name`; to list, also `name:version`.")
    parser.add_argument("ids", nargs="*", type=int, metavar="ID", help="Only these samples.")
    filters = parser.add_argument_group("filters, in place of ids")
    only: dict[str, Any] = {"action": "store_true", "default": None}
    filters.add_argument("--label", help="Only this class.")
    filters.add_argument("--suspect", **only, help="Only those that look mislabelled or odd.")
    use = filters.add_mutually_exclusive_group()
    use.add_argument("--in-use", **only, help="Only those in use.")
    use.add_argument(
        "--not-in-use", dest="in_use", action="store_false", default=None, help="Only the others."
    )
    action = parser.add_argument_group("actions, one at a time").add_mutually_exclusive_group()
    action.add_argument(
        "--save", type=Path, metavar="FOLDER", help="Save their pictures as FOLDER/LABEL/ID.png."
    )
    action.add_argument("--relabel", metavar="LABEL", help="Give them this label.")
    action.add_argument("--set-aside", action="store_true", help="Keep them, but train without.")
    action.add_argument("--bring-back", action="store_true", help="Train with them again.")
    action.add_argument(
        "--erase", action="store_true", help="Erase them, and every version that used them."
    )
    parser.add_argument("--max-side", type=int, metavar="PIXELS", help="Save no larger than this.")
    add_as_argument(parser)
    parser.add_argument("--yes", action="store_true", help="Erase without asking.")
    add_client_arguments(parser, csv=True)


def run(arguments: Namespace) -> None:
    client, given = Client.of(arguments), vars(arguments)
    filters = {name: given[name] for name in _FILTERS if given[name] is not None}
    changes = arguments.relabel is not None or any(
        given[name] for name in ("set_aside", "bring_back", "erase")
    )
    if filters.get("label") == "":  # as an unset variable gives it; the service would list all
        raise Failure(Exit.USAGE, "--label is empty.")
    if arguments.ids and filters:
        raise Failure(Exit.USAGE, "Choose samples by their ids or by filters, not both.")
    if changes and not (arguments.ids or filters):
        raise Failure(Exit.USAGE, "Say which samples to change: give their ids, or a filter.")
    if changes and arguments.csv:
        raise Failure(Exit.USAGE, "--csv is for lists: leave it out, or use --json.")
    if changes:
        ids = arguments.ids or [one["id"] for one in _chosen(client, arguments, filters)["samples"]]
        display.ended_job(_change(client, arguments, list(dict.fromkeys(ids))), client, arguments)
        return
    found = _chosen(client, arguments, filters)
    if arguments.save:
        _save(client, arguments, found["samples"])
    if arguments.json:
        terminal.as_json(found)
    elif arguments.csv:
        terminal.as_csv(found["samples"], _CSV_COLUMNS)
    elif arguments.save:
        say(f"Saved {counted(found['total'], 'picture')} in {arguments.save}.")
    else:
        _show(found["samples"], arguments.ids)


def _chosen(client: Client, arguments: Namespace, filters: dict[str, Any]) -> dict[str, Any]:
    path = model_path(arguments.model, "samples")
    if not arguments.ids:
        return client.pages(path, "samples", **filters)
    samples = [client.call("GET", f"{path}/{sample}") for sample in arguments.ids]
    return {"samples": samples, "total": len(samples)}


def _change(client: Client, arguments: Namespace, ids: list[int]) -> Any:
    name, path = arguments.model, model_path(arguments.model, "samples")
    if not ids:
        raise Failure(Exit.REFUSED, f"No sample of {name} fits the filters.")
    if arguments.erase:
        what = f"{counted(len(ids), 'sample')} from {name}"
        confirm(f"Erase {what}, with every version that used any of them?", arguments.yes)
        return _erase(client, path, ids)
    edit: dict[str, Any] = {"ids": ids, "in_use": arguments.bring_back}
    if arguments.relabel is not None:
        label = label_among(arguments.relabel, client.call("GET", model_path(name))["classes"])
        edit = {"ids": ids, "label": label, "add_as": arguments.add_as}
    return client.run_job("PATCH", path, edit)


def _erase(client: Client, path: str, ids: list[int]) -> Any:
    """The last job, with what all of them erased."""
    parts = (ids[at : at + _IDS_A_REQUEST] for at in range(0, len(ids), _IDS_A_REQUEST))
    jobs = [client.run_job("DELETE", path, params={"id": part}) for part in parts]
    versions = sorted({version for job in jobs for version in job["erased_versions"] or ()})
    counts = (jobs[-1]["samples"] or {}) | {"erased": len(ids)}
    return jobs[-1] | {"erased_versions": versions, "samples": counts}


def _save(client: Client, arguments: Namespace, samples: list[Row]) -> None:
    query = {} if arguments.max_side is None else {"max_side": arguments.max_side}

    def fetch(sample: Row) -> None:
        file = arguments.save / _folder_of(sample["label"]) / f"{int(sample['id'])}.png"
        path = model_path(arguments.model, "samples", sample["id"], "picture")
        with client.stream("GET", path, params=query) as response:
            save(response.iter_bytes(), file, make_folders=True)

    with terminal.progress_bar("saving") as progress, ThreadPoolExecutor(_SAVED_AT_ONCE) as pool:
        try:
            for done, _ in enumerate(pool.map(fetch, samples), 1):
                progress(done / len(samples), "saving")
        finally:
            pool.shutdown(cancel_futures=True)


def _folder_of(label: object) -> str:
    """A label is any text, and must stay one folder inside the one that was named."""
    text = "" if label is None else str(label)
    safe = _UNFIT_FOR_A_FOLDER.sub(lambda found: f"%{ord(found[0]):02X}", text)
    return safe.encode()[:_LONGEST_FOLDER_BYTES].decode(errors="ignore")


def _show(samples: list[Row], ids: list[int]) -> None:
    if not samples:
        say("There are no such samples.")
    elif len(ids) == 1:
        say(f"Sample {ids[0]}")
        terminal.facts({**_row(samples[0]), "id": None, "values": None})
        terminal.facts(samples[0]["values"] or {})
    else:
        terminal.table(list(map(_row, samples)))


def _row(one: Row) -> Row:
    suspicion = one["suspect"] and f"odd, at {score(one['anomaly_score'])}"
    if one["predicted"] is not None and one["predicted"] == one["label"]:
        suspicion = "looks like nobody known"
    elif one["predicted"] is not None:
        suspicion = f"looks like {one['predicted']} {percent(one['probability'])}"
    values = [f"{name}={value}" for name, value in (one["values"] or {}).items()]
    more = ["..."] * (len(values) > _MOST_VALUES)
    return {
        "id": one["id"],
        "label": one["label"],
        "source": one["source"],
        "group": one["group"],
        "in use": "yes" if one["in_use"] else "no face" if one["no_face"] else "no",
        "suspect": suspicion or None,
        "values": ", ".join(values[:_MOST_VALUES] + more) or None,
    }
