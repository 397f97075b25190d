"""YuNet's graph, opened up to pictures of any size.

Input: (picture, row, column, rgb) as bytes, with sides that are multiples of 32.
Outputs, for the strides 8, 16 and 32: (picture, 16, row, column). The channels are the logits of
class and of objectness, the box (4) and the landmarks (10).
"""

from pathlib import Path

import onnx
from onnx import TensorProto, helper, numpy_helper

_STRIDES = (8, 16, 32)
_HEADS = ("cls", "obj", "bbox", "kps")


def build(weights: Path) -> onnx.ModelProto:
    source = onnx.load(weights).graph
    makers = {node.output[0]: node for node in source.node}
    reshaping = ("Transpose", "Reshape", "Sigmoid")

    def before_reshaping(name: str) -> str:
        while makers[name].op_type in reshaping:
            name = makers[name].input[0]
        return name

    nodes = [
        helper.make_node("Transpose", ["pictures"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Cast", ["planes"], ["input"], to=TensorProto.FLOAT),
        *(node for node in source.node if node.op_type not in reshaping),
    ]
    for stride in _STRIDES:
        heads = [before_reshaping(f"{head}_{stride}") for head in _HEADS]
        nodes.append(helper.make_node("Concat", heads, [f"stride_{stride}"], axis=1))

    used = {name for node in nodes for name in node.input}
    constants = {each.name: numpy_helper.to_array(each) for each in source.initializer}
    first = source.node[0].input[1]
    constants[first] = constants[first][:, ::-1]  # It was trained on BGR.
    graph = helper.make_graph(
        nodes,
        "yunet",
        [helper.make_tensor_value_info("pictures", TensorProto.UINT8, ["n", "h", "w", 3])],
        [helper.make_tensor_value_info(f"stride_{s}", TensorProto.FLOAT, None) for s in _STRIDES],
        [numpy_helper.from_array(value, name) for name, value in constants.items() if name in used],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=8)
