"""A sample of a table's rows, from which its layout is worked out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

from tensormachines.app.readers.labels.choosing import Evidence
from tensormachines.app.readers.tables.cells import MISSING, cell_kind, number
from tensormachines.app.readers.tables.grid import Row, trimmed
from tensormachines.core.errors import DataError, OptionError

LABEL_HEADERS = ("label", "labels", "class", "target", "class_label", "class_name", "y")
_LABEL_HEADER = re.compile(
    r"(?P<NAMED>labels?|class|target)"
    r"|(?P<IMPLIED>(label|class|target)_?(names?|label|text|id|idx|index)|species|diagnosis|outcome)"
    r"|(?P<POSSIBLE>(person|subject|category|species|name)(_?id)?|y)"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|\W+(?=\w)")
_ONLY_NUMBERS = re.compile(r"(-?\d++(\.\d++)?\n)*+")


def header_key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).casefold())


@dataclass
class Sheet:
    """rows: the first rows of data. titles: the lines above them that were passed over.

    later: some of the rows below, since a sorted table shows only one class at its top.
    label: the column that the format itself makes the label.
    """

    name: str
    names: list[str] | None
    rows: list[Row]
    titles: list[int]
    later: list[Row] = field(default_factory=list)
    label: int | None = None

    @cached_property
    def width(self) -> int:
        return len(self.names) if self.names else usual_width(self.rows)

    @cached_property
    def keys(self) -> list[str]:
        return [header_key(name) for name in self.names or ()]

    @cached_property
    def _few_cells(self) -> list[list[str]]:
        rows = (row for _, row in self.rows[:20] + (self.rows + self.later)[20::25])
        return [_present(cells) for cells in zip_longest(*rows, fillvalue="")]

    def column(self, index: int, *, few: bool = False) -> list[str]:
        """Its cells that are not missing. few: a few dozen, as wide tables can afford."""
        if few and index < len(self._few_cells) and self._few_cells[index]:
            return self._few_cells[index]
        return _present(row[index] for _, row in self.rows + self.later if index < len(row))

    def is_text(self, index: int) -> bool:
        """Mostly text or, as in a label column, a good share of it beside whole numbers."""
        cells = self.column(index, few=True)
        if _ONLY_NUMBERS.fullmatch("\n".join(cells) + "\n"):
            return False
        others = [cell for cell in cells if not cell.isdigit()]
        texts = list(map(cell_kind, others)).count("text")
        return 2 * texts > len(cells) or len(others) == texts >= max(2, len(cells) / 10)

    def whole_numbers(self, index: int) -> Counter[int]:
        """How often each stands in the column; empty if it holds anything else."""
        counts: Counter[int] = Counter()
        for cell, count in Counter(self.column(index)).items():
            value = number(cell.replace(",", "."), "point")
            if value is None or not value.is_integer():
                return Counter()
            counts[int(value)] += count
        return counts

    def key(self, index: int) -> str:
        """Its header in words, as patient_id for PatientId, or "?" if the table has none."""
        return self._words[index] if self.names else "?"

    @cached_property
    def _words(self) -> list[str]:
        return [header_key(_WORD_BREAK.sub("_", name)).strip("_)].") for name in self.names or ()]

    def evidence(self, index: int) -> Evidence:
        """That a column is the label, by its header alone. Beside `x`, `y` is a coordinate."""
        found = _LABEL_HEADER.fullmatch(self.key(index))
        if found is None or (found[0] == "y" and "x" in self.keys):
            return Evidence.ABSENT
        return Evidence[str(found.lastgroup)]

    def label_question(self, choices: list[int]) -> DataError:
        titles = " or ".join(map(self.title, choices[:6])) + " or another" * (len(choices) > 6)
        return DataError(
            f"The label in {self.name} could be {titles}: name it with `label_column`, or give "
            "`label_column=none` if there is none.",
            "label_column",
            [*map(self.choice, choices[:100]), "none"],
        )

    def title(self, index: int) -> str:
        named = self.names and index < self.width and self.names[index]
        return f"column {index + 1} ({named})" if named else f"column {index + 1}"

    def choice(self, index: int) -> str | int:
        """What `find` takes for this column."""
        key = self.keys[index] if self.keys else ""
        unique = key not in ("", "none") and not key.isdecimal() and self.keys.count(key) == 1
        return self.names[index] if self.names and unique else index + 1

    def find(self, option: str, wanted: object) -> int:
        """A column by its name, its number from 1, or `first` or `last`."""
        key = header_key(str(wanted))
        if key in self.keys and not key.isdecimal():
            return self.keys.index(key)
        position = {"first": 1, "last": self.width, "-1": self.width}.get(key)
        position = int(key) if key.isdecimal() and len(key) < 10 else position
        if position is not None and 1 <= position <= self.width:
            return position - 1
        if key in self.keys:
            return self.keys.index(key)
        names = f" ({', '.join(self.names[:20])})" if self.names else ""
        raise OptionError(
            f"`{option}={wanted}` is no column of {self.name}: give a name, or a number from 1 to "
            f"{self.width}{names}.",
            option,
            map(self.choice, range(self.width)) if self.width <= 100 else None,
        )

    def find_all(self, option: str, wanted: object) -> set[int]:
        listed = [] if wanted is None else wanted if isinstance(wanted, list) else [wanted]
        return {self.find(option, one) for one in listed}


def _present(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.lower() not in MISSING]


def usual_width(rows: list[Row]) -> int:
    """Empty cells at the end of a row are not counted, so a longer row wins if it is common."""
    widths = Counter(len(trimmed(row)) for _, row in rows[len(rows) // 2 :])
    return max((width for width, count in widths.items() if 4 * count >= widths.total()), default=0)
