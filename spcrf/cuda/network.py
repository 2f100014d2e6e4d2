"""The judge's network on the device."""

import functools

import numpy as np
import torch

from spcrf._shared.typing import Floats
from spcrf.cuda.device import refining_on, upload
from spcrf.judge.network import Network
from spcrf.judge.runtime import Forward
from spcrf.judge.weights import JudgeWeights


@functools.lru_cache(8)
def forward_on(device: torch.device, weights: JudgeWeights) -> Forward:
    """Return the network as a function of arrays. Threads may share it."""
    with torch.device("meta"):  # Real parameters would draw on the caller's random numbers.
        network = Network()
    with refining_on(device):
        state = {name: upload(array, device).float() for name, array in weights.arrays.items()}
        network.load_state_dict(state, assign=True)

    def forward(picture: Floats, margin: Floats, vote: Floats) -> Floats:
        planes = np.concatenate([picture, margin[None], vote[None]], dtype=np.float32)
        with refining_on(device):
            inputs = upload(planes[None], device).split([3, 1, 1], dim=1)
            return network(*inputs)[0, 0].cpu().numpy()

    return forward
