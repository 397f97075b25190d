"""A table's categories as stored rows have them. A model gains categories, but no pack changes."""

from collections.abc import Iterator

import numpy as np

from tensormachines.app.readers import Columns
from tensormachines.core.samples import Array

# For each feature of a table: how many numbers it is, or the category of each of its one-hot
# values. A pack has None for a category that none of its rows has.
Categories = list[int | list[str | None]]
# A feature's position, and one of its categories or the position of one of its numbers.
Place = tuple[int, str | int | None]


def categories_of(columns: Columns | None) -> Categories | None:
    """None unless it is a table with categories."""
    encodings = columns.get("encodings", []) if columns else []
    if not any("categories" in one for one in encodings):
        return None
    return [[*one["categories"]] if "categories" in one else len(one["fill"]) for one in encodings]


def _places(categories: Categories) -> Iterator[Place]:
    for feature, own in enumerate(categories):
        yield from ((feature, one) for one in (range(own) if isinstance(own, int) else own))


def width_of(categories: Categories) -> int:
    return sum(own if isinstance(own, int) else len(own) for own in categories)


def texts_of(categories: Categories | None) -> set[tuple[int, str]]:
    """Each category, with its feature's position."""
    return {(at, one) for at, one in _places(categories or []) if isinstance(one, str)}


def met_in(categories: Categories | None, rows: Array) -> Categories | None:
    """With only those that any of the rows (row, value) has. None if they are of another table."""
    if categories is None or rows.shape[1:] != (width_of(categories),):
        return None
    is_met = iter(np.count_nonzero(rows, axis=0))
    met: Categories = []
    for own in categories:
        flags = [next(is_met) for _ in range(width_of([own]))]
        if not isinstance(own, int):
            own = [text if flag else None for text, flag in zip(own, flags, strict=True)]
        met.append(own)
    return met


def are_of_one_table(first: Categories | None, second: Categories | None) -> bool:
    def numbers(categories: Categories | None) -> list[int | None]:
        return [own if isinstance(own, int) else None for own in categories or ()]

    return numbers(first) == numbers(second)


def rearranged(rows: Array, stored: Categories | None, wanted: Categories | None) -> Array:
    """Rows (row, value) in the wanted form. Those of another table stay as they are."""
    if not (stored and wanted and are_of_one_table(stored, wanted)):
        return rows
    sources = {place: at for at, place in enumerate(_places(stored))}
    padded = np.pad(rows, ((0, 0), (0, 1)))
    return padded.take([sources.get(place, -1) for place in _places(wanted)], axis=1)
