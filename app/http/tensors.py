"""Tensors of the Open Inference Protocol, as JSON or with the binary tensor extension."""

import base64
import math
import struct
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from tensormachines.app.readers import Queries, Upload
from tensormachines.app.schemas.fields import describe_errors
from tensormachines.app.schemas.inference import InferRequest, RequestedOutput, Tensor
from tensormachines.app.serving.answers import label_probabilities, no_face
from tensormachines.app.serving.reading import content_of
from tensormachines.app.store import StoredModel
from tensormachines.core.errors import DataError, OptionError
from tensormachines.core.model.model import Answers
from tensormachines.core.samples import Array, Label, label_key

HEADER_LENGTH = "Inference-Header-Content-Length"

_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{sign}INT{8 * size}": f"<{code}{size}"
    for sign, code in (("", "i"), ("U", "u"))
    for size in (1, 2, 4, 8)
}
_LENGTH = struct.Struct("<I")


def read_request(
    upload: Upload, header_length: int | None
) -> tuple[InferRequest, Array | list[Upload]]:
    """The request without its values, and the values: numbers, or files for a BYTES tensor."""
    body = memoryview(content_of(upload))
    split = len(body) if header_length is None else header_length
    try:
        request = InferRequest.model_validate(orjson.loads(body[:split]))
    except orjson.JSONDecodeError as error:
        raise DataError(f"The request is not JSON ({error}): check {HEADER_LENGTH}.") from None
    except ValidationError as error:
        raise OptionError(describe_errors(error.errors())) from None
    (tensor,) = request.inputs
    try:
        values = _values(tensor, body[split:])
    except (ValueError, TypeError, struct.error) as error:
        raise DataError(
            f"The input `{tensor.name}` does not hold {tensor.datatype} values of shape "
            f"{tensor.shape} ({error}): make its data, datatype and shape agree."
        ) from None
    tensor.data = None
    return request, values


def _values(tensor: Tensor, tail: memoryview) -> Array | list[Upload]:
    size = tensor.parameters and tensor.parameters.binary_data_size
    if len(tail) != (size or 0):
        raise ValueError(f"{len(tail)} bytes follow the JSON, and binary_data_size is {size}")
    if min(tensor.shape, default=0) < 1:
        raise ValueError("the shape needs at least one axis, and no length below 1")
    if tensor.datatype == "BYTES":
        texts = np.asarray(tensor.data, object).ravel()
        files = _split(tail) if size else list(map(base64.b64decode, texts))
        if len(files) != math.prod(tensor.shape):
            raise ValueError(f"it has {len(files)} files")
        return [Upload(f"{tensor.name}[{index}]", file) for index, file in enumerate(files)]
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
    return types | ({"box": "INT64"} if stored.cropped else {})


def _label_type(classes: list[Label]) -> str:
    kinds = set(map(type, classes))
    if kinds == {bool}:
        return "BOOL"
    if kinds <= {int, float} and max(abs(float(label)) for label in classes) < 2**63:
        return "INT64" if kinds == {int} else "FP64"
    return "BYTES"


def write_response(
    request: InferRequest, stored: StoredModel, queries: Queries, answers: Answers
) -> tuple[bytes, bytes | None]:
    """The JSON, and the bytes that follow it if any output is binary."""
    types, columns = output_types(stored), _columns(stored, queries, answers)
    all_binary = bool(request.parameters and request.parameters.binary_data_output)
    outputs, tails = [], []
    for asked in request.outputs or [RequestedOutput(name=name) for name in types]:
        if asked.name not in types:
            raise OptionError(f"There is no output `{asked.name}`: ask for {', '.join(types)}.")
        datatype, values = types[asked.name], columns[asked.name]
        shape = [len(values), 4] if asked.name == "box" else [len(values)]
        output: dict[str, Any] = {"name": asked.name, "datatype": datatype, "shape": shape}
        binary = asked.parameters.binary_data if asked.parameters else None
        if all_binary if binary is None else binary:
            tails.append(_to_bytes(values, datatype))
            output["parameters"] = {"binary_data_size": len(tails[-1])}
        elif datatype == "BYTES":
            output["data"] = list(map(label_key, values))
        else:
            output["data"] = np.asarray(values, _DTYPES[datatype]).ravel()
        outputs.append(output)
    head = {"model_name": stored.name, "model_version": str(stored.version), "outputs": outputs}
    notes: dict[str, Any] = {} if request.id is None else {"id": request.id}
    if queries.faceless:
        notes["parameters"] = {"no_face": " ".join(map(no_face, queries.faceless))}
    text = orjson.dumps(head | notes, option=orjson.OPT_SERIALIZE_NUMPY)
    return text, b"".join(tails) if tails else None


def _columns(stored: StoredModel, queries: Queries, answers: Answers) -> dict[str, Any]:
    columns: dict[str, Any] = {
        "index": queries.indices,
        "anomaly_score": answers.anomaly_score,
        "is_anomaly": answers.is_anomaly,
    }
    if answers.class_index is not None and answers.probabilities is not None:
        columns["label"] = [stored.model.classes[index] for index in answers.class_index.tolist()]
        columns["probability"] = label_probabilities(answers.probabilities)
    if stored.cropped:
        columns["box"] = [box or (-1, -1, -1, -1) for box in queries.boxes]
    return columns


def _to_bytes(values: Any, datatype: str) -> bytes:
    if datatype != "BYTES":
        return np.asarray(values, _DTYPES[datatype]).tobytes()
    texts = (label_key(value).encode() for value in values)
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)
