"""Writing lines, tables, JSON, CSV and progress. Whatever is written stays text."""

import json
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tensormachines.app.cli.exits import printable

MOST_LISTED = 10
_SECONDS_BEFORE_A_BAR, _SECONDS_A_FRAME = 0.3, 0.1

Row = Mapping[str, Any]
# Takes the share that is done, from 0 to 1, and what is being done.
Progress = Callable[[float, str], None]


def say(*lines: object) -> None:
    _write("".join(f"{printable(line)}\n" for line in lines))


def warn(*lines: object) -> None:
    """On standard error, beside an answer that a program reads."""
    sys.stderr.writelines(f"{printable(line)}\n" for line in lines)


def _write(text: str) -> None:
    encoding = sys.stdout.encoding
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))


def as_json(answer: Any) -> None:
    print(json.dumps(answer, indent=2))


def as_csv(rows: Sequence[Row], always: Sequence[str] | None = None) -> None:
    """always: the columns that come first, even if empty; left out, those of predictions."""
    from tensormachines.app.serving.csv_answers import csv_text

    text = csv_text(rows) if always is None else csv_text(rows, always)
    if sys.stdout.isatty():
        say(*text.removesuffix("\r\n").split("\r\n"))
    else:
        sys.stdout.buffer.write(text.encode())


def facts(named: Row) -> None:
    say(*(f"  {name:<24}{value}" for name, value in named.items() if value is not None))


def table(rows: Sequence[Row]) -> None:
    """Columns that hold nothing are left out."""
    keys = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    columns = []
    for name in (name for name in keys if any(row.get(name) is not None for row in rows)):
        values = (row.get(name) for row in rows)
        cells = [printable(name), *("" if one is None else printable(one) for one in values)]
        widest = max(widths := list(map(_width, cells)))
        padded = [cell + " " * (widest - width) for cell, width in zip(cells, widths, strict=True)]
        columns.append([padded[0], "-" * widest, *padded[1:]])
    say(*("   ".join(line).rstrip() for line in zip(*columns, strict=True)))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in spacing)


def some(values: Sequence[object]) -> str:
    return ", ".join(map(str, values[:MOST_LISTED])) + (", ..." if values[MOST_LISTED:] else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def percent(share: float | None) -> str | None:
    if share is None:
        return None
    return f"{100 * share:.1g}%" if 1e-6 <= share < 0.001 else f"{share:.1%}"


def score(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"


@contextmanager
def progress_bar(stage: str) -> Iterator[Progress]:
    """It is drawn only on a terminal, and only for work that lasts longer than its import."""
    latest, ended = [(0.0, stage)], threading.Event()

    def draw() -> None:
        if not sys.stderr.isatty() or ended.wait(_SECONDS_BEFORE_A_BAR):
            return
        from tqdm import tqdm

        layout = "{bar:30} {percentage:3.0f}% {elapsed} {desc}"
        with tqdm(desc=stage, total=1, leave=False, bar_format=layout, dynamic_ncols=True) as bar:
            while not ended.wait(_SECONDS_A_FRAME):
                bar.n, doing = latest[0]
                bar.set_description_str(printable(doing))

    def progress(share: float, stage: str) -> None:
        latest[0] = share, stage

    (drawing := threading.Thread(target=draw, daemon=True)).start()
    try:
        yield progress
    finally:
        ended.set()
        drawing.join()
