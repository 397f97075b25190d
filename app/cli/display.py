"""The service's answers as sentences and tables."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Column, Table

from tensormachines.app.cli.exits import printable

MOST_LISTED = 10

_UNBOUNDED = 10_000  # the width of a pipe, in which no row should be folded


def _console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNBOUNDED
    return console


def progress_bar() -> progress.Progress:
    errors = Console(stderr=True)
    return progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=errors,
        transient=True,
        disable=not errors.is_terminal,
    )


def say(text: str) -> None:
    _console().print(text, soft_wrap=True)


def as_json(answer: Any) -> None:
    print(json.dumps(answer, indent=2))


def job(ended: Any) -> None:
    say(f"Trained {ended['model']}:{ended['version']} in {ended['report']['seconds']:.1f} s.")
    _report(ended["report"])
    if ended.get("erased_versions"):
        erased(ended)


def erased(answer: Any) -> None:
    versions = ", ".join(f"{answer['model']}:{version}" for version in answer["erased_versions"])
    say(f"Erased {versions or answer['model']}.")


def models(answer: Any) -> None:
    if answer["models"]:
        _table([_version_row(one) for one in answer["models"]])
    else:
        say("There are no models yet. Train one with `tensormachines train FOLDER`.")


def model(answer: Any) -> None:
    say(f"{answer['name']}:{answer['version']}")
    _report(answer["report"])
    say("")
    rows = answer["versions"]
    _table([_version_row(one) | {"served": "yes" if one["current"] else ""} for one in rows])


def predictions(answer: Any) -> None:
    _table([_prediction_row(one) for one in answer["predictions"]])
    _skipped(answer.get("skipped", []))


def _prediction_row(one: Mapping[str, Any]) -> dict[str, Any]:
    row = {"input": one["index"], "source": one["source"]}
    if one.get("error"):
        return row | {"verdict": "no face"}
    verdicts = ("normal", "anomaly") if one["label"] is None else ("known", "unknown")
    face = one.get("box")
    return row | {
        "label": one["label"],
        "probability": _percent(one["probability"]),
        "anomaly score": f"{one['anomaly_score']:.3f}",
        "verdict": verdicts[one["is_anomaly"]],
        "face": face and "{width}x{height} at {left},{top}".format(**face),
        "likeliest": one.get("top")
        and ", ".join(f"{top['label']} {_percent(top['probability'])}" for top in one["top"]),
    }


def _version_row(one: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "model": one["name"],
        "version": one["version"],
        "algorithm": one["algorithm"],
        "samples": one["n_samples"],
        "classes": one["n_classes"] or "one",
        "accuracy": _percent(one["accuracy"]),
        "trained": f"{datetime.fromisoformat(one['created']).astimezone():%Y-%m-%d %H:%M}",
    }


def _report(report: Mapping[str, Any]) -> None:
    classes, test = report["classes"], report.get("test") or {}
    validation = report["validation"]
    unvalidated = validation.get("reason") if classes else None
    shape = "x".join(map(str, report["sample_shape"]))
    facts = {
        "algorithm": report["algorithm"],
        "samples": f"{report['n_samples']} of {shape}",
        "cropped to": "the face" if report["crop"] == "face" else None,
        "classes": f"{len(classes)}: {_some(classes)}" if classes else "one",
        "labels from": report["labels_from"] if classes else None,
        "validation accuracy": _percent(validation["accuracy"]) or unvalidated,
        "test accuracy": _percent(test.get("accuracy")),
        "test AUC": test.get("auc") and f"{test['auc']:.3f}",
        "false alarms to expect": _percent(report["anomaly"]["expected_false_alarm_rate"]),
    }
    for name, value in facts.items():
        if value is not None:
            say(f"  {name:<24}{printable(value)}")
    for one in report["suspects"][:MOST_LISTED]:
        source = one["source"] or f"Sample {one['index']}"
        doubt = (
            f"is labelled {one['label']} but looks like {one['predicted']}"
            if classes
            else "stands far from the other samples"
        )
        say(printable(f"{source} {doubt}."))
    for note in report["notes"]:
        say(printable(note))
    _skipped(report["skipped"])


def _skipped(skipped: Sequence[Mapping[str, str]]) -> None:
    if skipped:
        files = [f"{one['source']} ({one['reason']})" for one in skipped]
        say(printable(f"Skipped {len(files)}: {_some(files)}"))


def _table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Columns that hold nothing are left out."""
    keys = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    names = [name for name in keys if any(row.get(name) is not None for row in rows)]
    columns = (Column(name, overflow="fold") for name in names)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*("" if row.get(name) is None else printable(row[name]) for name in names))
    _console().print(table)


def _some(values: Sequence[object]) -> str:
    return ", ".join(map(str, values[:MOST_LISTED])) + (", ..." if values[MOST_LISTED:] else "")


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"
