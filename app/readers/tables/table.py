"""Tables with one sample a row, as the samples of an upload."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice

import numpy as np

from tensormachines.app.readers.file_samples import FileSamples
from tensormachines.app.readers.guards import Allowance
from tensormachines.app.readers.options import Columns, ModelInput, ReadOptions
from tensormachines.app.readers.tables.cells import Decimal, decimal_mark
from tensormachines.app.readers.tables.columns import Layout, choose_columns
from tensormachines.app.readers.tables.encoding import Encoder, encodings_of
from tensormachines.app.readers.tables.grid import PROBE_ROWS, Block, Grid, Row, trimmed
from tensormachines.app.readers.tables.header import read_sheet
from tensormachines.app.readers.tables.rows import RowReader, without_total
from tensormachines.app.readers.tables.sheets import Sheet
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Array, Skipped

_BYTES_A_ROW = 150  # its number, position, label and source


@dataclass
class TableReader:
    """Reads further tables by the columns of the first, and encodes all of them alike.

    labelled: labels are wanted. labels_elsewhere: they come from a field or a file of their own.
    The samples that `read` returns are complete only after `finish`.
    """

    options: ReadOptions
    allowance: Allowance
    labelled: bool
    labels_elsewhere: bool = False
    notes: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def __post_init__(self) -> None:
        fields = self.options.fields
        by_path = fields.labels_from not in (None, "table")
        self.labels_elsewhere |= by_path or fields.labels is not None
        self._model = self.options.model
        self._encoder: Encoder | None = None
        self._titles: list[str] = []
        self._parts: list[tuple[FileSamples, bool]] = []

    def read(self, grid: Grid, *, held_out: bool = False) -> list[FileSamples]:
        """One entry, or one for each side of a split. held_out: nothing is fitted to its rows."""
        fields, rows = self.options.fields, iter(grid.rows)
        if fields.sample_axis == "last":
            raise OptionError(
                f"`sample_axis=last` does not apply to {grid.name}: save one sample a row."
            )
        rows = rows if grid.typed else without_total(grid.name, rows, self.skipped)
        sheet = self._sheet(grid, top := list(islice(rows, PROBE_ROWS)))
        if held_out and self._model is not self.options.model:
            # The training table has settled the columns, and a test table may lack its label.
            fields = fields.model_copy(update={"label_column": None, "ignore_columns": None})
        layout = choose_columns(sheet, fields, self._model, seek_label=not self.labels_elsewhere)
        reader = self._row_reader(grid, sheet, layout)
        shape = (grid.height, reader.encoder.starts[-1])
        self.allowance.keep_array(grid.name, shape, 8)
        self.allowance.keep(grid.name, grid.height * _BYTES_A_ROW)
        body: Iterable[Row | Block] = chain(sheet.rows, rows)
        if grid.batches and len(top) == PROBE_ROWS:
            body = reader.blocks(grid)
            body = body if grid.typed else without_total(grid.name, body, self.skipped)
        parsed = reader.read(body, np.empty(shape))
        parts = self._by_side(reader, parsed)
        self._parts += [(part, held_out or part.split in ("test", "val")) for part in parts]
        self.notes += _notes(sheet, layout, parsed) if self.labelled else []
        self.skipped += reader.skipped
        if self._model is None:
            classes = [label for label in set(reader.labels) if label is not None]
            self._model = ModelInput((shape[1],), False, columns=layout.columns, classes=classes)
        return parts

    def finish(self) -> None:
        if (encoder := self._encoder) is None:
            return
        training = [part for part, held_out in self._parts if not held_out]
        parsed = [np.asarray(part.values) for part in training or (one for one, _ in self._parts)]
        if self.options.model is None:
            encoder.fit(parsed)
        elif self.options.gains_categories:
            encoder.gain_categories(parsed)
        del parsed  # so that each part's memory is freed as it is encoded
        for part, _ in self._parts:
            if encoder.has_categories:
                self.allowance.keep_array(part.path, (len(part), encoder.width), 8)
            part.values = encoder.encode(np.asarray(part.values))
        for at, texts in encoder.unknown_categories().items():
            shown = ", ".join(text[:40] for text in texts[:10]) + ", ..." * (len(texts) > 10)
            self.notes.append(
                f"In {self._titles[at]}, these are not among the model's categories, and all count "
                f"as one other: {shown}."
            )

    def _sheet(self, grid: Grid, top: list[Row]) -> Sheet:
        model = self._model
        trained = model.columns if model else None
        if not grid.ordered and model and not (trained and trained["names"]):
            raise DataError(
                f"{grid.name} holds records, but the model's columns have no names: send each "
                "sample as a list."
            )
        if not grid.typed:
            known = (trained["names"] or []) if trained else None
            sheet = read_sheet(grid.name, top, self.options.fields.header, known)
        elif top:
            sheet = Sheet(grid.name, grid.names, top, [], label=grid.label)
        else:
            raise DataError(f"{grid.name} holds no rows: send a table with one sample a row.")
        if trained and sheet.names is None:  # Its last cells may be empty throughout.
            shortest = min(len(row) for _, row in sheet.rows)
            fits = [len(trained["features"]), max(trained["features"]) + 1, trained["width"]]
            sheet.width = shortest if sheet.width < shortest and shortest in fits else sheet.width
        later = (row for row in grid.later[:-1] if row[0] > top[-1][0])  # the last may be a total
        sheet.later = [
            (line, row)
            for line, row in later
            if len(trimmed(row)) <= sheet.width <= len(row) and row[: sheet.width] != sheet.names
        ]
        return sheet

    def _row_reader(self, grid: Grid, sheet: Sheet, layout: Layout) -> RowReader:
        fields, columns = self.options.fields, layout.columns
        encodings = encodings_of(columns)
        if self._encoder is None:
            self._encoder = Encoder(encodings)
            self._titles = list(map(sheet.title, columns["features"]))
        for_model = self.options.model is not None
        self._check_fit(sheet, columns)
        label = columns["label"] if self.labelled and not self.labels_elsewhere else None
        if self._model is not None and label is not None and not sheet.column(label):
            label = None
        if not self.labelled:
            layout.split = None
        fills = not (for_model and math.isnan(encodings[0]["fill"][0]))
        decimal = _decimal(grid, sheet, columns) if fields.decimal is None else fields.decimal
        return RowReader(
            sheet, layout, self._encoder, decimal, label, fills, fields.skip_incomplete, grid.typed
        )

    def _check_fit(self, sheet: Sheet, columns: Columns) -> None:
        """A table that was read afresh can join others, or go to a model, only as numbers."""
        assert self._encoder is not None
        encodings, trained = encodings_of(columns), self._model and self._model.columns
        if self._model is None or (trained and encodings is trained.get("encodings")):
            return
        for index, encoding in zip(columns["features"], encodings, strict=True):
            if encoding["kind"] == "category":
                raise DataError(
                    f"{sheet.name} has text in {sheet.title(index)}, where numbers belong: "
                    "name the column with `label_column` or `ignore_columns`."
                )
        count = sum(len(encoding["fill"]) for encoding in encodings)
        if count != self._encoder.starts[-1] or len(encodings) != len(self._encoder.encodings):
            raise DataError(
                f"The samples are ragged: {sheet.name} has {count} features and "
                f"{self._parts[0][0].path} {self._encoder.starts[-1]}; give all the same columns."
            )

    def _by_side(self, reader: RowReader, parsed: Array) -> list[FileSamples]:
        sides = list(dict.fromkeys(reader.sides))
        if len(sides) == 1:
            part = _part(reader, parsed, range(len(parsed)))
            part.split = sides[0] if reader.layout.split is not None else None
            part.inputs = reader.count
            return [part]
        fields = self.options.fields
        by_order = isinstance(fields.groups, list) or (
            self.labels_elsewhere and fields.labels_from != "none"
        )
        if by_order and len(list(groupby(reader.sides))) > len(sides):
            raise DataError(
                f"{reader.sheet.name} mixes its train and test rows, so their labels and groups "
                "must be in it too: name their columns with `label_column` and `groups`."
            )
        self.allowance.keep(reader.sheet.name, parsed.nbytes)
        parts = []
        for side in sides:
            chosen = [at for at, own in enumerate(reader.sides) if own == side]
            parts.append(_part(reader, parsed, chosen))
            parts[-1].split = side
        return parts


def _part(reader: RowReader, parsed: Array, chosen: Sequence[int]) -> FileSamples:
    """Held-out rows without a label are left out, unless none has one."""
    labels = None
    if reader.label is not None and any(reader.labels[at] is not None for at in chosen):
        for at in (at for at in chosen if reader.labels[at] is None):
            reader.skip(reader.lines[at], "A held-out row without a label.")
        chosen = [at for at in chosen if reader.labels[at] is not None]
        labels = [label for at in chosen if (label := reader.labels[at]) is not None]
    values = parsed if len(chosen) == len(parsed) else parsed[list(chosen)]
    part = FileSamples(reader.sheet.name, values, labels=labels, columns=reader.layout.columns)
    part.rows = [reader.lines[at] for at in chosen]
    part.positions = [reader.positions[at] for at in chosen]
    if reader.layout.group is not None:
        part.groups = [group for at in chosen if (group := reader.groups[at]) is not None]
    return part


def _decimal(grid: Grid, sheet: Sheet, columns: Columns) -> Decimal:
    if grid.typed:
        return "point"
    kinds = zip(columns["features"], encodings_of(columns), strict=True)
    numeric = [at for at, encoding in kinds if encoding["kind"] == "number"]
    rows = sheet.rows + sheet.later
    if not any("," in "".join(row) for _, row in rows):
        return "point"
    cells = ((line, row[at]) for line, row in rows for at in numeric if at < len(row))
    return decimal_mark(sheet.name, cells, grid.delimiter)


def _notes(sheet: Sheet, layout: Layout, parsed: Array) -> list[str]:
    columns, name, notes = layout.columns, sheet.name, []
    if sheet.titles:
        notes.append(f"Rows above the table in {name} were passed over: {sheet.titles}.")
    if columns["label"] is not None:
        notes.append(f"The label in {name} is {sheet.title(columns['label'])}.")
    if unused := sorted(set(range(sheet.width)) - {*columns["features"], columns["label"]}):
        why = {at: f" as {reason}" for at, reason in layout.left_out.items()}
        listed = ", ".join(sheet.title(at) + why.get(at, "") for at in unused)
        notes.append(f"Left out of {name}: {listed}.")
    kinds = zip(columns["features"], encodings_of(columns), strict=True)
    if texts := [sheet.title(at) for at, encoding in kinds if encoding["kind"] == "category"]:
        notes.append(f"Read as categories in {name}: {', '.join(texts)}.")
    if gaps := np.count_nonzero(np.isnan(parsed)):
        notes.append(f"Missing values that were filled in {name}: {gaps:,}.")
    return notes
