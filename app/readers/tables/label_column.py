"""A table's label column: the one that is named, or the single sound reading. Else a question."""

import re
from collections import Counter

from tensormachines.app.readers.tables.cells import is_number
from tensormachines.app.readers.tables.column_kinds import Kind
from tensormachines.app.readers.tables.sheets import Sheet

# From the surest. All that fit the first to be met are rivals.
LABEL_NAMES = (
    "label|labels|class|target",
    "(label|class|target)_?(names?|label|text|id|idx|index)|species|diagnosis|outcome",
)
_MAYBE_LABEL = re.compile(r"(person|subject|category|species|name)(_?id)?")


def named_label(sheet: Sheet, kinds: dict[int, Kind]) -> int | None:
    for names in LABEL_NAMES:
        if named := [at for at in kinds if re.fullmatch(names, sheet.key(at))]:
            if named[1:]:
                raise sheet.label_question(named)
            return named[0]
    y = sheet.keys.index("y") if "y" in sheet.keys and "x" not in sheet.keys else -1
    is_label = y in kinds and (kinds[y] == "category" or sheet.whole_numbers(y))
    return y if is_label else sheet.label if sheet.label in kinds else None


def unnamed_label(sheet: Sheet, kinds: dict[int, Kind], size: int | None) -> int | None:
    """size: how many features the model takes, if there is one."""
    texts = [at for at in kinds if kinds[at] == "category"]
    texts = [at for at in texts if len(set(sheet.column(at))) > 1] or texts[-1:]
    kept = [at for at in kinds if kinds[at] in ("number", "vector") or at in texts]
    one_spare = size == len(kept) - 1
    ends = _ends_with_classes(sheet, kept, one_spare) if kept[1:] else {}
    first = texts == kept[:1] and not ends.get(max(kept, default=0))
    if len(texts) == 1 < len(kept) and (texts == kept[-1:] or first or one_spare):
        return texts[0]
    headed = sheet.names is not None and sum(not is_number(sheet.names[at]) for at in kept) > 1
    clear = [end for end in ends if ends[end] or (one_spare and len(ends) == 1)]
    if len(clear) == 1 and not texts and (one_spare or not headed):
        return clear[0]
    rivals = {*texts, *ends, *(at for at in kinds if _could_label(sheet, at, kinds[at], headed))}
    if choices := sorted(at for at in rivals if len(set(sheet.column(at))) > 1):
        raise sheet.label_question(choices)
    return None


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
    if kind != "number" or not headed or len(set(few)) > 12:
        return bool(_MAYBE_LABEL.fullmatch(sheet.key(index)))
    counts = sheet.whole_numbers(index)
    return _are_classes(counts) and (len(counts) == 2 or min(counts) <= 1)


def _are_classes(counts: Counter[int]) -> bool:
    return len(counts) > 1 and 5 * sum(count == 1 for count in counts.values()) <= counts.total()
