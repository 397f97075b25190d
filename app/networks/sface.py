"""SFace's graph, rewritten in a form that the runtime runs several times faster.

Input: one aligned face, bytes (112, 112, rgb). Output: (1, 128).

The runtime keeps a chain of convolutions in a blocked memory layout, and has to leave it at each
of the 27 PRelu nodes. Here prelu(x) = (1 - a)·(relu(x) + x·a / (1 - a)) is spelled with a
convolution instead, and the batch normalisations are folded into the weights.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tensormachines.app.networks.building import Graph, attributes_of
from tensormachines.core.originals import Array

# A smaller pointwise convolution would lose more in changing its layout than 8 bits gain.
_LEAST_INT8_WEIGHTS = 2**15


def build(weights: Path, int8: bool = True) -> onnx.ModelProto:
    """Without int8 it is exactly the published function."""
    source = onnx.load(weights).graph
    values = {each.name: numpy_helper.to_array(each).astype(float) for each in source.initializer}
    subtract, multiply, *body, last_norm, _, _, dense, output_norm = source.node

    graph = Graph("sface", [112, 112, 3])
    x = graph.add("Sub", graph.planes(), values[subtract.input[1]])
    owed = np.resize(values[multiply.input[1]], 3)  # each channel's factor, for the next weights
    for convolution, norm, prelu in zip(body[::3], body[1::3], body[2::3], strict=True):
        attributes = attributes_of(convolution)
        factor, offset = _affine(norm, values)
        kernel = values[convolution.input[1]] * _each(factor)
        kernel *= _each(owed) if attributes["group"] > 1 else owed[:, None, None]
        if int8 and kernel.shape[2:] == (1, 1) and kernel.size >= _LEAST_INT8_WEIGHTS:
            x = _pointwise_in_int8(graph, x, kernel[..., 0, 0], offset)
        else:
            x = graph.add("Conv", x, kernel, offset, **attributes)
        slope = values[prelu.input[1]].ravel()
        owed = 1 - slope
        x = graph.add("Add", _scaled(graph, x, slope / owed), graph.add("Relu", x))

    before, shift = _affine(last_norm, values)
    after, offset = _affine(output_norm, values)
    matrix = values[dense.input[1]].reshape(len(after), len(before), -1)
    offset = offset + after * (values[dense.input[2]] + matrix.sum(axis=2) @ shift)
    matrix = (matrix * (before * owed)[:, None] * after[:, None, None]).reshape(len(after), -1)
    x = graph.add("Flatten", x)
    if int8:
        return graph.model(graph.integer_product(x, matrix, offset))
    return graph.model(graph.add("Gemm", x, matrix, offset, transB=1))


def _pointwise_in_int8(graph: Graph, x: str, weight: Array, bias: Array) -> str:
    x = graph.integer_product(graph.add("Transpose", x, perm=[0, 2, 3, 1]), weight, bias)
    # Scaling by one brings it back into the blocked layout.
    return _scaled(graph, graph.add("Transpose", x, perm=[0, 3, 1, 2]), np.ones(len(bias)))


def _scaled(graph: Graph, x: str, factors: Array) -> str:
    return graph.add("Conv", x, _each(factors), group=len(factors))


def _affine(norm: onnx.NodeProto, values: dict[str, Array]) -> tuple[Array, Array]:
    """A batch normalisation as the factor and the offset of each channel."""
    scale, shift, mean, variance = (values[name] for name in norm.input[1:])
    factor = scale / np.sqrt(variance + attributes_of(norm)["epsilon"])
    return factor, shift - factor * mean


def _each(channels: Array) -> Array:
    return channels.reshape(-1, 1, 1, 1)
