"""A table's label column: the one that is named, or the single sound reading. Else a question."""

import re
from collections import Counter

from tensormachines.app.readers.labels.choosing import Evidence, choose
from tensormachines.app.readers.tables.cells import is_number
from tensormachines.app.readers.tables.column_kinds import Kind
from tensormachines.app.readers.tables.sheets import Sheet


def named_label(sheet: Sheet, kinds: dict[int, Kind]) -> int | None:
    columns = {at: _by_name(sheet, at, kind) for at, kind in kinds.items()}
    return choose(columns, sheet.label_question)


def _by_name(sheet: Sheet, index: int, kind: Kind) -> Evidence:
    if (named := sheet.evidence(index)) > Evidence.SOUND:
        # A `target` of measurements would make a class of every row.
        measured = kind == "number" and not sheet.whole_numbers(index)
        return Evidence.POSSIBLE if measured and len(set(sheet.column(index))) > 20 else named
    if named and sheet.key(index) == "y":
        is_label = kind in ("category", "period") or bool(sheet.whole_numbers(index))
    else:
        is_label = index == sheet.label
    return Evidence.SOUND if is_label else Evidence.ABSENT


def unnamed_label(sheet: Sheet, kinds: dict[int, Kind], size: int | None) -> int | None:
    """size: how many features the model takes, if there is one."""
    texts = [at for at in kinds if kinds[at] == "category" or (size and kinds[at] == "period")]
    texts = [at for at in texts if len(set(sheet.column(at))) > 1] or texts[-1:]
    kept = [at for at in kinds if kinds[at] in ("number", "vector") or at in texts]
    one_spare = size == len(kept) - 1
    ends = _ends_with_classes(sheet, kept, one_spare) if kept[1:] else {}
    headed = sheet.names is not None and sum(not is_number(sheet.names[at]) for at in kept) > 1
    if texts:
        first = texts == kept[:1] and not ends.get(kept[-1])
        at_an_end = texts == kept[-1:] or first or one_spare
        sound = texts if len(texts) == 1 < len(kept) and at_an_end else []
    else:
        clear = [end for end in ends if ends[end] or (one_spare and len(ends) == 1)]
        sound = clear if one_spare or not headed else []
    rivals = {*texts, *ends, *(at for at in kinds if _could_label(sheet, at, kinds[at], headed))}
    columns = {at: Evidence.POSSIBLE for at in sorted(rivals) if len(set(sheet.column(at))) > 1}
    return choose(columns | dict.fromkeys(sound, Evidence.SOUND), sheet.label_question)


def _ends_with_classes(sheet: Sheet, kept: list[int], one_spare: bool) -> dict[int, bool]:
    """The first and last column, if they hold a few whole numbers: is it unlike its neighbour?"""
    ends = {}
    for end, beside in (kept[:2], kept[:-3:-1]):
        counts = sheet.whole_numbers(end)
        if _are_classes(counts) or (counts and one_spare and len(sheet.rows) < 50):
            ends[end] = not 2 / 3 <= len(sheet.whole_numbers(beside)) / len(counts) <= 3 / 2
    return ends


def _could_label(sheet: Sheet, index: int, kind: Kind, headed: bool) -> bool:
    few = sheet.column(index, few=True)
    if kind == "free text" and not any(re.search(r"\d| .* ", cell) for cell in few):
        return True  # names, with one row each
    if kind == "period":
        return True  # Day 3 may be when a row was taken, or the stage to be told.
    if kind != "number" or not headed or len(set(few)) > 12:
        return bool(sheet.evidence(index))
    counts = sheet.whole_numbers(index)
    return _are_classes(counts) and (len(counts) == 2 or min(counts) <= 1)


def _are_classes(counts: Counter[int]) -> bool:
    return len(counts) > 1 and 5 * sum(count == 1 for count in counts.values()) <= counts.total()
