"""What the builders of graphs share."""

from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from tensormachines.core.originals import Array

RUNTIME = "com.microsoft"


def quantised(weight: Array) -> tuple[Array, Array]:
    """(output, input) as int8 (input, output), and a scale for each output.

    Without VNNI, x86 sums the products of neighbouring inputs in 16 bits, and saturates. Two
    neighbours of one sign are therefore kept within 128 together, so every CPU sums exactly.
    """
    pairs = weight.reshape(len(weight), -1, 2)
    reach = np.maximum(pairs.clip(min=0).sum(axis=2), -pairs.clip(max=0).sum(axis=2)).max(axis=1)
    scale = np.maximum(reach / 127, np.finfo(np.float32).tiny)
    return np.rint(weight.T / scale).astype(np.int8), scale


class Graph:
    """Values are named by strings. The input is `picture`, as bytes of the given shape."""

    def __init__(self, name: str, shape: list[int | str]) -> None:
        self._name, self._shape = name, shape
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def planes(self) -> str:
        """The picture as floats (1, rgb, row, column)."""
        planes = self.add("Unsqueeze", self.add("Transpose", "picture", perm=[2, 0, 1]), [0])
        return self.add("Cast", planes, to=TensorProto.FLOAT)

    def integer_product(self, values: str, weight: Array, bias: Array) -> str:
        """values · weightᵀ + bias in 8 bits. The values are scaled by their own range."""
        levels, scale = quantised(weight)
        return self.add("DynamicQuantizeMatMul", values, levels, scale, "", bias, domain=RUNTIME)

    def model(self, output: str) -> ModelProto:
        graph = helper.make_graph(
            self._nodes,
            self._name,
            [helper.make_tensor_value_info("picture", TensorProto.UINT8, self._shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def _constant(self, value: Array | list[int]) -> str:
        name, array = f"constant{len(self._constants)}", np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name


def attributes_of(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
