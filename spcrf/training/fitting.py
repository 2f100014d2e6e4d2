"""Gradient descent on the judge's network. `spcrf train` and the shipped weights both use it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spcrf.judge.network import Network
from spcrf.training.examples import MARGIN_STEPS, VOTE_STEPS, Example, random_crop
from spcrf.training.muon import Muon

BATCH = 8
_WARM_UP_STEPS = 100
_DECAYING_SHARE = 0.6  # Of the steps, in which the rate falls to zero.
_WEIGHT_DECAY = 0.15
# Cross-entropy that levels off, for a pixel of an object that the scores missed altogether.
_LEVELLING = 0.4


def fit(
    start: Mapping[str, np.ndarray] | None,
    examples: Sequence[Example],
    steps: int,
    rate: float,
    threads: int,
    progress: Callable[[Network], object] = lambda _: None,
) -> dict[str, np.ndarray]:
    """Return the network's float16 parameters after training, on a GPU if there is one."""
    device, rng = "cuda" if torch.cuda.is_available() else "cpu", np.random.default_rng(0)
    with _own_settings(threads):
        network = Network()
        if start is not None:
            network.load_state_dict({name: torch.tensor(array) for name, array in start.items()})
        muon, adam = _optimizers(network.to(device))
        for step in range(steps):
            crops = np.stack([random_crop(examples, rng) for _ in range(BATCH)])
            *inputs, truth = _unpack(torch.from_numpy(crops).to(device))
            _loss(network(*inputs), truth).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            share = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _DECAYING_SHARE)
            muon.step(rate * share)
            adam.param_groups[0]["lr"] = rate * share
            adam.step()
            network.zero_grad()
            progress(network)
    return arrays_of(network)


def arrays_of(network: Network) -> dict[str, np.ndarray]:
    return {name: tensor.half().cpu().numpy() for name, tensor in network.state_dict().items()}


@contextmanager
def _own_settings(threads: int) -> Iterator[None]:
    """Fix the seed and the threads, and give the caller's back afterwards."""
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_num_threads(previous)


def _optimizers(network: Network) -> tuple[Muon, torch.optim.Adam]:
    """Muon learns from fewer examples than Adam, but suits only the inner matrices."""
    inner = [p for p in network.parameters() if p.ndim == 2 and p is not network.head.weight]
    others = [p for p in network.parameters() if p.ndim == 1] + [network.head.weight]
    return Muon([*inner], _WEIGHT_DECAY), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)


def _unpack(crops: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return (N, 6, H, W) examples as the network's inputs, in random colours, and the truth."""
    picture, margin, vote, truth = crops.float().split([3, 1, 1, 1], dim=1)
    count = len(crops)
    mixing = torch.eye(3) + 0.25 * torch.randn(count, 3, 3)
    mixing += (1 - mixing.sum(2, keepdim=True)) / 3  # Grey stays grey.
    mixing = mixing.gather(1, torch.rand(count, 3, 1).argsort(1).expand(-1, -1, 3))
    mixing = torch.where(torch.rand(count, 1, 1) < 0.6, mixing, torch.eye(3))
    contrast = torch.exp(0.15 * torch.randn(count, 1, 1)) * (torch.rand(count, 1, 1) - 0.1).sign()
    picture = ((mixing * contrast).to(picture) @ picture.flatten(2)).view_as(picture)
    picture += 128 + 12 * torch.randn(count, 1, 1, 1).to(picture)
    return picture, (margin + 0.5) / MARGIN_STEPS, vote / VOTE_STEPS, truth


def _loss(margin: Tensor, truth: Tensor) -> Tensor:
    entropy = functional.softplus(-margin * truth.sign())
    return (truth.abs() * -torch.expm1(-_LEVELLING * entropy)).mean() / _LEVELLING
