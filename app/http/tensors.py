"""Tensors of the Open Inference Protocol, as JSON or with the binary tensor extension."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import orjson
import simdjson
from pydantic import ValidationError

from tensormachines.app.readers import Limits, Queries, Upload
from tensormachines.app.readers.formats.elements import element_uploads
from tensormachines.app.readers.formats.json_body import json_numbers, parse_json
from tensormachines.app.schemas.fields import option_error
from tensormachines.app.schemas.inference import InferRequest, RequestedOutput, Tensor
from tensormachines.app.serving.answers import Columns, no_face
from tensormachines.app.serving.predictor import Predictor
from tensormachines.app.serving.reading import Source, content_of
from tensormachines.app.store import StoredModel
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.samples import Array, Label, label_key

HEADER_LENGTH = "Inference-Header-Content-Length"

_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{sign}INT{8 * size}": f"<{code}{size}"
    for sign, code in (("", "i"), ("U", "u"))
    for size in (1, 2, 4, 8)
}
_LENGTH = struct.Struct("<I")


def read_request(upload: Upload, header_length: int, limits: Limits) -> tuple[InferRequest, Source]:
    """The request without its values, and the values: numbers, or files for a BYTES tensor."""
    body = memoryview(content_of(upload))
    try:
        document = parse_json("The request", bytes(body[:header_length]))
    except DataError as error:
        raise DataError(f"{error} With binary tensors, check {HEADER_LENGTH}.") from None
    try:
        request = InferRequest.model_validate(_unpacked(document, limits))
    except ValidationError as error:
        raise option_error(error.errors()) from None
    (tensor,) = request.inputs
    try:
        values = _values(tensor, body[header_length:])
    except (ValueError, TypeError, struct.error) as error:
        raise DataError(
            f"The input `{tensor.name}` does not hold {tensor.datatype} values of shape "
            f"{tensor.shape} ({error}): make its data, datatype and shape agree."
        ) from None
    tensor.data = None
    return request, Source(None, values) if isinstance(values, list) else Source(values, [])


def _unpacked(document: Any, limits: Limits) -> Any:
    """The request as Python objects, but for a tensor's numbers, which go straight to an array."""

    def members(item: Any, special: str, convert: Callable[[Any], Any]) -> Any:
        if not isinstance(item, simdjson.Object):
            return _plain(item)
        # simdjson cannot look up a key with a NUL in it.
        keys = [key for key in item if "\0" not in key]
        return {key: (convert if key == special else _plain)(item[key]) for key in keys}

    def data(item: Any) -> Any:
        numbers = json_numbers("`data`", item, limits)
        return _plain(item) if numbers is None else numbers

    def inputs(item: Any) -> Any:
        is_list = isinstance(item, simdjson.Array)
        return [members(one, "data", data) for one in item] if is_list else _plain(item)

    return members(document, "inputs", inputs)


def _plain(item: Any) -> Any:
    if isinstance(item, simdjson.Array):
        return item.as_list()
    return item.as_dict() if isinstance(item, simdjson.Object) else item


def _values(tensor: Tensor, tail: memoryview) -> Array | list[Upload]:
    size = tensor.parameters and tensor.parameters.binary_data_size
    if len(tail) != (size or 0):
        raise ValueError(f"{len(tail)} bytes follow the JSON, and binary_data_size is {size}")
    if min(tensor.shape, default=0) < 1:
        raise ValueError("the shape needs at least one axis, and no length below 1")
    if tensor.datatype == "BYTES":
        texts = np.asarray(tensor.data, object).ravel()
        items = _split(tail) if size else texts.tolist()
        if len(items) != math.prod(tensor.shape):
            raise ValueError(f"it has {len(items)} files")
        return element_uploads(tensor.name, items)
    values = np.frombuffer(tail, _DTYPES[tensor.datatype]) if size else np.asarray(tensor.data)
    if values.dtype.kind not in "biuf":
        raise ValueError("not all are numbers")
    return values.reshape(tensor.shape)


def _split(tail: memoryview) -> list[bytes]:
    files, start = [], 0
    while start < len(tail):
        end = start + _LENGTH.size + _LENGTH.unpack_from(tail, start)[0]
        if end > len(tail):
            raise ValueError("the last file is cut short")
        files.append(bytes(tail[start + _LENGTH.size : end]))
        start = end
    return files


def output_types(stored: StoredModel) -> dict[str, str]:
    types = {"index": "INT64"}
    if stored.model.classes:
        types |= {"label": _label_type(stored.model.classes), "probability": "FP64"}
    types |= {"anomaly_score": "FP64", "is_anomaly": "BOOL"}
    if stored.model.finder:
        types["box"] = "INT64"
    # Last, for clients that take the outputs by position.
    return types | ({"nearest": types["label"]} if stored.model.classes else {})


def _label_type(classes: list[Label]) -> str:
    kinds = set(map(type, classes))
    if kinds == {bool}:
        return "BOOL"
    if kinds <= {int, float} and max(abs(float(label)) for label in classes) < 2**63:
        return "INT64" if kinds == {int} else "FP64"
    return "BYTES"


def write_response(
    request: InferRequest, predictor: Predictor, queries: Queries, columns: Columns
) -> tuple[bytes, bytes | None]:
    """The JSON, and the bytes that follow it if any output is binary."""
    stored = predictor.stored
    types = output_types(stored)
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    outputs, tails = [], []
    for asked in request.outputs or [RequestedOutput(name=name) for name in types]:
        if asked.name not in types:
            raise OptionError(f"There is no output `{asked.name}`: ask for {', '.join(types)}.")
        datatype = types[asked.name]
        values = _without_nulls(asked.name, datatype, columns)
        shape = [len(values), 4] if asked.name == "box" else [len(values)]
        output: dict[str, Any] = {"name": asked.name, "datatype": datatype, "shape": shape}
        binary = asked.parameters.binary_data if asked.parameters else None
        if all_binary if binary is None else binary:
            tails.append(_to_bytes(values, datatype))
            output["parameters"] = {"binary_data_size": len(tails[-1])}
        elif asked.name == "probability":  # JSON has no NaN.
            output["data"] = [value or 0.0 for value in columns["probability"]]
        elif datatype == "BYTES":
            output["data"] = list(map(label_key, values))
        else:
            output["data"] = np.asarray(values, _DTYPES[datatype]).ravel()
        outputs.append(output)
    head = {"model_name": stored.name, "model_version": str(stored.version), "outputs": outputs}
    notes: dict[str, Any] = {} if request.id is None else {"id": request.id}
    notes["parameters"] = {"threshold": predictor.threshold}
    if queries.faceless:
        notes["parameters"]["no_face"] = " ".join(map(no_face, queries.faceless))
    text = orjson.dumps(head | notes, option=orjson.OPT_SERIALIZE_NUMPY)
    return text, b"".join(tails) if tails else None


def _without_nulls(name: str, datatype: str, columns: Columns) -> Sequence[Any]:
    """The protocol has no null. A stranger's label is empty text, or the nearest if not text."""
    if name == "box":
        boxes = columns.get("box") or [None] * len(columns["index"])
        return [list(box.values()) if box else [-1] * 4 for box in boxes]
    if name == "label" and datatype != "BYTES":
        return columns["nearest"]
    blank = "" if name == "label" else math.nan
    return [blank if value is None else value for value in columns[name]]


def _to_bytes(values: Any, datatype: str) -> bytes:
    if datatype != "BYTES":
        return np.asarray(values, _DTYPES[datatype]).tobytes()
    texts = (label_key(value).encode() for value in values)
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)
