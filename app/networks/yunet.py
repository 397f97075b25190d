"""YuNet's graph, opened up to pictures of any size.

Input: one picture, bytes (row, column, rgb), with sides that are multiples of 32.
Output: (16, cell), the cells of each stride row by row. Its rows are the logits of class and of
objectness, the box (4) and the landmarks (10).
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from tensormachines.app.networks.building import Graph, attributes_of

_HEADS = ("cls", "obj", "bbox", "kps")
_RESHAPING = ("Transpose", "Reshape", "Sigmoid")


def build(weights: Path, strides: Sequence[int], doubling: bool = False) -> onnx.ModelProto:
    """doubling: see the picture as if each pixel were repeated both ways, without the cost."""
    source, graph = onnx.load(weights).graph, Graph("yunet", ["row", "column", 3])
    makers = {node.output[0]: node for node in source.node}
    constants = {each.name: numpy_helper.to_array(each) for each in source.initializer}
    first = source.node[0]
    kernel, bias = (constants[name] for name in first.input[1:])
    kernel, attributes = kernel[:, ::-1], attributes_of(first)  # It was trained on BGR.
    if doubling:  # At a stride of 2, the second and third taps then fall on the same pixel.
        merging = np.array([[1, 0, 0], [0, 1, 1]], np.float32)
        kernel, attributes = merging @ kernel @ merging.T, {"pads": [1, 1, 0, 0]}

    @cache
    def copied(name: str) -> str:
        node = makers[name]
        if name == first.output[0]:
            return graph.add("Conv", graph.planes(), kernel, bias, **attributes)
        if node.op_type in _RESHAPING:
            return copied(node.input[0])
        inputs = (constants[one] if one in constants else copied(one) for one in node.input)
        return graph.add(node.op_type, *inputs, **attributes_of(node))

    levels = [
        graph.add("Concat", *(copied(f"{head}_{stride}") for head in _HEADS), axis=1)
        for stride in strides
    ]
    cells = (graph.add("Reshape", level, [16, -1]) for level in levels)
    return graph.model(graph.add("Concat", *cells, axis=1))
