"""The messages of the Open Inference Protocol (KServe V2)."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tensormachines.app.schemas.answering import FALSE_ALARM_RATE

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class Message(BaseModel):
    model_config = ConfigDict(defer_build=True)


class TensorParameters(Message):
    binary_data_size: int | None = Field(
        None, ge=0, description="The size of the tensor's bytes, which follow the JSON."
    )
    binary_data: bool | None = Field(None, description="Send this output as bytes.")


class TensorMetadata(Message):
    name: str = Field(description="Any name for the input; a prediction's field for an output.")
    datatype: Datatype = Field(description="A BYTES input holds files, in base64 within JSON.")
    shape: list[Annotated[int, Field(ge=-1, lt=2**31)]] = Field(
        max_length=16, description="Samples first. In metadata, -1 stands for any length."
    )


class Tensor(TensorMetadata):
    parameters: TensorParameters | None = Field(None, description="For binary tensors.")
    data: Any = Field(None, description="The values in row-major order, flat or nested.")


class RequestedOutput(Message):
    name: str = Field(description="A field of a prediction.")
    parameters: TensorParameters | None = Field(None, description="For binary tensors.")


class InferParameters(Message):
    """Also takes the fields of /predict that say how to read samples, such as `crop`."""

    model_config = ConfigDict(extra="allow")

    binary_data_output: bool = Field(False, description="Send the outputs as bytes.")
    false_alarm_rate: float | None = Field(None, gt=0, lt=1, description=FALSE_ALARM_RATE)


class InferRequest(Message):
    id: str | None = Field(None, description="Returned in the answer.")
    parameters: InferParameters | None = Field(None, description="Options of the request.")
    inputs: list[Tensor] = Field(min_length=1, max_length=1, description="One tensor of samples.")
    outputs: list[RequestedOutput] | None = Field(None, description="Left out: all of them.")


class InferResponse(Message):
    model_name: str = Field(description="The model that answered.")
    model_version: str = Field(description="Its version.")
    id: str | None = Field(None, description="The request's own.")
    parameters: dict[str, float | str] = Field(
        description="`threshold`, as in /predict. `no_face` names the pictures in which a cropping "
        "model found none."
    )
    outputs: list[Tensor] = Field(description="One entry in each for every sample or face.")


class ModelMetadata(Message):
    name: str = Field(description="The model.")
    versions: list[str] = Field(description="The versions that are kept.")
    platform: str = Field(description="Always `tensormachines`.")
    inputs: list[TensorMetadata] = Field(description="The samples that it was trained on.")
    outputs: list[TensorMetadata] = Field(description="What it answers.")


class ServerMetadata(Message):
    name: str = Field(description="Always `tensormachines`.")
    version: str = Field(description="The release.")
    extensions: list[str] = Field(description="The extensions of the protocol that it speaks.")


class InferError(Message):
    error: str = Field(description="The file or field, the cause, and what to do.")
