"""tensormachines evaluate"""

from argparse import ArgumentParser, Namespace
from typing import Any

from tensormachines.app.cli import display, predict, terminal
from tensormachines.app.cli.client import Client
from tensormachines.app.cli.fields import LABELLING, READING
from tensormachines.app.cli.terminal import MOST_LISTED, counted, percent, say, score
from tensormachines.app.cli.uploads import gather

FIELDS = ("normal", "false_alarm_rate", *LABELLING, *READING)
_PER_CLASS = ("label", "precision", "recall", "support")
_CURVE = ("threshold", "false_alarm_rate", "detection_rate")


def add_arguments(parser: ArgumentParser) -> None:
    predict.add_arguments(parser)
    parser.epilog = (
        "Labels are found as in training. One that the model does not know is an anomaly."
    )
    parser.add_argument(
        "--curve",
        action="store_true",
        help="List the false alarms and detections at each threshold, in place of the classes. "
        "A one-class model's CSV is always this.",
    )


def request_schema() -> type:
    from tensormachines.app.schemas.answering import EvaluateFields

    return EvaluateFields


def run(arguments: Namespace) -> None:
    client, files = Client.of(arguments), gather(arguments.paths)
    fields = arguments.fields | {"model": arguments.model or client.only_model()}
    answer = client.post_files("/evaluate", fields, files, "evaluating")
    if arguments.json:
        terminal.as_json(answer)
    elif not arguments.csv:
        _show(answer, arguments.curve)
    elif arguments.curve or not answer.get("per_class"):
        terminal.as_csv(answer["curve"], _CURVE)
    else:
        terminal.as_csv(answer["per_class"], _PER_CLASS)
    if arguments.csv:
        display.skipped(answer["skipped"], terminal.warn)


def _show(answer: Any, with_curve: bool) -> None:
    model, suggested = answer["model"], answer["suggested_threshold"]
    say(f"Evaluated {model}:{answer['version']} on {counted(answer['n_samples'], 'sample')}.")
    terminal.facts(
        {
            "accuracy": percent(answer["accuracy"]),
            "anomalies among them": answer["n_anomalies"] or None,
            "anomalies detected": percent(answer["detection_rate"]),
            "false alarms": percent(answer["false_alarm_rate"]),
            "AUC": score(answer["auc"]),
            "pixel AUC": score(answer.get("pixel_auc")),
            "threshold": score(answer["threshold"]),
            "suggested threshold": score(suggested),
        }
    )
    if rows := _curve_rows(answer) if with_curve else _class_rows(answer):
        say("")
        terminal.table(rows)
    for one in (answer.get("confusions") or [])[:MOST_LISTED]:
        say(f"{one['label']} was taken for {one['predicted']} {counted(one['count'], 'time')}.")
    display.skipped(answer["skipped"])
    if suggested is not None and score(suggested) != score(answer["threshold"]):
        version = f"{model}:{answer['version']}"
        say(f"To keep the suggestion: tensormachines models {version} --threshold={suggested:.7g}")


def _class_rows(answer: Any) -> list[dict[str, Any]]:
    return [
        {"label": one["label"], "samples": one["support"]}
        | {name: percent(one[name]) for name in ("precision", "recall")}
        for one in answer.get("per_class") or ()
        if one["support"] or one["precision"] is not None
    ]


def _curve_rows(answer: Any) -> list[dict[str, Any]]:
    return [
        {
            "threshold": score(one["threshold"]),
            "false alarms": percent(one["false_alarm_rate"]),
            "detected": percent(one["detection_rate"]),
        }
        for one in answer["curve"]
    ]
