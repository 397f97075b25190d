"""A table's cells as a model's numbers, and back.

Cells are first parsed: one value for each number, time or category (its code), several for a
vector, and NaN where one is missing. Encoding then fills the gaps and makes categories one-hot.
"""

import math
import unicodedata
from collections.abc import Callable, Sequence, Set
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import numpy as np

from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.options import Columns, Encoding
from tensormachines.app.readers.tables.cells import MISSING, NO_VALUE, Decimal, number, vector
from tensormachines.core.samples import Array, label_key

# Among many categories, the rare ones would each add a feature that hardly any row has.
_FEW_CATEGORIES, _MOST_CATEGORIES, _LEAST_SHARE = 16, 64, 0.004
_ROWS_FOR_MEDIANS = 2000


class CellError(Exception):
    """A cell cannot be parsed. row counts within the block, and feature among the features."""

    def __init__(self, row: int, feature: int, wanted: str) -> None:
        self.row, self.feature, self.wanted = row, feature, wanted


def encodings_of(columns: Columns) -> list[Encoding]:
    """Format 1 knew only numbers, and nothing to fill them with."""
    plain = Encoding(kind="number", fill=[math.nan])
    return columns.get("encodings") or [plain] * len(columns["features"])


class Encoder:
    def __init__(self, encodings: list[Encoding]) -> None:
        self.encodings = encodings
        self.starts = [0, *accumulate(len(one["fill"]) for one in encodings)]
        self.numeric = [at for at, one in enumerate(encodings) if one["kind"] == "number"]
        self._others = [at for at, one in enumerate(encodings) if one["kind"] != "number"]
        # By feature: each category that was met, as it was first spelled, and its code.
        self._spellings = {
            at: list(one.get("categories", ()))
            for at, one in enumerate(encodings)
            if one["kind"] == "category"
        }
        self._codes = {
            at: {category_key(text): code for code, text in enumerate(texts)}
            for at, texts in self._spellings.items()
        }

    @property
    def width(self) -> int:
        """Of an encoded row."""
        return sum(len(one.get("categories", one["fill"])) for one in self.encodings)

    @property
    def has_categories(self) -> bool:
        return bool(self._codes)

    def parse(self, cells: Array, decimal: Decimal, parsed: Array, done: Set[int]) -> None:
        """cells: (row, feature) strings. parsed: (row, value), written but for the `done` ones."""
        numeric = [at for at in self.numeric if at not in done]
        if (plain := plain_numbers(cells.take(numeric, axis=1), decimal)) is not None:
            parsed[:, [self.starts[at] for at in numeric]] = plain
        for at in sorted(numeric + self._others) if plain is None else self._others:
            column = self._parse_column(at, cells[:, at], decimal)
            parsed[:, self.starts[at] : self.starts[at + 1]] = column.reshape(len(cells), -1)

    def _parse_column(self, at: int, cells: Array, decimal: Decimal) -> Array:
        kind, length = self.encodings[at]["kind"], len(self.encodings[at]["fill"])
        if kind == "number" and (plain := plain_numbers(cells, decimal)) is not None:
            return plain
        parsers: dict[str, tuple[Callable[[str], Any], str]] = {
            "number": (
                lambda cell: number(cell, decimal),
                f"a finite number with a decimal {decimal}",
            ),
            "time": (_seconds, "a time written as 2024-01-05 or 2024-01-05T13:30"),
            "vector": (lambda cell: vector(cell, length), f"a list of {length} numbers"),
            "category": (lambda cell: self._code(at, cell), ""),
        }
        (parse, wanted), texts = parsers[kind], cells.tolist()
        missing = NO_VALUE if kind == "category" else MISSING
        gap = [math.nan] * length if kind == "vector" else math.nan
        values = {t: gap if t.lower() in missing else parse(t) for t in dict.fromkeys(texts)}
        for text in (text for text, value in values.items() if value is None):
            raise CellError(texts.index(text), at, wanted)
        return np.array([values[text] for text in texts], float)

    def _code(self, at: int, cell: str) -> int:
        code = self._codes[at].setdefault(category_key(cell), len(self._spellings[at]))
        if code == len(self._spellings[at]):
            self._spellings[at].append(cell)
        return code

    def fit(self, parts: Sequence[Array]) -> None:
        """Take each column's median, or its commonest categories, from parsed training rows."""
        step = sum(map(len, parts)) // _ROWS_FOR_MEDIANS + 1
        ordered = np.sort(np.concatenate([part[::step] for part in parts]), axis=0)  # NaN is last
        middle = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0) // 2
        medians = np.nan_to_num(ordered[middle, np.arange(len(middle))]).tolist()
        for at, encoding in enumerate(self.encodings):
            encoding["fill"] = medians[self.starts[at] : self.starts[at + 1]]
        for at in self._spellings:
            self._fit_categories(at, np.concatenate([part[:, self.starts[at]] for part in parts]))

    def _fit_categories(self, at: int, codes: Array) -> None:
        """A gap is a category of its own if training has it, and else the commonest one."""
        counts = np.bincount(np.nan_to_num(codes, nan=self._code(at, "")).astype(int))
        common = [self._spellings[at][code] for code in np.argsort(-counts, kind="stable")]
        least = 1 if len(counts) <= _FEW_CATEGORIES else max(3, len(codes) * _LEAST_SHARE)
        common = common[: min(int(np.count_nonzero(counts >= least)) or 1, _MOST_CATEGORIES)]
        categories = sorted(common, key=category_key)
        fill = categories.index("" if "" in common else common[0])
        self.encodings[at] = Encoding(kind="category", fill=[fill], categories=categories)

    def gain_categories(self, parts: Sequence[Array]) -> None:
        """From further training rows. New ones go last, so that the others keep their positions."""
        for at, texts in self._spellings.items():
            known = self.encodings[at]["categories"]
            codes = np.concatenate([part[:, self.starts[at]] for part in parts])
            counts = np.bincount(codes[np.isfinite(codes)].astype(int), minlength=len(texts))
            least = 1 if len(texts) <= _FEW_CATEGORIES else max(3, len(codes) * _LEAST_SHARE)
            common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= least)]
            new = [texts[code] for code in common if code >= len(known)]
            known += new[: max(0, _MOST_CATEGORIES - len(known))]

    def encode(self, parsed: Array) -> Array:
        """(row, value) to (row, width). An unknown category is zero in all of its columns."""
        fill = np.array([value for one in self.encodings for value in one["fill"]], float)
        pieces, done = [], 0
        for at, codes in self._codes.items():
            start, categories = self.starts[at], self.encodings[at]["categories"]
            known = np.array([codes[category_key(text)] for text in categories])
            fill[start] = known[int(fill[start])]
            pieces += [(done, start, None), (start, start + 1, known)]
            done = start + 1
        np.copyto(parsed, fill, where=np.isnan(parsed))
        if not pieces:
            return parsed
        cuts = [(parsed[:, a:b], known) for a, b, known in [*pieces, (done, None, None)]]
        return np.hstack(
            [cut if known is None else cut == known for cut, known in cuts], dtype=float
        )

    def unknown_categories(self) -> dict[int, list[str]]:
        """By feature, those that were met and have no column."""
        unknown = {}
        for at, texts in self._spellings.items():
            known = {"", *self.encodings[at]["categories"]}
            unknown[at] = [text for text in texts if text not in known]
        return {at: texts for at, texts in unknown.items() if texts}


def category_key(cell: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", cell).split())
    return label_key(text_label(text.rstrip(".") or text)).casefold()


def plain_numbers(cells: Array, decimal: Decimal) -> Array | None:
    """In one call, or None if some cell needs a closer look."""
    texts = cells.ravel().tolist()
    joined = "\0".join(texts)
    if "_" in joined or (decimal == "comma" and "." in joined) or not texts:
        return None
    if decimal == "comma":
        texts = joined.replace(",", ".").split("\0")
    if not all(texts):
        texts = [text or "nan" for text in texts]
    try:
        values = np.array(texts, float).reshape(cells.shape)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _seconds(cell: str) -> float | None:
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def shown_row(columns: Columns, values: Array) -> dict[str, Any]:
    """A stored row by its columns' names, with its gaps filled.

    A category is None where it is missing or is not among the model's.
    """
    numbers, shown, start = values.ravel().tolist(), {}, 0
    for index, encoding in zip(columns["features"], encodings_of(columns), strict=True):
        own = numbers[start : (start := start + len(encoding.get("categories", encoding["fill"])))]
        name = columns["names"][index] if columns["names"] else ""
        name = name if name and name not in shown else f"column {index + 1}"
        shown[name] = _shown(encoding, own)
    return shown


def _shown(encoding: Encoding, values: list[float]) -> Any:
    match encoding["kind"]:
        case "category":
            return (encoding["categories"][values.index(1)] or None) if 1 in values else None
        case "time":
            return datetime.fromtimestamp(values[0], UTC).isoformat()
        case "vector":
            return values
        case _:
            return values[0]
