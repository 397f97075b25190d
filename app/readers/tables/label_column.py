"""A table's label column: the one that is named, or the single sound reading. Else a question."""

import re
from collections import Counter

from tensormachines.app.readers.tables.cells import is_number
from tensormachines.app.readers.tables.column_kinds import Kind
from tensormachines.app.readers.tables.sheets import Sheet
from tensormachines.core.errors import DataError

_LABEL = re.compile(r"(label|class|target)(e?s)?(_(names?|label|text|id|idx|index))?")
_ALSO_LABEL = re.compile(r"species|diagnosis|outcome|y")
_CLASS_ID = re.compile(r"(person|subject|category|species)_?id")


def named_label(sheet: Sheet, kinds: dict[int, Kind]) -> int | None:
    named = [at for at in kinds if sheet.keys and _LABEL.fullmatch(sheet.keys[at])] or [
        at
        for at in kinds
        if sheet.keys and _ALSO_LABEL.fullmatch(sheet.keys[at])
        if sheet.keys[at] != "y" or ("x" not in sheet.keys and _could_label(sheet, at, kinds))
    ]
    named.sort(key=lambda at: "_" in sheet.keys[at])
    if named and set(named[1:]) - label_copies(sheet, named[0]):
        raise _question(sheet, named)
    return named[0] if named else None


def label_copies(sheet: Sheet, label: int) -> set[int]:
    """As `class_name` is beside `class`: as a feature it would give the answer away."""
    named = [at for at, key in enumerate(sheet.keys) if _LABEL.fullmatch(key) and at != label]
    rows = [row for _, row in sheet.rows + sheet.later if len(row) >= sheet.width]
    pairs = {at: {(row[label], row[at]) for row in rows} for at in named}
    return {
        at for at, one in pairs.items() if len(one) == len(dict(one)) == len({b for _, b in one})
    }


def unnamed_label(sheet: Sheet, kinds: dict[int, Kind], size: int | None) -> int | None:
    """size: how many features the model takes, if there is one."""
    texts = [at for at, kind in kinds.items() if kind == "category"]
    texts += [at for at, kind in kinds.items() if kind == "free text" and _repeats(sheet, at)]
    texts = [at for at in texts if len(set(sheet.column(at))) > 1] or texts[-1:]
    kept = [at for at, kind in kinds.items() if kind in ("number", "vector") or at in texts]
    if len(texts) == 1 and len(kept) > 1 and (texts[0] == kept[-1] or size == len(kept) - 1):
        return texts[0]
    ends = _ends_with_classes(sheet, kept, certain=size == len(kept) - 1)
    if texts == kept[:1] and kept[1:] and kept[-1] not in ends:
        return texts[0]
    unnamed = sum(not is_number(sheet.names[at]) for at in kept) <= 1 if sheet.names else True
    if not texts and len(ends) <= 1 and (unnamed or size) and all(ends.values()):
        return next(iter(ends), None)
    others = [at for at in kinds if sheet.names and _looks_like_classes(sheet, at, kinds[at])]
    choices = sorted({*texts, *ends, *others})
    if choices := [at for at in choices if len(set(sheet.column(at))) > 1]:
        raise _question(sheet, choices)
    return None


def _could_label(sheet: Sheet, index: int, kinds: dict[int, Kind]) -> bool:
    return kinds[index] == "category" or bool(sheet.whole_numbers(index))


def _repeats(sheet: Sheet, index: int) -> bool:
    """Many classes with a few rows each, rather than sentences or ids."""
    cells = sheet.column(index)
    return len(set(cells)) < 0.9 * len(cells) and "".join(cells).count(" ") < 2 * len(cells)


def _are_classes(counts: Counter[int]) -> bool:
    return len(counts) > 1 and 5 * sum(count == 1 for count in counts.values()) <= counts.total()


def _looks_like_classes(sheet: Sheet, index: int, kind: Kind) -> bool:
    if kind != "number" or len(set(sheet.column(index, few=True))) > 12:
        return bool(_CLASS_ID.fullmatch(sheet.keys[index]))
    counts = sheet.whole_numbers(index)
    return _are_classes(counts) and (len(counts) == 2 or -1 <= min(counts) <= max(counts) <= 12)


def _ends_with_classes(sheet: Sheet, kept: list[int], *, certain: bool) -> dict[int, bool]:
    """The first and last column if they hold a few whole numbers: is it unlike its neighbour?"""
    ends = {}
    for end, beside in (kept[:2], kept[:-3:-1]) if kept[1:] else ():
        counts = sheet.whole_numbers(end)
        if _are_classes(counts) or (counts and certain and len(sheet.rows) < 50):
            ends[end] = not 2 / 3 <= len(sheet.whole_numbers(beside)) / len(counts) <= 3 / 2
    clear = {end: True for end in ends if ends[end] or (certain and len(ends) == 1)}
    return clear or ({} if sheet.is_text(kept[0]) else ends) if kept else {}


def _question(sheet: Sheet, choices: list[int]) -> DataError:
    titles = " or ".join(map(sheet.title, choices[:6])) + " or another" * (len(choices) > 6)
    return DataError(
        f"The label in {sheet.name} could be {titles}: name it with `label_column`, or give "
        "`label_column=none` if there is none.",
        "label_column",
        [*map(sheet.choice, choices[:100]), "none"],
    )
