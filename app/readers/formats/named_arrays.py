"""Choosing the samples and labels among the named arrays of a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormachines.app.readers.file_samples import (
    FileSamples,
    check_finite,
    is_one_sample,
    real_numbers,
    samples_first,
)
from tensormachines.app.readers.labels.values import array_labels, count_error
from tensormachines.app.readers.labels.words import LABEL_NAMES, names_labels, split_and_role
from tensormachines.app.readers.options import ReadOptions
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.preprocessing.input_spec import show_shape
from tensormachines.core.samples import Array

# In order of preference, where a file has several.
_SAMPLE_NAMES = ("x", "images", "image", "imgs", "fea", "features", "samples", "data", "inputs")


class Stored(NamedTuple):
    """An array that is read only if it is chosen. shape: None if it cannot be read at all."""

    shape: tuple[int, ...] | None
    numeric: bool
    load: Callable[[], Array]

    @property
    def long_axes(self) -> list[int]:
        return [length for length in self.shape or () if length != 1]


def loaded(values: Array) -> Stored:
    return Stored(values.shape, values.dtype.kind not in "US", lambda: values)


def named_samples(
    name: str,
    arrays: dict[str, Stored],
    options: ReadOptions,
    *,
    matlab: bool = False,
    archive: str | None = None,
) -> list[FileSamples]:
    """One entry, or one for each part of a split."""
    fields = options.fields
    parts: dict[str | None, dict[str, Stored]] = {}
    for key, stored in arrays.items():
        parts.setdefault(split_and_role(key)[0], {})[key] = stored
    has_test = any(split_and_role(key)[1] in _SAMPLE_NAMES for key in parts.get("test", ()))
    if has_test and "train" not in parts and None in parts:  # X beside X_test
        parts["train"] = parts[None]
    splits = [
        split
        for split in ("train", "val", "test")
        if any(len(stored.long_axes) > 1 for stored in parts.get(split, {}).values())
    ]
    if "train" not in splits or len(splits) < 2 or fields.samples_key in arrays:
        part = parts[split_and_role(fields.samples_key)[0]] if fields.samples_key in arrays else {}
        whole = part if any(map(names_labels, part)) and not fields.labels_key else arrays
        return [_Arrays(name, whole, options, matlab, archive).samples(None)]
    return [
        _Arrays(name, parts[split], options, matlab, archive).samples(split) for split in splits
    ]


@dataclass
class _Arrays:
    name: str
    arrays: dict[str, Stored]
    options: ReadOptions
    matlab: bool
    archive: str | None

    def samples(self, split: str | None) -> FileSamples:
        key, labels_key = self._choose()
        title = self._title(key)
        values = real_numbers(title, self.arrays[key].load())
        check_finite(title, values)
        labels = None
        if labels_key is not None:
            labels = array_labels(self._title(labels_key), self.arrays[labels_key].load())
        given = self.options.fields.labels
        count = len(labels) if labels else len(given) if isinstance(given, list) else None
        values, single = self._orient(key, values, count)
        if labels is not None and len(labels) != len(values):
            raise count_error(self._title(str(labels_key)), len(labels), len(values))
        file = FileSamples(
            self.name, values, self.archive, single=single, labels=labels, split=split, key=key
        )
        file.order = "column" if self.matlab else None
        if groups_key := self._named(["groups", "group"]):
            groups = self.arrays[groups_key].load()
            if groups.size == len(values):
                file.groups = array_labels(self._title(groups_key), groups)
        return file

    def _title(self, key: str) -> str:
        return self.name if key == self.name else f"`{key}` in {self.name}"

    def _listing(self) -> str:
        shown = list(self.arrays.items())[:12]
        return (
            ", ".join(f"{key} ({show_shape(one.shape or ())})" for key, one in shown) or "nothing"
        )

    def _named(self, roles: Iterable[str]) -> str | None:
        for role in roles:
            keys = [key for key in self.arrays if split_and_role(key)[1] == role]
            if keys:
                return keys[0] if len(keys) == 1 else None
        return None

    def _given(self, option: str, key: str | None) -> str | None:
        if key is None or key in self.arrays:
            return key
        if found := self._named([key.lower()]):
            return found
        raise OptionError(f"`{option}={key}` is not in {self.name}, which holds {self._listing()}.")

    def _choose(self) -> tuple[str, str | None]:
        fields = self.options.fields
        key = self._given("samples_key", fields.samples_key) or self._named(_SAMPLE_NAMES)
        labels_key = self._given("labels_key", fields.labels_key) or self._named(LABEL_NAMES)
        unwanted = fields.labels is not None or fields.labels_from == "none"
        others = {name: one for name, one in self.arrays.items() if name not in (key, labels_key)}
        vectors = [
            name for name, one in others.items() if len(one.long_axes) == 1 or one.shape is None
        ]
        keys = [key] if key else [name for name, one in others.items() if len(one.long_axes) > 1]
        keys = keys or (vectors if len(others) == 1 else [])
        choices = [labels_key] if labels_key else [name for name in vectors if name not in keys]
        choices = [name for name in choices if split_and_role(name)[1] not in ("groups", "group")]
        if len(keys) == 1 and (unwanted or labels_key or not choices):
            return keys[0], None if unwanted else labels_key
        pairs = [(one, other) for one in keys for other in choices if self._fit(one, other)]
        if len(pairs) == 1:
            return pairs[0][0], None if unwanted else pairs[0][1]
        if len(keys) != 1:
            raise DataError(
                f"{self.name} holds {self._listing()}, and it is unclear which are the samples: "
                "name an array of two or more axes with `samples_key`."
            )
        if self.options.model is not None and not pairs:
            return keys[0], None
        raise DataError(
            f"{self.name} holds {self._listing()}, and it is unclear which are the labels: name "
            "an array of one label a sample with `labels_key`, or give `labels_from=none`."
        )

    def _fit(self, key: str, labels_key: str) -> bool:
        shape, labels = self.arrays[key].shape, self.arrays[labels_key]
        if shape is None or labels.shape is None:
            return True  # so that reading it gives the reason
        last = self.matlab or self.options.fields.sample_axis == "last"
        return labels.long_axes[0] in (shape[0], shape[-1] if last else None)

    def _orient(self, key: str, values: Array, count: int | None) -> tuple[Array, bool]:
        shape, model = values.shape, self.options.model
        if self.options.fields.sample_axis is not None:
            return samples_first(values, self.options, single=False)
        if values.ndim == 1 and count != len(values) and model is None:
            raise DataError(
                f"{self._title(key)} is a single row of {len(values)} numbers: save the samples "
                "along a first axis."
            )
        first, last = shape[0] == count, shape[-1] == count
        if not self.arrays[key].numeric:  # cells, stacked along the first axis
            first, last = True, False
        elif model is not None and first == last and values.ndim > 1:
            first, last = model.accepts(shape[1:]), self.matlab and model.accepts(shape[:-1])
            last = last and not first
        elif count is None and self.matlab and values.ndim > 2:
            first = shape[1] == shape[2] != shape[0]
            last = shape[0] == shape[1] != shape[-1]
            first, last = (first, last) if first != last else (True, True)
        if first and last and self.matlab and values.ndim > 1:
            raise DataError(
                f"{self._title(key)} has the shape {show_shape(shape)}, so its samples could be "
                "first or last: give `sample_axis`."
            )
        if last and not first and (self.matlab or self.options.fields.labels is None):
            return np.moveaxis(values, -1, 0), False
        single = not first and model is not None and is_one_sample(shape, model)
        return samples_first(values, self.options, single=single)
