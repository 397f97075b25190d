"""A table with a row for each file: its labels, and perhaps its split."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import orjson

from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.choosing import Evidence, choose
from tensormachines.app.readers.labels.file_names import FileNames
from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.labels.words import is_split_column, split_and_role, split_of_cell
from tensormachines.app.readers.tables.column_kinds import column_kind
from tensormachines.app.readers.tables.grid import PROBE_ROWS
from tensormachines.app.readers.tables.sheets import Sheet
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Label

_MOST_COLUMNS_SEARCHED = 20
_LIKELY_HEADERS = ("category", "person", "subject", "y")
_CAPTIONS = ("text", "caption", "prompt", "description")


@dataclass(eq=False)
class LabelTable:
    """sheet: its header and some rows. paths: the file of each row, if it was sent.

    columns: all but the one that names the files, by position from 0.
    others: those that do not tell the split either, with the evidence that they hold labels.
    """

    sheet: Sheet
    paths: list[str | None]
    columns: dict[int, list[Label]]

    def __post_init__(self) -> None:
        self.name, names = self.sheet.name, self.sheet.names
        self.split = split_and_role(stem(self.name))[0]
        parts = {at: self._parts(at) for at in self.columns}
        self.splits = dict(zip(self.paths, next(filter(None, parts.values()), []), strict=False))
        others = [at for at in self.columns if (not names or names[at]) and not parts[at]]
        self.others = {at: self._evidence(at, others) for at in others}
        best = max(self.others.values(), default=Evidence.ABSENT)
        binary = names and others and all({0, 1}.issuperset(self.columns[at]) for at in others)
        is_roboflows = stem(self.name) == "_classes"  # where a class may be called `target`
        self.is_one_hot = binary and (is_roboflows or (others[1:] and best < Evidence.IMPLIED))
        self.evidence = Evidence.IMPLIED if self.is_one_hot and is_roboflows else best

    def _parts(self, at: int) -> list[str | None]:
        """The part of a split that each row is in, if this column tells that."""
        cells, key = self.columns[at], self.sheet.key(at)
        if key == "is_valid":  # as fastai writes it
            return ["val" if cell in (1, "True", "true") else "train" for cell in cells]
        texts = list(map(str, cells))
        is_split = not self.sheet.evidence(at) and is_split_column(key, set(texts) - {""})
        return list(map(split_of_cell, texts)) if is_split else []

    def _evidence(self, at: int, others: list[int]) -> Evidence:
        key, cells = self.sheet.key(at), self.columns[at]
        if (named := self.sheet.evidence(at)) > Evidence.SOUND:
            return named
        if named and key in _LIKELY_HEADERS:
            sound = all(column_kind(self.sheet, one) != "category" for one in others if one != at)
        elif others[1:] or not self.sheet.names:
            sound = not others[1:]
        else:  # Captions and ids do not repeat. A test part may be too small for it.
            repeats = len(set(cells)) < len(cells) or self.split in ("val", "test")
            sound = repeats and key not in _CAPTIONS and column_kind(self.sheet, at) != "time"
        return Evidence.SOUND if sound else Evidence.POSSIBLE

    def position(self, wanted: int | str) -> int | None:
        """Of the column that `label_column` names."""
        with suppress(OptionError):
            at = self.sheet.find("label_column", wanted)
            return at if at in self.columns else None
        return None

    def labels(self, wanted: int | str | None) -> list[Label]:
        """One a row, "" where it has none."""
        wanted = None if wanted == "none" else wanted
        if wanted is None and self.is_one_hot:
            return self._one_hot()
        at = choose(self.others, self._question) if wanted is None else self.position(wanted)
        if at is None:
            raise self._question([*self.others], f"`label_column={wanted}` is no column of")
        return list(map(self._single, self.columns[at]))

    def rivals_folders(self) -> bool:
        """Has it a column such as `category`, which does not just repeat the folders?"""
        return any(
            path and str(cell) not in path.split("/")
            for at in self.others
            if self.sheet.evidence(at) and self.sheet.key(at) in _LIKELY_HEADERS
            for path, cell in zip(self.paths, self.columns[at], strict=True)
        )

    def _one_hot(self) -> list[Label]:
        rows = list(zip(*(self.columns[at] for at in self.others), strict=True))
        if any(row.count(1) > 1 for row in rows):
            cause = "A model learns one label a file, but a file has several in"
            raise self._question([*self.others], cause)
        classes = [text_label((self.sheet.names or [])[at]) for at in self.others]
        return [classes[row.index(1)] if 1 in row else "" for row in rows]

    def _single(self, cell: Label) -> Label:
        """A cell of JSON or Parquet may be a list, which comes as JSON text."""
        if not (isinstance(cell, str) and cell.startswith("[")):
            return cell
        try:
            listed = orjson.loads(cell)
        except ValueError:
            return cell
        if all(isinstance(one, Label) for one in listed) and len(set(listed)) < 2:
            return listed[0] if listed else ""
        raise DataError(
            f"{self.name} gives a file {cell[:60]}: a model learns one label a picture, and no "
            "boxes as in detection. Give each file one label, or `labels_from=none`.",
            field="labels_from",
            choices=["none"],
        )

    def _question(self, columns: list[int], cause: str = "The label is unclear in") -> DataError:
        choices = list(map(self.sheet.choice, columns))
        cure = f"give `label_column` as one of {', '.join(map(str, choices[:20]))}"
        message = f"{cause} {self.name}: {cure}, or `labels_from` as `folders`, `names` or `none`."
        return DataError(message, "label_column", choices)


def rival_tables(tables: list[LabelTable], fault: str) -> DataError:
    names = [table.name for table in tables]
    message = f"{', '.join(names[:8])} {fault}: choose one with `label_file`."
    return DataError(message, "label_file", names)


def label_table(
    name: str, rows: Sequence[Sequence[Label]], names: FileNames, *, typed: bool = False
) -> LabelTable | None:
    """None if no column names the files. If `typed`, the cells are no text, and have no header."""
    columns = list(zip(*rows, strict=True))
    hits = [set(filter(names.__contains__, set(one))) for one in columns[:_MOST_COLUMNS_SEARCHED]]
    if not any(hits):
        return None
    files = max(range(len(hits)), key=lambda at: (len(hits[at]), "." in str(hits[at])))
    start = 0 if typed else next(at for at, one in enumerate(columns[files]) if one in hits[files])
    top = next((at for at in range(start) if len(rows[at]) - rows[at].count("") > 1), -1)
    others = {
        at: [cell if typed else text_label(str(cell)) for cell in column[top + 1 :]]
        for at, column in enumerate(columns)
        if at != files
    }
    probed = [(0, list(map(str, row))) for row in rows[top + 1 : top + 1 + PROBE_ROWS]]
    sheet = Sheet(name, list(map(str, rows[top])) if top >= 0 else None, probed, [])
    return LabelTable(sheet, names.resolve(columns[files][top + 1 :], name), others)
