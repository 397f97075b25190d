"""Delimited text, such as CSV."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, cycle, groupby, islice

import numpy as np

from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.tables.cells import count_lines, is_number, text_lines
from tensormachines.app.readers.tables.grid import (
    CELL_BYTES,
    PROBE_ROWS,
    Batch,
    Block,
    Grid,
    Row,
    Wanted,
)
from tensormachines.core.samples import Array

_PROBE_LINES = 60
_RUN_LINES = 10
_SWAPPED_MARKS = str.maketrans(",.", ".,")


def delimited_grid(name: str, content: bytes, encoding: str | None, allowance: Allowance) -> Grid:
    height = count_lines(content)
    probed_bytes = len(content) * min(2 * PROBE_ROWS, height) // height
    allowance.check_room(name, probed_bytes * CELL_BYTES // 2)
    lines = partial(text_lines, name, content, encoding)
    delimiter = _delimiter(list(islice(filter(str.strip, lines()), _PROBE_LINES)))
    grid = Grid(name, _rows(lines(), delimiter), height, delimiter=delimiter)
    grid.batches = partial(_batches, lines, delimiter)
    if height > PROBE_ROWS:  # short runs of rows, without parsing the others
        runs = [True] * _RUN_LINES + [False] * _RUN_LINES * (height // PROBE_ROWS - 1)
        below = islice(enumerate(lines(), 1), PROBE_ROWS, None)
        chosen = compress(below, islice(cycle(runs), PROBE_ROWS + 1, None))
        grid.later = [(at, cells) for at, line in chosen for _, cells in _rows([line], delimiter)]
    return grid


def _delimiter(lines: list[str]) -> str:
    """The comma comes late, since it also stands inside numbers."""
    if lines and (stated := re.fullmatch(r"sep=(.)\s*", lines[0])):
        return stated[1]
    body = lines[len(lines) // 2 :]
    for delimiter in "\t;|,":
        bare = (re.sub(r'"[^"]*"', "", line) for line in body)
        if 2 * sum(delimiter in line for line in bare) > len(body):
            return delimiter
    words = [word for line in body for word in line.split()]
    return " " if 2 * sum(map(is_number, words)) >= len(words) > len(body) else ","


def _rows(
    lines: Iterable[str], delimiter: str, above: int = 0, last: float = math.inf
) -> Iterator[Row]:
    """above: how many lines came before. It ends with the row that takes in the line `last`."""
    if delimiter == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for raw in reader:
        line, cells = above + reader.line_num, list(map(str.strip, raw))
        if any(cells) and cells != ["\x1a"] and not (line == 1 and cells[0][:4] == "sep="):
            yield line, cells
        if line >= last:
            return


def _batches(
    lines: Callable[[], Iterator[str]], delimiter: str, above: int, size: int
) -> Iterator[Batch]:
    """A quoted cell may run on past the end of a batch, whose rows then take further lines."""
    below = islice(lines(), above, None)

    def further() -> Iterator[str]:
        nonlocal above
        for line in below:
            above += 1
            yield line

    while texts := list(islice(below, size)):
        numbers = range(above + 1, above + 1 + len(texts))
        rows = _rows(chain(texts, further()), delimiter, above, numbers[-1])
        above = numbers[-1]
        yield Batch(rows, partial(_block, numbers, texts, delimiter))


def _block(
    numbers: Sequence[int], lines: Sequence[str], delimiter: str, wanted: Wanted
) -> Block | None:
    # numpy takes a quotation mark after a space for text, and warns if there are only empty lines.
    if ' "' in "".join(lines) or lines[0].isspace() or (wanted.decimal_comma and delimiter in ",."):
        return None
    if wanted.decimal_comma:
        lines = [line.translate(_SWAPPED_MARKS) for line in lines]
    numeric = set(wanted.numbers)
    runs = [(kind, list(run)) for kind, run in groupby(range(wanted.width), numeric.__contains__)]
    kinds = [("", float if is_numeric else object, (len(run),)) for is_numeric, run in runs]
    try:
        # The first line again is a row only if the last has left no quotation open.
        table = np.loadtxt(
            [*lines, lines[0]],
            kinds,
            comments=None,
            delimiter=None if delimiter == " " else delimiter,
            quotechar='"',
            ndmin=1,
        )
    except (ValueError, TypeError):
        return None
    if len(table) != len(lines) + 1:
        return None
    values: list[Array] = []
    columns: dict[int, Array] = {}
    for (is_numeric, run), name in zip(runs, table.dtype.names or (), strict=True):
        if is_numeric:
            values.append(table[name][:-1])
        else:
            columns |= dict(zip(run, table[name][:-1].T, strict=True))
    texts = {at: list(map(str.strip, columns[at].tolist())) for at in wanted.texts}
    if wanted.decimal_comma:
        texts = {at: [cell.translate(_SWAPPED_MARKS) for cell in texts[at]] for at in texts}
    return Block(numbers, wanted.numbers, np.hstack(values), texts)
