"""SFace's graph, rewritten to the same function in a form that the runtime runs faster.

Input: (face, row, column, rgb) as bytes, 112 by 112. Output: (face, 128).

The runtime keeps a chain of convolutions in a blocked memory layout, and has to leave it at each
of the 27 PRelu nodes. Here prelu(x) = (1 - a)·(relu(x) + x·a / (1 - a)) is spelled with a
convolution instead, and the batch normalisations are folded into the weights.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tensormachines.core.originals import Array


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Array) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value.astype(np.float32), name))
        return name


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _affine(norm: onnx.NodeProto, values: dict[str, Array]) -> tuple[Array, Array]:
    """A batch normalisation as the factor and the offset of each channel."""
    scale, shift, mean, variance = (values[name] for name in norm.input[1:])
    factor = scale / np.sqrt(variance + _attributes(norm)["epsilon"])
    return factor, shift - factor * mean


def _each(channels: Array) -> Array:
    return channels.reshape(-1, 1, 1, 1)


def build(weights: Path) -> onnx.ModelProto:
    source = onnx.load(weights).graph
    values = {each.name: numpy_helper.to_array(each).astype(float) for each in source.initializer}
    subtract, multiply, *body, last_norm, _, _, dense, output_norm = source.node

    graph = _Graph()
    x = graph.add("Cast", graph.add("Transpose", "faces", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    x = graph.add("Sub", x, values[subtract.input[1]])
    x = graph.add("Mul", x, values[multiply.input[1]])
    owed = np.ones(3)  # the factor 1 - a of each channel, which the next weights take on
    for convolution, norm, prelu in zip(body[::3], body[1::3], body[2::3], strict=True):
        attributes = _attributes(convolution)
        factor, offset = _affine(norm, values)
        kernel = values[convolution.input[1]] * _each(factor)
        kernel *= _each(owed) if attributes["group"] > 1 else owed[:, None, None]
        x = graph.add("Conv", x, kernel, offset, **attributes)
        slope = values[prelu.input[1]].ravel()
        owed = 1 - slope
        linear = graph.add("Conv", x, _each(slope / owed), group=len(slope))
        x = graph.add("Add", linear, graph.add("Relu", x))

    before, shift = _affine(last_norm, values)
    after, offset = _affine(output_norm, values)
    matrix = values[dense.input[1]].reshape(len(after), len(before), -1)
    offset = offset + after * (values[dense.input[2]] + matrix.sum(axis=2) @ shift)
    matrix = (matrix * (before * owed)[:, None] * after[:, None, None]).reshape(len(after), -1)
    x = graph.add("Gemm", graph.add("Flatten", x), matrix, offset, transB=1)

    inputs = [helper.make_tensor_value_info("faces", TensorProto.UINT8, ["n", 112, 112, 3])]
    outputs = [helper.make_tensor_value_info(x, TensorProto.FLOAT, ["n", len(after)])]
    return helper.make_model(
        helper.make_graph(graph.nodes, "sface", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
