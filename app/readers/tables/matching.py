"""Finding the training table's columns in a table that is sent to its model."""

from collections import Counter

from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.options import Columns, ModelInput
from tensormachines.app.readers.tables.encoding import encodings_of
from tensormachines.app.readers.tables.sheets import LABEL_HEADERS, Sheet, header_key
from tensormachines.core.errors import DataError
from tensormachines.core.samples import label_key


def match_columns(
    sheet: Sheet, model: ModelInput, free: list[int], label: int | None
) -> Columns | None:
    """free: the columns that no field speaks of. None if the table has to be read afresh."""
    trained = model.columns
    if trained is None:
        return None
    if sheet.names and trained["names"]:
        found = _by_name(sheet, trained, label)
    elif (placed := _by_position(sheet, model, trained, free, label)) is not None:
        found = placed
    elif all(one["kind"] == "number" for one in encodings_of(trained)):
        return None
    else:
        names = trained["names"] and ", ".join(trained["names"][:20])
        raise DataError(
            f"{sheet.name} has {sheet.width} columns that do not fit the training table's "
            f"{trained['width']}{f' ({names})' if names else ''}: send the same columns."
        )
    features, label = found
    return trained | {
        "names": sheet.names,
        "width": sheet.width,
        "features": features,
        "label": label,
    }


def _by_name(sheet: Sheet, trained: Columns, label: int | None) -> tuple[list[int], int | None]:
    names = trained["names"] or []
    keys = list(map(header_key, names))
    if keys == sheet.keys:
        return trained["features"], trained["label"] if label is None else label
    places = {key: index for index, key in enumerate(sheet.keys)}
    counts = Counter(sheet.keys) | Counter(keys)
    for index in trained["features"]:
        if keys[index] not in places or counts[keys[index]] > 1:
            raise DataError(
                f"{sheet.name} needs one column named `{names[index]}`, as in the training table: "
                "name the columns alike, or send rows without names."
            )
    features = [places[keys[index]] for index in trained["features"]]
    own = () if trained["label"] is None else (keys[trained["label"]],)
    named = (places[key] for key in own + LABEL_HEADERS if key in places)
    return features, next(
        (at for at in named if at not in features), None
    ) if label is None else label


def _by_position(
    sheet: Sheet, model: ModelInput, trained: Columns, free: list[int], label: int | None
) -> tuple[list[int], int | None] | None:
    """The label and the columns that were left out may be absent."""
    features = set(trained["features"])
    own = {trained["label"]} if label is None and trained["label"] is not None else set()
    unused = set(range(trained["width"])) - features - {trained["label"]}
    kinds = zip(trained["features"], encodings_of(trained), strict=True)
    numeric = [index for index, encoding in kinds if encoding["kind"] == "number"]
    for layout in (features | unused | own, features | own, features | unused, features):
        place = dict(zip(sorted(layout), free, strict=False))
        if len(layout) != len(free) or any(sheet.is_text(place[index]) for index in numeric):
            continue
        found = label if trained["label"] is None else place.get(trained["label"], label)
        if found is not None and label is None and not sheet.is_text(found):
            labels = {label_key(text_label(cell)) for cell in sheet.column(found)}
            rival = len(unused) == 1 and not layout & unused  # an id without a label is as wide
            known = labels <= set(map(label_key, model.classes))
            if not known and (rival or not sheet.whole_numbers(found)):
                continue
        return [place[index] for index in trained["features"]], found
    return None
