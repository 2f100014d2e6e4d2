"""Running the network: on the CPU without PyTorch, or on a GPU with it."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from spcrf._shared.threads import share
from spcrf._shared.typing import Device, Floats
from spcrf.judge.weights import JudgeWeights

GRAPH = Path(__file__).with_name("graph.onnx")
INPUTS = ("picture", "margin", "vote")
_MOST_THREADS = 8  # Its layers are too small to keep more busy.

Forward = Callable[[Floats, Floats, Floats], Floats]
"""From a (3, H, W) picture, and a class's (H, W) margin and vote, to its new margin."""


def forward_with(weights: JudgeWeights, device: Device = None) -> Forward:
    """Return the network as a function, which threads may share."""
    if device is None:
        return _on_cpu(weights)
    from spcrf.cuda.network import forward_on

    return forward_on(device, weights)


def _on_cpu(weights: JudgeWeights) -> Forward:
    """Each call uses its caller's share of the cores."""

    def forward(*planes: Floats) -> Floats:
        batches = (np.ascontiguousarray(each).reshape(1, -1, *each.shape[-2:]) for each in planes)
        threads = min(share(), _MOST_THREADS)
        session = _session(weights, 1) if threads == 1 else _threaded_session(weights, threads)
        return session.run(None, dict(zip(INPUTS, batches, strict=True)))[0][0, 0]

    return forward


def _load(weights: JudgeWeights, threads: int) -> Any:
    # Its official builds report to their maker unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Rest between calls.
    options.enable_mem_pattern = False  # It plans for one size of input.
    arrays = [array.astype(np.float32) for array in weights.arrays.values()]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays]
    options.add_external_initializers(list(weights.arrays), values)
    return onnxruntime.InferenceSession(GRAPH.read_bytes(), options, ["CPUExecutionProvider"])


_session, _threaded_session = functools.lru_cache(2)(_load), functools.lru_cache(4)(_load)
if hasattr(os, "register_at_fork"):  # A fork would wait for threads that it does not have.
    os.register_at_fork(before=_threaded_session.cache_clear)
