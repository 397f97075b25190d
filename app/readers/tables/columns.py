"""The part that each column of a table plays, by the request's fields and by its kind."""

import math
from dataclasses import dataclass, field

from tensormachines.app.readers.labels.choosing import Evidence
from tensormachines.app.readers.options import Columns, Encoding, ModelInput, ReadFields
from tensormachines.app.readers.tables.cells import NUMBER_WITH_UNIT, vector
from tensormachines.app.readers.tables.column_kinds import Kind, column_kind
from tensormachines.app.readers.tables.label_column import named_label, unnamed_label
from tensormachines.app.readers.tables.matching import match_columns
from tensormachines.app.readers.tables.sheets import Sheet
from tensormachines.core.errors import DataError, OptionError

_FEATURE_KINDS = ("number", "category", "vector")


@dataclass
class Layout:
    """Positions count from 0. left_out: why, for each column that was passed over unasked."""

    columns: Columns
    group: int | None = None
    split: int | None = None
    left_out: dict[int, str] = field(default_factory=dict)


def choose_columns(
    sheet: Sheet, fields: ReadFields, model: ModelInput | None, *, seek_label: bool
) -> Layout:
    """seek_label: false if the labels come from elsewhere, so that only a named column is one."""
    by_column = fields.groups is not None and not isinstance(fields.groups, list)
    group = sheet.find("groups", fields.groups) if by_column else None
    named = fields.label_column not in (None, "none")
    label = sheet.find("label_column", fields.label_column) if named else None
    taken = sheet.find_all("ignore_columns", fields.ignore_columns) | {group, label}
    free = [index for index in range(sheet.width) if index not in taken]
    columns = model and match_columns(sheet, model, free, label)
    if columns:
        spare = sorted(set(free) - {*columns["features"], columns["label"]})
        return Layout(columns, group, _split({at: column_kind(sheet, at) for at in spare}))
    size = math.prod(model.sample_shape) if model else None
    if len(free) == size and not any(map(sheet.is_text, free)):
        return Layout(_columns(sheet, dict.fromkeys(free, "number"), label), group)
    kinds = {index: column_kind(sheet, index) for index in free}
    kept = sheet.find_all("keep_columns", fields.keep_columns) & kinds.keys()
    if fields.label_column is None:
        others = {at: kind for at, kind in kinds.items() if at not in kept}
        label = named_label(sheet, others)
        if label is None and seek_label:
            label = unnamed_label(sheet, others, size)
        elif label is None and (size or not sheet.names or fields.labels_from == "none"):
            # Labels from elsewhere replace those of a lone text column, which is no feature.
            texts = [at for at in others if kinds[at] == "category"]
            label = texts[0] if len(texts) == 1 < len(others) else None
    kinds |= {at: "category" if sheet.is_text(at) else "number" for at in kept}
    return _layout(sheet, kinds, label, group, kept)


def _layout(
    sheet: Sheet, kinds: dict[int, Kind], label: int | None, group: int | None, kept: set[int]
) -> Layout:
    kinds = {at: kind for at, kind in kinds.items() if at != label}
    left_out: dict[int, str] = {at: k for at, k in kinds.items() if k not in _FEATURE_KINDS}
    for index in (at for at, kind in kinds.items() if kind == "free text"):
        _check_units(sheet, index)
    named = {at for at in range(sheet.width) if sheet.evidence(at) > Evidence.SOUND}
    if label in named:  # As a feature, `class_name` would give `class` away.
        left_out |= dict.fromkeys(named & (kinds.keys() - kept), "another label")
    features = {at: kind for at, kind in kinds.items() if at not in left_out}
    if not features:
        raise DataError(
            f"{sheet.name} has no column of numbers or categories beside its label, ids, times and "
            "free text: send one sample a row, or name features with `keep_columns`."
        )
    return Layout(_columns(sheet, features, label), group, _split(kinds), left_out)


def _check_units(sheet: Sheet, index: int) -> None:
    """Measurements must not be left out as free text."""
    cells = sheet.column(index, few=True)
    if all(map(NUMBER_WITH_UNIT.fullmatch, cells)):
        raise OptionError(
            f"{sheet.name} has numbers with units, such as {cells[0]!r}, in {sheet.title(index)}: "
            "write the unit in the header only, or leave the column out with `ignore_columns`.",
            "ignore_columns",
            [sheet.choice(index)],
        )


def _split(kinds: dict[int, Kind]) -> int | None:
    return next((index for index, kind in kinds.items() if kind == "split"), None)


def _columns(sheet: Sheet, features: dict[int, Kind], label: int | None) -> Columns:
    encodings = [_encoding(sheet, index, kind) for index, kind in features.items()]
    return Columns(
        names=sheet.names, width=sheet.width, features=[*features], label=label, encodings=encodings
    )


def _encoding(sheet: Sheet, index: int, kind: Kind) -> Encoding:
    """Its fill and categories are still to be fitted."""
    if kind == "number":
        return Encoding(kind="number", fill=[math.nan])
    first = sheet.column(index, few=True)[0]
    if kind == "vector" and (values := vector(first)) is not None:
        return Encoding(kind="vector", fill=[math.nan] * len(values))
    is_time = column_kind(sheet, index) == "time" and not first.isalpha()
    return Encoding(kind="time" if is_time else "category", fill=[math.nan])
