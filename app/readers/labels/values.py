"""Labels out of text, arrays and form fields."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from tensormachines.app.readers.options import ModelInput
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Array, Label, label_key, plain_label

_PLAIN_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}|-?(0|[1-9][0-9]{0,8})\.(0+|[0-9]{0,5}[1-9])")
_SAVETXT_NUMBER = re.compile(r"-?[0-9]\.[0-9]+[eE][-+]0[0-9]")
_SPACES = str.maketrans("\u00a0\u2007\u202f", "   ", "\u200b\ufeff")
_LIST_FIELDS = ("labels", "groups", "ignore_columns", "keep_columns")


def tidy(text: str) -> str:
    """Without the differences that nobody sees: outer, no-break and zero-width spaces."""
    return (text if text.isascii() else text.translate(_SPACES)).strip()


def as_model_spells(labels: list[Label] | None, model: ModelInput | None) -> list[Label] | None:
    """A stored model may have classes whose names `tidy` would change."""
    names = [name for name in model.classes if isinstance(name, str)] if model else []
    spelled = {tidy(name): name for name in names if tidy(name) != name and tidy(name) not in names}
    return [spelled.get(str(one), one) for one in labels] if labels and spelled else labels


def text_label(text: str) -> Label:
    """A number where nothing is lost by it: 7 and 7.0, but not 007 or 1.10."""
    text = tidy(text)
    is_number = _PLAIN_NUMBER.fullmatch(text) or _SAVETXT_NUMBER.fullmatch(text)
    return plain_label(float(text) if is_number else text)


def checked_labels(name: str, values: Iterable[Any]) -> list[Label]:
    """Plain labels, each class in the form in which it first appears."""
    listed, forms = list(values), dict[str, Label]()

    def checked(given: Any) -> Label:
        value = given
        if isinstance(value, bytes | str):
            value = tidy(value if isinstance(value, str) else value.decode())
        if (
            not isinstance(value, Label)
            or value == ""
            or (isinstance(value, float) and not math.isfinite(value))
        ):
            position = next(at for at, one in enumerate(listed) if one is given)
            raise DataError(
                f"{name} has {str(value)[:40]!r} at position {position}, which is no label: give "
                "every sample a number or a text."
            )
        label = plain_label(value)
        if isinstance(label, int) and abs(label) >= 2**63:
            label = str(label)  # JSON libraries stop at 64 bits
        return forms.setdefault(label_key(label), label)

    is_hashable = set(map(type, listed)) <= {str, int, float, bool}
    return list(map(lru_cache(None, typed=True)(checked) if is_hashable else checked, listed))


def array_labels(name: str, values: Array) -> list[Label]:
    """From a vector, a single row or column, or one-hot rows."""
    if values.size != max(values.shape, default=1):
        one_hot = values.ndim == 2 and values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all()
        axes = [axis for axis in (1, 0) if one_hot and (values.sum(axis) == 1).all()]
        if not axes:
            raise DataError(f"{name} has the shape {values.shape}: give one label a sample.")
        values = values.argmax(axes[0])
    if values.dtype.kind == "f" and values.dtype.itemsize != 8:
        values = values.astype(str).astype(float)  # float32 0.1 is the label 0.1
    return checked_labels(name, values.ravel().tolist())


def one_each(name: str, given: object, count: int, *, lenient: bool) -> list[Label]:
    """A single value stands for all; if `lenient`, so does a list of one."""
    values = checked_labels(name, given if isinstance(given, list) else [given])
    if len(values) == 1 and (lenient or not isinstance(given, list)):
        return values * count
    if len(values) != count:
        raise count_error(name, len(values), count)
    return values


def count_error(name: str, count: int, samples: int) -> DataError:
    return DataError(f"{name} has {count} values for {samples} samples: give one for each sample.")


def typed_form(fields: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Form fields as JSON would give them: lists parsed, and empty fields left out."""
    typed: dict[str, Any] = {}
    for name, texts in fields.items():
        if not any(texts):
            continue
        if name in _LIST_FIELDS:
            typed[name] = _form_list(name, [text.strip() for text in texts])
        elif len(set(texts)) > 1:
            raise OptionError(f"`{name}` is given {len(texts)} times: give it once.")
        else:
            typed[name] = texts[0]
    return typed


def _form_list(name: str, texts: list[str]) -> Any:
    if len(texts) == 1:
        try:
            if texts[0].startswith(("[", '"')) and not re.match(r'"[^"]*"\s*[,\r\n]', texts[0]):
                return orjson.loads(texts[0])
            lines = texts[0].splitlines()
            texts = lines if len(lines) > 1 else next(csv.reader(lines, skipinitialspace=True), [])
        except (orjson.JSONDecodeError, csv.Error) as error:
            raise OptionError(
                f'`{name}` cannot be read as a list ({error}): write it as ["a", "b"] or a,b.'
            ) from None
    values = [text_label(text.strip()) for text in texts]
    return values[0] if len(values) == 1 else values
