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
_GROUP_NAMES = ("groups", "group")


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
    key, parts = options.fields.samples_key, _parts(arrays)
    splits = [split for split in ("train", "val", "test") if _stacks(parts.get(split, {}))]
    if key in arrays:
        part = parts[split_and_role(key)[0]]
        arrays = part if any(map(names_labels, part)) and not options.fields.labels_key else arrays
    elif "train" in splits and len(splits) > 1:
        return [_Arrays(name, parts[one], options, matlab, archive).samples(one) for one in splits]
    return [_Arrays(name, arrays, options, matlab, archive).samples(None)]


def _parts(arrays: dict[str, Stored]) -> dict[str | None, dict[str, Stored]]:
    parts: dict[str | None, dict[str, Stored]] = {}
    for key, stored in arrays.items():
        parts.setdefault(split_and_role(key)[0], {})[key] = stored
    if any(split_and_role(key)[1] in _SAMPLE_NAMES for key in parts.get("test", ())):
        parts.setdefault("train", parts.get(None, {}))  # X beside X_test
    return parts


def _stacks(arrays: dict[str, Stored]) -> list[str]:
    return [key for key, one in arrays.items() if len(one.long_axes) > 1]


def _vectors(arrays: dict[str, Stored]) -> list[str]:
    return [key for key, one in arrays.items() if len(one.long_axes) == 1 or one.shape is None]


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
        if groups_key := self._named(_GROUP_NAMES):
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
        message = f"`{option}={key}` is not in {self.name}, which holds {self._listing()}."
        raise OptionError(message, field=option, choices=self.arrays)

    def _choose(self) -> tuple[str, str | None]:
        """The keys of the samples and of their labels."""
        fields = self.options.fields
        key = self._given("samples_key", fields.samples_key) or self._named(_SAMPLE_NAMES)
        labels_key = self._given("labels_key", fields.labels_key) or self._named(LABEL_NAMES)
        unwanted = fields.labels is not None or fields.labels_from == "none"
        keys, choices = self._candidates(key, labels_key)
        if len(keys) == 1 and (unwanted or labels_key or not choices):
            key = keys[0]
        else:
            key, labels_key = self._only_pair(keys, choices)
        return key, None if unwanted else labels_key

    def _candidates(self, key: str | None, labels_key: str | None) -> tuple[list[str], list[str]]:
        others = {name: one for name, one in self.arrays.items() if name not in (key, labels_key)}
        keys = [key] if key else _stacks(others) or (_vectors(others) if len(others) == 1 else [])
        choices = (
            [labels_key] if labels_key else [one for one in _vectors(others) if one not in keys]
        )
        return keys, [name for name in choices if split_and_role(name)[1] not in _GROUP_NAMES]

    def _only_pair(self, keys: list[str], choices: list[str]) -> tuple[str, str | None]:
        pairs = [(one, other) for one in keys for other in choices if self._fit(one, other)]
        if len(pairs) == 1:
            return pairs[0]
        unclear = f"{self.name} holds {self._listing()}, and it is unclear which are the"
        if len(keys) != 1:
            cure = "name an array of two or more axes with `samples_key`"
            raise DataError(f"{unclear} samples: {cure}.", "samples_key", keys or self.arrays)
        if self.options.model is not None and not pairs:
            return keys[0], None
        cure = "name an array of one label a sample with `labels_key`, or give `labels_from=none`"
        raise DataError(f"{unclear} labels: {cure}.", "labels_key", choices)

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
        # Cells are stacked along the first axis.
        first, last = self._sample_axes(shape, count) if self.arrays[key].numeric else (True, False)
        if first and last:
            raise DataError(
                f"{self._title(key)} has the shape {show_shape(shape)}, so its samples could be "
                "first or last: give `sample_axis`.",
                field="sample_axis",
                choices=["first", "last"],
            )
        if last and (self.matlab or self.options.fields.labels is None):
            return np.moveaxis(values, -1, 0), False
        single = not first and model is not None and is_one_sample(shape, model)
        return samples_first(values, self.options, single=single)

    def _sample_axes(self, shape: tuple[int, ...], count: int | None) -> tuple[bool, bool]:
        """Could the samples be along the first axis, and along the last? Both only in MATLAB."""
        model, first, last = self.options.model, shape[0] == count, shape[-1] == count
        if model is not None and first == last and len(shape) > 1:
            first = model.accepts(shape[1:])
            return first, not first and self.matlab and model.accepts(shape[:-1])
        if count is None and self.matlab and len(shape) > 2:  # square matrices
            first, last = shape[1] == shape[2] != shape[0], shape[0] == shape[1] != shape[-1]
            return (first, last) if first != last else (True, True)
        return first, last and (not first or (self.matlab and len(shape) > 1))
