"""Time series in the .ts format of sktime, aeon and the UEA archive."""

from itertools import takewhile

import numpy as np

from tensormachines.app.readers.file_samples import FileSamples, check_finite
from tensormachines.app.readers.guards import Allowance, array_bytes
from tensormachines.app.readers.labels.values import text_label
from tensormachines.app.readers.tables.cells import text_lines
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

_MEMORY_PER_LINE_BYTE = 32


def read_series(
    name: str, content: bytes, encoding: str | None, allowance: Allowance
) -> FileSamples:
    """Samples are (time,), or (channel, time) if there are several channels."""
    numbered = enumerate(map(str.strip, text_lines(name, content, encoding)), 1)
    lines = ((at, line) for at, line in numbered if line and line[0] not in "#%")
    head = [
        line.lower().split() for _, line in takewhile(lambda one: one[1].lower() != "@data", lines)
    ]
    stated = {words[0] for words in head if words[1:2] == ["true"]}
    if refused := stated & {"@timestamps", "@targetlabel"}:
        raise DataError(
            f"{name} has `{min(refused)} true`: save evenly spaced values, with classes or without."
        )
    most = content.count(b",") + content.count(b":") + content.count(b"\n") + 1
    allowance.keep(name, 2 * array_bytes(name, [most], 8, allowance.limits))
    labelled, samples, labels, rows = "@classlabel" in stated, [], [], []
    for at, line in lines:
        allowance.check_room(name, len(line) * _MEMORY_PER_LINE_BYTE)
        channels = line.split(":")
        labels += [text_label(channels.pop().strip())] if labelled else []
        samples.append(_sample(f"Row {at} of {name}", channels))
        rows.append(at)
        if samples[-1].shape != samples[0].shape:
            raise _unequal(f"Row {at} of {name}")
    if not samples:
        raise DataError(f"{name} holds no series below `@data`: write one sample a line.")
    values = np.stack(samples)
    check_finite(name, values)
    return FileSamples(name, values, labels=labels or None, rows=rows)


def _sample(place: str, channels: list[str]) -> Array:
    if len({channel.count(",") for channel in channels}) != 1:
        raise _unequal(place)
    try:
        values = np.array([one.replace("?", "nan").split(",") for one in channels], float)
    except ValueError as error:
        raise DataError(f"{place} holds more than numbers ({error}): correct it.") from None
    for channel in values:
        known = ~np.isnan(channel)
        if not known.any():
            raise DataError(f"{place} has a channel without values: fill it in.")
        if not known.all():
            channel[:] = np.interp(np.arange(len(channel)), np.flatnonzero(known), channel[known])
    return values[0] if len(values) == 1 else values


def _unequal(place: str) -> DataError:
    return DataError(
        f"{place} has a series of another length, or another number of channels: resample or pad "
        "all to one length."
    )
