"""Write the graph that inference runs, from the network's one definition. It holds no weights."""

import onnx
import torch

from spcrf.judge.network import Network
from spcrf.judge.patches import SIDE_MULTIPLE
from spcrf.judge.runtime import GRAPH, INPUTS


def graph() -> onnx.ModelProto:
    network = Network().eval()
    examples = tuple(torch.rand(1, planes, 64, 96) for planes in (3, 1, 1))
    sides = {axis: SIDE_MULTIPLE * torch.export.Dim(f"side{axis}") for axis in (2, 3)}
    model = torch.onnx.export(
        network,
        examples,
        input_names=INPUTS,
        dynamic_shapes=[sides] * 3,
        opset_version=18,
        optimize=False,  # It would fold the weights into other constants.
    ).model_proto
    model.ir_version = 9
    for tensor in model.graph.initializer:
        if tensor.name in network.state_dict():
            onnx.external_data_helper.set_external_data(tensor, "weights")
            tensor.ClearField("raw_data")
    # These describe the exporting program, down to its files' paths.
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        part.ClearField("metadata_props")
    model.graph.ClearField("value_info")
    return model


if __name__ == "__main__":
    GRAPH.write_bytes(graph().SerializeToString())
