"""Every pretrained file, pinned by its checksum, and the networks that are built from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

MIB = 2**20


@dataclass(frozen=True)
class Weights:
    """A file on the model hub. size: in bytes."""

    title: str
    purpose: str
    repository: str
    file: str
    size: int
    sha256: str
    licence: str


@dataclass(frozen=True)
class Network:
    """builder: a module of this package whose `build(weights_path, **arguments)` gives an
    onnx.ModelProto with one input. The graph is kept on disk until that module changes.

    memory: the bytes that a process gains by loading it and running it on one picture.
    """

    weights: Weights
    builder: str
    memory: int
    arguments: Mapping[str, object] = field(default_factory=dict)


YUNET = Weights(
    "YuNet",
    "finding faces",
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    232_589,
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
    "MIT",
)
SFACE = Weights(
    "SFace",
    "telling people apart",
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    38_696_353,
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    "Apache-2.0",
)
DINOV2 = Weights(
    "DINOv2",
    "everyday photos and inspection",
    "facebook/dinov2-small",
    "model.safetensors",
    88_249_960,
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    "Apache-2.0",
)
WEIGHTS = (YUNET, SFACE, DINOV2)

# By the names that the core asks for.
NETWORKS: dict[str, Network] = {
    "yunet": Network(YUNET, "yunet", 90 * MIB, {"strides": (8, 16, 32)}),
    "yunet-doubling": Network(YUNET, "yunet", 8 * MIB, {"strides": (16, 32), "doubling": True}),
    "sface": Network(SFACE, "sface", 120 * MIB),
    "dinov2-middle": Network(DINOV2, "dinov2", 150 * MIB, {"layers": (6, 8, 9)}),
    "dinov2-last": Network(DINOV2, "dinov2", 100 * MIB, {"layers": (12,)}),
}
