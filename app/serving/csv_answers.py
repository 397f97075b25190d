"""Predictions as CSV, for the service and the command line. It imports nothing heavy."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

_ALWAYS = ("index", "source", "label", "probability", "anomaly_score", "is_anomaly")
# Spreadsheets run a cell that starts so as a formula, and some start a new cell at ; or a tab.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])""")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def csv_text(predictions: Sequence[Mapping[str, Any]], always: Sequence[str] = _ALWAYS) -> str:
    """A header and a row for each. `box` gives box_left and so on; `top`, top_1_label and so on."""
    rows = list(map(_flat, predictions))
    names = dict.fromkeys([*always, *(name for row in rows for name in row)])
    writer = csv.writer(text := io.StringIO())
    writer.writerow(map(_cell, names))  # A table's own column names may be among them.
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return text.getvalue()


def _flat(prediction: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in prediction.items():
        if name == "top":
            for place, candidate in enumerate(value or (), 1):
                row |= {f"top_{place}_{key}": one for key, one in candidate.items()}
        elif isinstance(value, Mapping):
            row |= {f"{name}_{key}": one for key, one in value.items()}
        elif value is not None:
            row[name] = value
    return row


def _cell(value: object) -> object:
    if isinstance(value, bool | list):
        return json.dumps(value)
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return _FORMULA.sub(r"\1'", value)
    return value
