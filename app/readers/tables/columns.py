"""Which columns of a table are the features, and which is the label."""

import math
import re
from collections import Counter

from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.options import Columns, ModelInput, ReadFields
from tensormachines.app.readers.tables.cells import WRITTEN_DATE
from tensormachines.app.readers.tables.sheets import (
    LABEL_HEADERS,
    LIKELY_LABEL_HEADERS,
    Sheet,
    header_key,
)
from tensormachines.core.errors import DataError
from tensormachines.core.samples import label_key

_ID_HEADER = re.compile(r"|id|index|idx|no\.?|#|unnamed:_\d+|file_?name|.+_id|id_.+")
_LEAST_ROWS_TO_COUNT = 8


def choose_columns(sheet: Sheet, fields: ReadFields, model: ModelInput | None) -> Columns:
    given = fields.ignore_columns
    listed = [] if given is None else given if isinstance(given, list) else [given]
    ignored = {sheet.find("ignore_columns", one) for one in listed}
    if (groups := groups_column(sheet, fields)) is not None:
        ignored.add(groups)
    label = None
    if fields.label_column not in (None, "none"):
        label = sheet.find("label_column", fields.label_column)
    if model is not None and model.columns is not None:
        known = _as_trained(sheet, model, model.columns, ignored, label)
        if known is not None:
            return known
    kept = [index for index in range(sheet.width) if index not in ignored and index != label]
    size = math.prod(model.sample_shape) if model else None
    if len(kept) != size or any(map(sheet.is_text, kept)):
        ids = [index for index in kept if _is_id(sheet, index)]
        kept = [index for index in kept if index not in ids]
        if fields.label_column is None:
            unlabelled = fields.labels is not None or fields.labels_from not in (None, "table")
            label = _guess_label(sheet, kept, size, by_numbers=not unlabelled)
    features = [index for index in kept if index != label]
    if len([index for index in features if sheet.is_text(index)]) == 1 and label is not None:
        features = [index for index in features if not _names_samples(sheet, index)]
    if not features:
        raise DataError(f"{sheet.name} has no column of numbers beside its label and id.")
    return Columns(names=sheet.names, width=sheet.width, features=features, label=label)


def groups_column(sheet: Sheet, fields: ReadFields) -> int | None:
    if fields.groups is None or isinstance(fields.groups, list):
        return None
    return sheet.find("groups", fields.groups)


def _is_id(sheet: Sheet, index: int) -> bool:
    name = re.sub(r"(?<=[a-z])(?=I[dD]$)", "_", sheet.names[index]) if sheet.names else None
    named = name is not None and _ID_HEADER.fullmatch(header_key(name)) is not None
    if WRITTEN_DATE.fullmatch("".join(sheet.rows[0][1][index : index + 1])):
        return not (sheet.keys and sheet.keys[index] in LABEL_HEADERS)
    if index > 0 and not named and any(sheet.rows[0][1][index : index + 1]):
        return False
    cells = sheet.column(index)
    if named:
        repeats = 2 * len(set(cells)) <= len(cells)  # as a class_id does
        if not repeats and (sheet.is_text(index) or sheet.whole_numbers(index)):
            return True
        if not cells and not sheet.keys[index]:
            return True
    if not cells:
        return not sheet.keys and not any(row[index] for _, row in sheet.rows if index < len(row))
    if index > 0 or len(cells) < _LEAST_ROWS_TO_COUNT:
        return False
    top = cells[: len(sheet.rows)]
    counts = top[0].isdecimal() and len(top[0]) < 20
    return counts and top == [str(int(top[0]) + at) for at in range(len(top))]


def _names_samples(sheet: Sheet, index: int) -> bool:
    count = len(sheet.rows) + len(sheet.later)
    return sheet.is_text(index) and len(set(sheet.column(index))) == count > 1


def _guess_label(
    sheet: Sheet, kept: list[int], size: int | None, *, by_numbers: bool
) -> int | None:
    keys = {sheet.keys[index]: index for index in kept} if sheet.keys else {}
    if "x" in keys:
        keys.pop("y", None)  # a coordinate
    texts = [index for index in kept if sheet.is_text(index)]
    for name in LABEL_HEADERS + LIKELY_LABEL_HEADERS:
        if name in keys and (name != "y" or not texts):
            return keys[name]
    if len(texts) > 1:
        texts = [index for index in texts if not _names_samples(sheet, index)] or texts
    if len(texts) > 1:
        raise _unclear_label(sheet, texts)
    if texts and not (len(sheet.rows) >= _LEAST_ROWS_TO_COUNT and _names_samples(sheet, texts[0])):
        if by_numbers and size is None and texts[0] != kept[-1] and _ends_in_classes(sheet, kept):
            raise _unclear_label(sheet, [texts[0], kept[-1]])
        return texts[0]
    numeric = [index for index in kept if index not in texts]
    label = _numeric_label(sheet, numeric, size) if by_numbers and len(numeric) > 1 else None
    if texts and label is None:
        raise DataError(
            f"{sheet.name} has a different text in every row of {sheet.title(texts[0])}: name it "
            "with `label_column` if it is the label, or with `ignore_columns` if it is an id."
        )
    return label


def _ends_in_classes(sheet: Sheet, kept: list[int]) -> bool:
    """Whether the last column holds a few whole numbers, and the ones before it many values."""
    counts = Counter(sheet.whole_numbers(kept[-1]))
    before = max(len(set(sheet.column(index))) for index in kept[-6:-1])
    return len(counts) <= before / 4 and _are_classes(counts)


def _are_classes(counts: Counter[int]) -> bool:
    return len(counts) > 1 and 5 * sum(count == 1 for count in counts.values()) <= counts.total()


def _numeric_label(sheet: Sheet, kept: list[int], size: int | None) -> int | None:
    """The first or last column, if it holds a few whole numbers, unlike the one beside it."""
    certain = size == len(kept) - 1
    counts = {index: Counter(sheet.whole_numbers(index)) for index in {*kept[:2], *kept[-2:]}}

    def has_classes(index: int) -> bool:
        few = _are_classes(counts[index])
        return bool(counts[index]) if certain and len(sheet.rows) < 50 else few

    def stands_out(index: int, beside: int) -> bool:
        return not 2 / 3 <= len(counts[beside]) / len(counts[index]) <= 3 / 2

    ends = [(end, beside) for end, beside in (kept[:2], kept[:-3:-1]) if has_classes(end)]
    clear = [end for end, beside in ends if stands_out(end, beside) or (certain and len(ends) == 1)]
    if len(clear) == 1 or not ends:
        return clear[0] if clear else None
    raise _unclear_label(sheet, [end for end, _ in ends])


def _unclear_label(sheet: Sheet, choices: list[int]) -> DataError:
    titles = " or ".join(map(sheet.title, choices[:4]))
    return DataError(
        f"The label in {sheet.name} could be {titles}: name it with `label_column` (or `none`), "
        "and leave other text out with `ignore_columns`."
    )


def _as_trained(
    sheet: Sheet, model: ModelInput, trained: Columns, ignored: set[int], label: int | None
) -> Columns | None:
    """The training table's columns, of which label and ids may be absent. None if none fit."""
    trained_keys = [header_key(name) for name in trained["names"] or ()]
    if sheet.keys and trained_keys and sheet.keys != trained_keys:
        return _by_name(sheet, trained, trained_keys, label)
    present = [index for index in range(sheet.width) if index not in ignored and index != label]
    every, features = set(range(trained["width"])), set(trained["features"])
    own_label = {trained["label"]} if label is None and trained["label"] is not None else set()
    ids = every - features - {trained["label"]}
    classes = set(map(label_key, model.classes))
    for layout in (features | ids | own_label, features | own_label, features | ids, features):
        if len(layout) != len(present):
            continue
        place = dict(zip(sorted(layout), present, strict=True))
        found = place.get(trained["label"], label) if trained["label"] is not None else label
        if any(sheet.is_text(place[index]) for index in features):
            continue
        if found is not None and label is None:
            labels = {label_key(text_label(cell)) for cell in sheet.column(found)}
            could_be = labels <= classes or sheet.is_text(found) or sheet.whole_numbers(found)
            rival = len(ids) == 1 and not layout & ids  # an id without a label is as wide
            if not could_be or (rival and not sheet.is_text(found) and not labels <= classes):
                continue
        chosen = [place[index] for index in trained["features"]]
        return Columns(names=sheet.names, width=sheet.width, features=chosen, label=found)
    return None


def _by_name(sheet: Sheet, trained: Columns, keys: list[str], label: int | None) -> Columns:
    places = {key: index for index, key in enumerate(sheet.keys)}
    counts = Counter(sheet.keys) | Counter(keys)
    for index in trained["features"]:
        if keys[index] not in places or counts[keys[index]] > 1:
            raise DataError(
                f"{sheet.name} needs one column named `{(trained['names'] or keys)[index]}`, "
                "as in the training table: name the columns alike, or leave the header out."
            )
    features = [places[keys[index]] for index in trained["features"]]
    if label is None:
        own = () if trained["label"] is None else (keys[trained["label"]],)
        named = (places[key] for key in own + LABEL_HEADERS if key in places)
        label = next((index for index in named if index not in features), None)
    return Columns(names=sheet.names, width=sheet.width, features=features, label=label)
