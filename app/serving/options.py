"""Refuses the options of a request for answers that could have no effect on it."""

from tensormachines.app.readers import ReadFields
from tensormachines.app.schemas.answering import EvaluateFields, QueryFields
from tensormachines.app.serving.reading import Source
from tensormachines.core.errors import OptionError
from tensormachines.core.model.model import Model

_OF_LABELS = ("labels", "labels_from", "label_file", "folder_level")
_OF_FILES = tuple(sorted(ReadFields.model_fields.keys() - {"labels", "groups", "order", "crop"}))
# Values that ask for nothing more than is done anyway.
_HARMLESS = {"masks": True, "labels_from": "none", "sample_axis": "first", "label_column": "none"}


def check_applicable(fields: QueryFields, model: Model, source: Source) -> None:
    given = {upload.field for upload in source.uploads} | {
        name
        for name in fields.model_fields_set
        if (value := getattr(fields, name)) is not None
        and value is not False
        and value != _HARMLESS.get(name)
    }
    if given <= {"model", "files"}:
        return
    _refuse(given, ("groups",), "applies only to training")
    if not isinstance(fields, EvaluateFields):
        _refuse(given, _OF_LABELS, "applies only to training and /evaluate")
    if source.numbers is not None:
        _refuse(given, _OF_FILES, "applies to files, and these samples are numbers")
    if model.classes:
        _refuse(given, ("normal",), "applies only to a one-class model")
    else:
        _refuse(given, ("top_k",), "does not apply to a one-class model")


def _refuse(given: set[str], names: tuple[str, ...], reason: str) -> None:
    for name in names:
        if name in given:
            raise OptionError(f"`{name}` {reason}: leave it out.", name)
