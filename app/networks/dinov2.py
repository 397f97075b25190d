"""DINOv2 as an ONNX graph, built from its published weights.

The input is one picture, uint8 (row, column, rgb), whose sides are multiples of 14. Activations
are quantised by their range over that picture alone, so no answer depends on a batch.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import ModelProto
from safetensors.numpy import load_file

from tensormachines.app.networks.building import RUNTIME, Graph
from tensormachines.core.originals import Array

_HEADS = 6
_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = 255 * np.array([0.229, 0.224, 0.225], np.float32)


def build(weights: Path, layers: Sequence[int], int8: bool = True) -> ModelProto:
    """One output, (layer, token, feature): the class token, then the patches row by row.

    layers: counted from 1, in rising order.
    """
    graph = _Graph(load_file(weights), int8)
    outputs = graph.encode(layers)
    return graph.model(graph.add("Concat", *outputs, axis=0))


class _Graph(Graph):
    """Tokens are (1, token, feature)."""

    def __init__(self, weights: dict[str, Array], int8: bool) -> None:
        super().__init__("dinov2", ["row", "column", 3])
        self._weights, self._int8 = weights, int8

    def encode(self, layers: Sequence[int]) -> list[str]:
        """The tokens after each of the layers, through the final norm. Later ones are not built."""
        tokens, outputs = self._embed(), []
        for layer in range(1, max(layers) + 1):
            tokens = self._block(tokens, f"encoder.layer.{layer - 1}")
            if layer in layers:
                outputs.append(self._norm(tokens, "layernorm"))
        return outputs

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _embed(self) -> str:
        kernel, bias = self._parameters("embeddings.patch_embeddings.projection")
        kernel = kernel / _DEVIATION[:, None, None]
        bias = bias - kernel.sum(axis=(2, 3)) @ _MEAN
        grid = self.add("Conv", self.planes(), kernel, bias, strides=kernel.shape[2:])
        positions = self._weights["embeddings.position_embeddings"]
        patches = self.add(
            "Add",
            self.add("Transpose", grid, perm=[0, 2, 3, 1]),
            self._resampled(positions[0, 1:], grid),
        )
        patches = self.add("Reshape", patches, [1, -1, len(bias)])
        first = self._weights["embeddings.cls_token"] + positions[:, :1]
        return self.add("Concat", first, patches, axis=1)

    def _resampled(self, positions: Array, grid: str) -> str:
        """(row, column, feature), bicubic, as two products: Resize would add a third to a run."""
        side, features = round(len(positions) ** 0.5), positions.shape[1]
        down, across = (
            self.add(
                "Resize",
                np.eye(side, dtype=np.float32),
                "",
                "",
                self.add(
                    "Concat", self.add("Shape", grid, start=axis, end=axis + 1), [side], axis=0
                ),
                mode="cubic",
            )
            for axis in (2, 3)
        )
        rows = self.add("MatMul", down, positions.reshape(side, -1))
        return self.add("MatMul", across, self.add("Reshape", rows, [-1, side, features]))

    def _block(self, tokens: str, name: str) -> str:
        normed = self._norm(tokens, f"{name}.norm1")
        projections = [
            self._linear(normed, f"{name}.attention.attention.{part}")
            for part in ("query", "key", "value")
        ]
        mixed = self.add("MultiHeadAttention", *projections, num_heads=_HEADS, domain=RUNTIME)
        gain = self._weights[f"{name}.layer_scale1.lambda1"]
        tokens = self.add(
            "Add", tokens, self._linear(mixed, f"{name}.attention.output.dense", gain)
        )
        hidden = self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1")
        hidden = self.add("Gelu", hidden, domain=RUNTIME)
        gain = self._weights[f"{name}.layer_scale2.lambda1"]
        return self.add("Add", tokens, self._linear(hidden, f"{name}.mlp.fc2", gain))

    def _norm(self, tokens: str, name: str) -> str:
        return self.add("LayerNormalization", tokens, *self._parameters(name), epsilon=1e-6)

    def _linear(self, tokens: str, name: str, gain: Array | None = None) -> str:
        weight, bias = self._parameters(name)
        if gain is not None:
            weight, bias = weight * gain[:, None], bias * gain
        if not self._int8:
            return self.add("Add", self.add("MatMul", tokens, weight.T), bias)
        return self.integer_product(tokens, weight, bias)
