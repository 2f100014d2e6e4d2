"""Running the network, without PyTorch."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from spcrf._shared.typing import Floats
from spcrf.judge.weights import JudgeWeights

GRAPH = Path(__file__).with_name("graph.onnx")
INPUTS = ("picture", "margin", "vote")

Forward = Callable[[Floats, Floats, Floats], Floats]
"""From a (3, H, W) picture, and a class's (H, W) margin and vote, to its new margin."""


@functools.lru_cache(2)
def forward_with(weights: JudgeWeights) -> Forward:
    """Return the network as a function. Threads may share it; each call uses one core."""
    # Its official builds report to their maker unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It plans for one size of input.
    arrays = [array.astype(np.float32) for array in weights.arrays.values()]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays]
    options.add_external_initializers(list(weights.arrays), values)
    session = onnxruntime.InferenceSession(GRAPH.read_bytes(), options, ["CPUExecutionProvider"])

    def forward(*planes: Floats) -> Floats:
        batches = (np.ascontiguousarray(each).reshape(1, -1, *each.shape[-2:]) for each in planes)
        return session.run(None, dict(zip(INPUTS, batches, strict=True)))[0][0, 0]

    return forward
