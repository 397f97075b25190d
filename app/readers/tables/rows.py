"""Reading every row of a table, once its layout is known."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, islice

import numpy as np

from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.labels.words import split_of_cell
from tensormachines.app.readers.tables.cells import Decimal, is_comment
from tensormachines.app.readers.tables.columns import Layout
from tensormachines.app.readers.tables.encoding import CellError, Encoder
from tensormachines.app.readers.tables.grid import Row, trimmed
from tensormachines.app.readers.tables.sheets import Sheet
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array, Label, Skipped

_CELLS_AT_ONCE = 20_000  # They stay in the processor's cache.
_TOTALS = {"total", "total:", "totals", "grand total", "sum", "mean", "average"}
_MISSING_LABEL = ("", "?", "nan", "#n/a")

_Sample = tuple[int, int, list[str]]  # its position among the samples, and its row


@dataclass
class RowReader:
    """label: its column, if labels are wanted. fills: whether there are values for missing cells.

    typed: the file tells true from "true". Reading leaves one entry a kept row in `lines`,
    `positions` (among the table's samples, from 0), `labels`, `groups` and `sides`.
    """

    sheet: Sheet
    layout: Layout
    encoder: Encoder
    decimal: Decimal
    label: int | None
    fills: bool
    skip_incomplete: bool
    typed: bool
    count: int = 0
    lines: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    labels: list[Label | None] = field(default_factory=list)
    groups: list[Label | None] = field(default_factory=list)
    sides: list[str | None] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._features = self.layout.columns["features"]
        self._places, self._starts = np.array(self._features), np.array(self.encoder.starts[:-1])
        self._to_label = cache(self._label)

    def read(self, rows: Iterable[Row], parsed: Array) -> Array:
        """parsed: (row, value), with room for every row. Returns the part that was written."""
        samples = self._samples(rows)
        while block := list(islice(samples, max(_CELLS_AT_ONCE // self.sheet.width, 16))):
            self._read_block(block, parsed[len(self.lines) :][: len(block)])
        if not self.lines:
            raise DataError(f"{self.sheet.name} has no complete row: fill in its missing values.")
        return parsed[: len(self.lines)]

    def _samples(self, rows: Iterable[Row]) -> Iterator[_Sample]:
        """A short row is not filled: it may have been cut, or have lost a cell further left."""
        width, names = self.sheet.width, self.sheet.names
        needed = [at for at in (*self._features, self.label, self.layout.group) if at is not None]
        for line, row in rows:
            if row[:width] == names or (is_comment(row) and len(trimmed(row)) == 1):
                continue  # a comment, or the header again where files were joined
            self.count += 1
            if len(row) != width:
                if len(trimmed(row)) > width:
                    raise DataError(
                        f"{self.sheet.name} has {len(trimmed(row))} cells in row {line} and "
                        f"{width} in others: give every row the same columns."
                    )
                if absent := [at for at in needed if at >= len(row)]:
                    self._incomplete(line, min(absent), "")
                    continue
                row = (row + [""] * width)[:width]
            yield self.count - 1, line, row

    def _read_block(self, block: list[_Sample], parsed: Array) -> None:
        positions, lines, rows = zip(*block, strict=True)
        cells = np.array(rows, object)
        self._parse(lines, cells, parsed)
        sides = self._sides(lines, cells)
        labels, groups = (self._marks(cells, at) for at in (self.label, self.layout.group))
        gaps = np.isnan(parsed).take(self._starts, axis=1)
        lacking = gaps.all(axis=1) if self.fills and not self.skip_incomplete else gaps.any(axis=1)
        faults = {at: self._features[gaps[at].argmax()] for at in np.flatnonzero(lacking).tolist()}
        for column, marks in ((self.layout.group, groups), (self.label, labels)):
            if column is not None and None in marks:  # A test part may come without labels.
                unmarked = (at for at, mark in enumerate(marks) if mark is None)
                faults |= {at: column for at in unmarked if marks is groups or sides[at] == "train"}
        for at, column in sorted(faults.items()):
            self._incomplete(lines[at], column, cells[at, column])
        kept = [at not in faults for at in range(len(block))]
        if faults:
            parsed[: sum(kept)] = parsed[kept]
        self.lines += compress(lines, kept)
        self.positions += compress(positions, kept)
        self.labels += compress(labels, kept)
        self.groups += compress(groups, kept)
        self.sides += compress(sides, kept)

    def _parse(self, lines: Sequence[int], cells: Array, parsed: Array) -> None:
        try:
            self.encoder.parse(cells.take(self._places, axis=1), self.decimal, parsed)
        except CellError as error:
            index = self._features[error.feature]
            raise DataError(
                f"{self.sheet.name} has {cells[error.row, index][:40]!r} in row "
                f"{lines[error.row]}, {self.sheet.title(index)}, which is not {error.wanted}: "
                "correct it, or name the column with `label_column` or `ignore_columns`."
            ) from None

    def _sides(self, lines: Sequence[int], cells: Array) -> list[str | None]:
        if (index := self.layout.split) is None:
            return ["train"] * len(cells)
        sides = list(map(split_of_cell, cells[:, index]))
        if None in sides:
            raise DataError(
                f"{self.sheet.name} has neither train nor test in row {lines[sides.index(None)]}, "
                f"{self.sheet.title(index)}: fill it in, or name the column with `ignore_columns`.",
                "ignore_columns",
                [self.sheet.choice(index)],
            )
        return sides

    def _marks(self, cells: Array, index: int | None) -> list[Label | None]:
        return [] if index is None else list(map(self._to_label, cells[:, index].tolist()))

    def _label(self, cell: str) -> Label | None:
        if cell.lower() in _MISSING_LABEL:
            return None
        if self.typed and cell in ("true", "false"):
            return cell == "true"
        label = text_label(cell.replace(",", ".") if self.decimal == "comma" else cell)
        return text_label(cell) if isinstance(label, str) else label

    def _incomplete(self, line: int, index: int, cell: str) -> None:
        fault = (
            f"{self.sheet.name} has a missing value ({cell or 'empty'}) in row {line}, "
            f"{self.sheet.title(index)}"
        )
        if not self.skip_incomplete:
            message = f"{fault}: fill it in, or give `skip_incomplete=true`."
            raise DataError(message, "skip_incomplete", [True])
        self.skip(line, f"{fault}.")

    def skip(self, line: int, reason: str) -> None:
        self.skipped.append(Skipped(source=f"{self.sheet.name} row {line}", reason=reason))


def without_total(name: str, rows: Iterator[Row], skipped: list[Skipped]) -> Iterator[Row]:
    """A spreadsheet's last row may sum up the others. A class of such a name has further rows."""
    last, seen = next(rows, None), set()
    if last is None:
        return
    for row in rows:
        yield last
        if (first := last[1][0].lower()) in _TOTALS:
            seen.add(first)
        last = row
    if last[1][0].lower() in _TOTALS - seen:
        skipped.append(Skipped(source=f"{name} row {last[0]}", reason="A row of totals."))
    else:
        yield last
