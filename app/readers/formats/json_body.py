"""JSON bodies: nested lists go straight into an array, without a Python object for each number."""

import codecs
import math
import threading
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
import simdjson

from tensormachines.app.readers.formats.elements import base64_file
from tensormachines.app.readers.guards import array_bytes, past_limit
from tensormachines.app.readers.options import Limits
from tensormachines.app.readers.results import Upload
from tensormachines.core.errors import DataError
from tensormachines.core.samples import Array

JSON_MEMORY = 6  # Bytes that parsing takes, for each byte of text.
_NUMPY_COUNTS_FASTER = 4096
_MOST_BYTES_FOR_A_KEPT_PARSER = 4 << 20
_SAMPLES = "samples"
_NO_NUMBER = "give a number there"
_kept = threading.local()


class JsonFiles(NamedTuple):
    """Samples that are read as files are, within the same limits: pictures, or one table.

    fault: what is wrong with the table's rows, unless they are for a model of a table.
    """

    uploads: list[Upload]
    is_table: bool = False
    fault: str | None = None


def read_json(
    body: bytes, limits: Limits, name: str = "The body"
) -> tuple[Array | list[Array] | JsonFiles, dict[str, Any]]:
    """The samples, as a list if they are matrices of different sizes, and the other fields."""
    samples, fields = _split(name, body)
    if not isinstance(samples, simdjson.Array) or not len(samples):
        raise DataError(f"{name} needs `samples`: a list of one or more samples.")
    title = "`samples`" if name in ("The body", _SAMPLES) else f"`samples` in {name}"
    shape = _first_shape(title, samples, limits)
    kinds = set(map(type, samples)) if len(shape) == 1 else {simdjson.Array}
    if kinds == {simdjson.Object}:
        return JsonFiles([Upload(_SAMPLES, samples.mini)], is_table=True), fields
    if simdjson.Array not in kinds:
        return _files(title, samples, limits), fields
    values = _rectangle(samples, shape, body)
    return _irregular(title, samples, shape, limits) if values is None else values, fields


def _irregular(
    title: str, samples: Any, shape: tuple[int, ...], limits: Limits
) -> list[Array] | JsonFiles:
    matrices = []
    for index, sample in enumerate(samples):
        own = _first_shape(title, sample, limits)
        own = own if len(own) > 1 and len(shape) > 2 else shape[1:]
        matrix = _rectangle(sample, own, b"") if own else None
        if matrix is None:
            fault = f"{title} {_fault(sample, own, f'[{index}]')}."
            if len(shape) == 2 and fault.endswith(_NO_NUMBER + "."):
                return JsonFiles([Upload(_SAMPLES, samples.mini)], True, fault)
            raise DataError(fault)
        matrices.append(matrix)
    return matrices


def _files(title: str, samples: Any, limits: Limits) -> JsonFiles:
    if len(samples) > limits.max_files and isinstance(samples[0], str):
        raise past_limit(title, f"has {len(samples):,} pictures", limits, "max_files")
    uploads = []
    for index, item in enumerate(samples):
        if not isinstance(item, str):
            raise DataError(
                f"{title} must be a list of samples, all of one kind: lists of numbers as in "
                "[[1, 2], ...], pictures in base64, or records."
            )
        uploads.append(Upload(name := f"{_SAMPLES}[{index}]", base64_file(name, item)))
    return JsonFiles(uploads)


def parse_json(name: str, body: bytes) -> Any:
    """A document of simdjson's, whose lists become Python objects only if they are asked for."""
    try:
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            body = body.decode("utf-16").encode()
        return _parse(body.removeprefix(codecs.BOM_UTF8))
    except (ValueError, RuntimeError) as error:
        raise DataError(f"{name} is not valid JSON: {_syntax_fault(body, error)}.") from None


def json_numbers(title: str, lists: Any, limits: Limits) -> Array | None:
    """Lists of `parse_json` as an array; None unless all is numbers, in lists of equal lengths."""
    shape = _first_shape(title, lists, limits)
    if len(shape) != 1:
        return _rectangle(lists, shape, b"") if shape else None
    with suppress(TypeError, ValueError):
        values = np.frombuffer(lists.as_buffer(of_type="d"))
        return values if values.shape == shape else None
    return None


def _split(name: str, body: bytes) -> tuple[Any, dict[str, Any]]:
    document = parse_json(name, body)
    if not isinstance(document, simdjson.Object):
        return document, {}
    fields: dict[str, Any] = {}
    for key in document:
        if key in fields or "\0" in key:
            raise DataError(f"{name} has the field {key!r} twice, or with a NUL: give it once.")
        value = document[key]
        if key != "samples" and isinstance(value, simdjson.Array | simdjson.Object):
            fields[key] = value.as_list() if isinstance(value, simdjson.Array) else value.as_dict()
        else:
            fields[key] = value
    return fields.pop("samples", None), fields


def _parse(body: bytes) -> Any:
    """A parser is kept for each thread: new buffers cost more in page faults than the parsing."""
    if len(body) <= _MOST_BYTES_FOR_A_KEPT_PARSER:
        with suppress(AttributeError, RuntimeError):  # none yet, or its last document is in use
            return _kept.parser.parse(body)
        _kept.parser = simdjson.Parser()
        return _kept.parser.parse(body)
    return simdjson.Parser().parse(body)


def _syntax_fault(body: bytes, error: Exception) -> str:
    """simdjson does not say where."""
    try:
        orjson.loads(body.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as located:
        if located.doc.startswith(("NaN", "Inf", "-Inf"), located.pos):
            return f"replace the NaN or infinity at line {located.lineno} column {located.colno}"
        return str(located)
    return str(error).rstrip(".")


def _first_shape(title: str, item: Any, limits: Limits) -> tuple[int, ...]:
    shape = []
    while isinstance(item, simdjson.Array):
        shape.append(len(item))
        if len(shape) > limits.max_nesting:
            raise past_limit(title, "has too many levels of lists", limits, "max_nesting")
        item = item[0] if shape[-1] else None
    array_bytes(title, shape, 8, limits)
    return tuple(shape)


def _rectangle(lists: Any, shape: tuple[int, ...], body: bytes) -> Array | None:
    """None unless all is numbers of this shape: as_buffer alone flattens whatever it is given."""
    try:
        values = np.frombuffer(lists.as_buffer(of_type="d"))
        count = 1
        for depth in range(1, len(shape)):
            level = lists
            for _ in range(depth - 1):
                level = chain.from_iterable(level)
            if set(map(len, level)) != {shape[depth]}:
                return None
            count += math.prod(shape[:depth])
    except (TypeError, ValueError, AttributeError):
        return None
    # With every list of the right length, only a list in place of a number is left to find.
    if not values.size or (_brackets(body) != count and _brackets(lists.mini) != count):
        return None
    return values.reshape(shape) if values.size == math.prod(shape) else None


def _brackets(text: bytes) -> int:
    if len(text) < _NUMPY_COUNTS_FASTER:
        return text.count(b"[")
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("[")))


def _fault(item: Any, shape: tuple[int, ...], place: str) -> str | None:
    is_list = isinstance(item, simdjson.Array)
    if is_list and not len(item):
        return f"has an empty list at {place}: give every sample its numbers"
    if shape and is_list and len(item) == shape[0]:
        faults = (_fault(one, shape[1:], f"{place}[{index}]") for index, one in enumerate(item))
        return next(filter(None, faults), None)
    if shape or is_list:
        found = f"a list of {len(item)}" if is_list else "no list"
        wanted = f"a list of {shape[0]}" if shape else "a number"
        return f"is ragged: {place} is {found} where {wanted} belongs"
    if type(item) in (int, float):
        return None if place.count("[") > 1 else f"is ragged: {place} is a number, not a list"
    shown = "an object" if isinstance(item, simdjson.Object) else orjson.dumps(item).decode()[:40]
    return f"has {shown} at {place}: {_NO_NUMBER}"
