"""Reading every row of a table, once its layout is known."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, groupby, islice
from typing import TypeVar, cast

import numpy as np

from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.labels.words import split_of_cell
from tensormachines.app.readers.tables.blocks import TOTALS, Blocks
from tensormachines.app.readers.tables.cells import Decimal, is_comment
from tensormachines.app.readers.tables.columns import Layout
from tensormachines.app.readers.tables.encoding import CellError, Encoder
from tensormachines.app.readers.tables.grid import Block, Grid, Row, trimmed
from tensormachines.app.readers.tables.sheets import Sheet
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array, Label, Skipped

_CELLS_AT_ONCE = 20_000  # They stay in the processor's cache.
_MISSING_LABEL = ("", "?", "nan", "#n/a")

_Rows = TypeVar("_Rows", bound=Row | Block)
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
        self._feature_in = {column: at for at, column in enumerate(self._features)}
        self._blocks: Blocks | None = None
        self._to_label = cache(self._label)

    def blocks(self, grid: Grid) -> Blocks:
        """The table's rows once more, with as many of them as can be in blocks."""
        marks = {self.label, self.layout.group, self.layout.split}
        numeric = [self._features[at] for at in self.encoder.numeric]
        needed = {*self._features, *(at for at in marks if at is not None)}
        numeric = [at for at in numeric if at not in marks]
        allows_gaps = self.fills and not self.skip_incomplete
        self._blocks = Blocks(grid, self.sheet, sorted(numeric), needed, self.decimal, allows_gaps)
        return self._blocks

    def read(self, rows: Iterable[Row | Block], parsed: Array) -> Array:
        """parsed: (row, value), with room for every row. Returns the part that was written."""
        for kind, run in groupby(rows, type):
            if kind is Block:
                for block in cast("Iterable[Block]", run):
                    self._read_block(block, parsed)
                continue
            samples = self._samples(cast("Iterable[Row]", run))
            while some := list(islice(samples, max(_CELLS_AT_ONCE // self.sheet.width, 16))):
                positions, lines, cells = zip(*some, strict=True)
                self._read_cells(positions, lines, np.array(cells, object), parsed, set())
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

    def _read_block(self, block: Block, parsed: Array) -> None:
        count, done = len(block.lines), [self._feature_in[at] for at in block.numeric]
        parsed[len(self.lines) :][:count, self._starts[done]] = block.numbers
        cells = np.empty((count, self.sheet.width), object)
        for at, texts in block.texts.items():
            cells[:, at] = texts
        self.count += count
        self._read_cells(range(self.count - count, self.count), block.lines, cells, parsed, {*done})

    def _read_cells(
        self,
        positions: Sequence[int],
        lines: Sequence[int],
        cells: Array,
        parsed: Array,
        done: set[int],
    ) -> None:
        """cells: (row, column). done: the features that are in `parsed` already, and lack cells."""
        parsed = parsed[len(self.lines) :][: len(lines)]
        self._parse(lines, cells, parsed, done)
        sides = self._sides(lines, cells)
        labels, groups = (self._marks(cells, at) for at in (self.label, self.layout.group))
        gaps = np.isnan(parsed).take(self._starts, axis=1)
        if self._blocks:
            self._blocks.note_gaps(self._places[gaps.any(axis=0)].tolist())
        lacking = gaps.all(axis=1) if self.fills and not self.skip_incomplete else gaps.any(axis=1)
        faults = {at: self._features[gaps[at].argmax()] for at in np.flatnonzero(lacking).tolist()}
        for column, marks in ((self.layout.group, groups), (self.label, labels)):
            if column is not None and None in marks:  # A test part may come without labels.
                unmarked = (at for at, mark in enumerate(marks) if mark is None)
                faults |= {at: column for at in unmarked if marks is groups or sides[at] == "train"}
        for at, column in sorted(faults.items()):
            self._incomplete(lines[at], column, cells[at, column])
        kept = [at not in faults for at in range(len(lines))]
        if faults:
            parsed[: sum(kept)] = parsed[kept]
        self.lines += compress(lines, kept)
        self.positions += compress(positions, kept)
        self.labels += compress(labels, kept)
        self.groups += compress(groups, kept)
        self.sides += compress(sides, kept)

    def _parse(self, lines: Sequence[int], cells: Array, parsed: Array, done: set[int]) -> None:
        try:
            self.encoder.parse(cells.take(self._places, axis=1), self.decimal, parsed, done)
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


def without_total(name: str, rows: Iterable[_Rows], skipped: list[Skipped]) -> Iterator[_Rows]:
    """A spreadsheet's last row may sum up the others. A class of such a name has further rows."""
    held, seen = None, set()
    for row in rows:
        if held is not None:
            yield held
        first = "" if isinstance(row, Block) else row[1][0].lower()
        if first in TOTALS and first not in seen:
            held = row
            seen.add(first)
        else:
            held = None
            yield row
    if held is not None:
        skipped.append(Skipped(source=f"{name} row {held[0]}", reason="A row of totals."))
