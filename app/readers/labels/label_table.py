"""A table with a row for each file: its labels, and perhaps its split."""

from collections.abc import Sequence
from dataclasses import dataclass

from tensormachines.app.readers.formats.registry import stem
from tensormachines.app.readers.labels.file_names import FileNames
from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.labels.words import split_and_role, split_of
from tensormachines.app.readers.tables.sheets import header_key
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Label

HEADERS = ("label", "labels", "class", "target", "class_label", "class_name")  # by preference
_LIKELY_HEADERS = ("species", "category", "diagnosis", "outcome", "person", "subject")
_MOST_COLUMNS_SEARCHED = 20


@dataclass
class LabelTable:
    """paths: the file of each row, if it was sent. columns: the others, by number from 1."""

    name: str
    header: dict[int, str]
    paths: list[str | None]
    columns: dict[int, list[Label]]

    def __post_init__(self) -> None:
        self.keys = {header_key(name): at for at, name in self.header.items() if at in self.columns}
        self.named = [self.keys[key] for key in HEADERS if key in self.keys][:1]
        self.named = self.named or [self.keys[key] for key in _LIKELY_HEADERS if key in self.keys]
        self.split = split_and_role(stem(self.name))[0]
        parts = {at: self._parts(at) for at in self.columns}
        self.splits = dict(zip(self.paths, next(filter(None, parts.values()), []), strict=False))
        self.others = [at for at in self.columns if self.header.get(at) != "" and not parts[at]]

    def _parts(self, at: int) -> list[str | None]:
        """The part of a split that each row is in, if this column tells that."""
        cells = self.columns[at]
        if at == self.keys.get("is_valid"):  # as fastai writes it
            return ["val" if cell in (1, "True", "true") else "train" for cell in cells]
        parts = [] if at in self.named else [split_of(str(cell)) for cell in cells]
        return parts if 2 * parts.count(None) < len(parts) else []

    def labels(self, wanted: int | str | None) -> list[Label]:
        """One a row, "" where it has none."""
        if wanted is not None:
            return self._column(wanted)
        columns = [self.columns[at] for at in self.others]
        # Beside columns of 0 and 1, `person` is one of the classes.
        is_one_hot = self.header and len(columns) > 1 and all(map({0, 1}.issuperset, columns))
        if is_one_hot and self.keys.keys().isdisjoint(HEADERS):
            return self._one_hot(columns)
        if len(self.named) == 1:
            return self.columns[self.named[0]]
        if len(columns) == 1 and (not self.header or self._repeats(columns[0])):
            return columns[0]
        raise self._question(f"It is unclear which column of {self.name} is the label")

    def _one_hot(self, columns: list[list[Label]]) -> list[Label]:
        rows = list(zip(*columns, strict=True))
        if any(row.count(1) > 1 for row in rows):
            raise self._question(f"{self.name} gives a file several labels, but a model learns one")
        classes = [text_label(self.header[at]) for at in self.others]
        return [classes[row.index(1)] if 1 in row else "" for row in rows]

    def _repeats(self, cells: list[Label]) -> bool:
        """Unlike captions and ids. A test part may be too small for it."""
        return len(set(cells)) < len(cells) or self.split in ("val", "test")

    def _column(self, wanted: int | str) -> list[Label]:
        last = max(self.columns, default=0)
        numbers = {str(at): at for at in self.columns} | {"first": 1, "last": last, "-1": last}
        at = (self.keys | numbers).get(header_key(str(wanted)), 0)
        if at not in self.columns:
            raise self._question(f"`label_column={wanted}` is no column of {self.name}")
        return self.columns[at]

    def _question(self, cause: str) -> DataError:
        choices = [self.header.get(at, at) for at in self.others]
        cure = f"give `label_column` as one of {', '.join(map(str, choices[:20]))}"
        return DataError(f"{cause}: {cure}, or `labels_from=folders`.", "label_column", choices)


def rival_tables(tables: list[LabelTable], fault: str) -> DataError:
    names = [table.name for table in tables]
    message = f"{', '.join(names[:8])} {fault}: choose one with `label_file`."
    return DataError(message, "label_file", names)


def label_table(
    name: str, rows: Sequence[Sequence[Label]], names: FileNames, *, typed: bool = False
) -> LabelTable | None:
    """None if no column names the files. Unless they are `typed`, the cells are text."""
    columns = list(zip(*rows, strict=True))
    hits = [set(filter(names.__contains__, set(one))) for one in columns[:_MOST_COLUMNS_SEARCHED]]
    if not any(hits):
        return None
    files = max(range(len(hits)), key=lambda at: (len(hits[at]), "." in str(hits[at])))
    start = next(at for at, cell in enumerate(columns[files]) if cell in hits[files])
    top = next((at for at in range(start) if len(rows[at]) - rows[at].count("") > 1), -1)
    others = {
        at: [cell if typed else text_label(str(cell)) for cell in column[top + 1 :]]
        for at, column in enumerate(columns, 1)
        if at != files + 1
    }
    header = dict(enumerate(map(str, rows[top]), 1)) if top >= 0 else {}
    return LabelTable(name, header, names.resolve(columns[files][top + 1 :], name), others)
