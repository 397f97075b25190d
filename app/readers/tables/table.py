"""CSV and TSV files with one sample a row."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

import numpy as np

from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.options import Columns, ReadOptions
from tensormachines.app.readers.results import Skipped
from tensormachines.app.readers.tables.cells import (
    MISSING,
    Decimal,
    decimal_mark,
    delimited_grid,
    is_comment,
    number,
)
from tensormachines.app.readers.tables.columns import choose_columns, groups_column
from tensormachines.app.readers.tables.grid import Row, trimmed
from tensormachines.app.readers.tables.sheets import Sheet, read_sheet
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Array, Label

_PROBE_ROWS = 500  # at the top, and as many again below
_TOTALS = {"total", "total:", "totals", "grand total", "sum", "mean", "average"}
_MISSING_LABEL = ("", "?", "nan", "#n/a")


@dataclass
class Table:
    batch: FileSamples
    notes: list[str]
    skipped: list[Skipped]


class _Incomplete(DataError):
    """A row lacks a value."""


def read_table(
    name: str, content: bytes, options: ReadOptions, allowance: Allowance, *, labelled: bool
) -> Table:
    fields = options.fields
    if fields.sample_axis == "last":
        raise OptionError(
            f"`sample_axis=last` does not apply to the table {name}: save one sample a row."
        )
    grid = delimited_grid(name, content, fields.encoding, allowance)
    most_rows, delimiter = grid.height, grid.delimiter or ","
    rows: Iterator[Row] = ((at, trimmed(row)) for at, row in grid.rows)
    totals: list[Skipped] = []
    rows = _without_total(name, rows, totals)
    sheet = read_sheet(name, list(islice(rows, _PROBE_ROWS)), fields.header)
    if most_rows > _PROBE_ROWS:
        later = [(at, trimmed(row)) for at, row in grid.later]
        whole = [row for row in later if len(row[1]) == sheet.width and row[1] != sheet.names]
        sheet.later = whole[:-1]  # the last could be a total
    columns = choose_columns(sheet, fields, options.model)
    features = columns["features"]
    probed = sheet.rows + sheet.later
    cells = ((line, row[at]) for line, row in probed for at in features if at < len(row))
    decimal = fields.decimal or decimal_mark(name, cells, delimiter)

    shape = (min(most_rows, len(content) // len(features) + 1), len(features))
    allowance.keep_array(name, shape, 8)
    wanted = labelled and fields.labels is None and fields.labels_from in (None, "table")
    label = columns["label"] if wanted else None
    if options.model is not None and label is not None and not sheet.column(label):
        label = None
    reader = _Reader(sheet, features, decimal, label, groups_column(sheet, fields))
    batch, skipped = reader.read(chain(sheet.rows, rows), np.empty(shape), fields.skip_incomplete)
    batch.columns = columns
    return Table(batch, _notes(sheet, columns), skipped + totals)


def _without_total(name: str, rows: Iterator[Row], skipped: list[Skipped]) -> Iterator[Row]:
    """A spreadsheet's last row may sum up the others. A class of such a name has further rows."""
    last, seen = next(rows, None), set()
    if last is None:
        return
    for row in rows:
        yield last
        seen |= _TOTALS & {last[1][0].lower()}
        last = row
    if last[1][0].lower() in _TOTALS - seen:
        skipped.append(Skipped(source=f"{name} row {last[0]}", reason="A row of totals."))
    else:
        yield last


@dataclass
class _Reader:
    sheet: Sheet
    features: list[int]
    decimal: Decimal
    label: int | None
    group: int | None

    def read(
        self, rows: Iterable[Row], values: Array, skip: bool
    ) -> tuple[FileSamples, list[Skipped]]:
        lines: list[int] = []
        name, labels, groups, skipped = self.sheet.name, [], [], []
        to_label = cache(self._label)
        for line, row in rows:
            if row == self.sheet.names or (len(row) == 1 and is_comment(row)):
                continue  # a comment, or the header again where files were joined
            try:
                row = self._full_width(line, row)
                self._fill(values[len(lines)], line, row)
                label, group = (
                    self._mark(line, row, at, to_label) for at in (self.label, self.group)
                )
            except _Incomplete as error:
                if not skip:
                    raise DataError(
                        f"{error}: fill it in, or give `skip_incomplete=true`."
                    ) from None
                skipped.append(Skipped(source=f"{name} row {line}", reason=f"{error}."))
                continue
            lines.append(line)
            labels.append(label)
            groups.append(group)
        if not lines:
            raise DataError(f"{name} has no complete row: fill in its missing values.")
        batch = FileSamples(name, values[: len(lines)], rows=lines)
        batch.labels = None if self.label is None else labels
        batch.groups = None if self.group is None else groups
        return batch, skipped

    def _full_width(self, line: int, row: list[str]) -> list[str]:
        if len(row) > self.sheet.width:
            raise DataError(
                f"{self.sheet.name} has {len(row)} cells in row {line} and {self.sheet.width} in "
                "others: give every row the same columns."
            )
        return row + [""] * (self.sheet.width - len(row))

    def _fill(self, sample: Array, line: int, row: list[str]) -> None:
        cells = [row[index] for index in self.features]
        joined = "\t".join(cells)
        if "_" not in joined and (self.decimal == "point" or "." not in joined):
            try:
                sample[:] = (
                    cells if self.decimal == "point" else joined.replace(",", ".").split("\t")
                )
                if np.isfinite(sample).all():
                    return
            except ValueError:
                pass  # grouped digits, or a fault to be named
        sample[:] = [self._number(line, index, row[index]) for index in self.features]

    def _number(self, line: int, index: int, cell: str) -> float:
        value = number(cell, self.decimal)
        if value is not None:
            return value
        if cell.lower() in MISSING:
            raise self._missing(line, index, cell)
        raise DataError(
            f"{self.sheet.name} has {cell[:40]!r} in row {line}, {self.sheet.title(index)}, which "
            f"is not a finite number with a decimal {self.decimal}: correct it, or name the column "
            "with `label_column` or `ignore_columns`."
        )

    def _missing(self, line: int, index: int, cell: str) -> _Incomplete:
        return _Incomplete(
            f"{self.sheet.name} has a missing value ({cell or 'empty'}) in row {line}, "
            f"{self.sheet.title(index)}"
        )

    def _mark(
        self, line: int, row: list[str], index: int | None, to_label: Callable[[str], Label]
    ) -> Label:
        if index is None:
            return ""
        if row[index].lower() in _MISSING_LABEL:
            raise self._missing(line, index, row[index])
        return to_label(row[index])

    def _label(self, cell: str) -> Label:
        label = text_label(cell.replace(",", ".") if self.decimal == "comma" else cell)
        return text_label(cell) if isinstance(label, str) else label


def _notes(sheet: Sheet, columns: Columns) -> list[str]:
    label, notes = columns["label"], []
    if sheet.titles:
        notes.append(f"Rows above the table in {sheet.name} were passed over: {sheet.titles}.")
    if label is not None:
        notes.append(f"The label in {sheet.name} is {sheet.title(label)}.")
    if unused := sorted(set(range(sheet.width)) - {*columns["features"], label}):
        notes.append(f"Left out of {sheet.name}: {', '.join(map(sheet.title, unused))}.")
    first = sheet.whole_numbers(0) if columns["features"][0] == 0 else None
    if first and min(first) >= 10_000 and len(set(first)) > 0.9 * len(first) > 20:
        notes.append(
            f"In {sheet.name}, {sheet.title(0)} looks like an id but was used: `ignore_columns=1` "
            "leaves it out."
        )
    return notes
