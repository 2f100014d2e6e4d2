"""Finding the card, taking turns on it, and the shapes in which kernels go through memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
import triton

from spcrf._shared.errors import InputError

INTERPRETED: bool = triton.knobs.runtime.interpret
# The elements that one program of a kernel takes. The interpreter pays by the step.
_TILE = 4096 if INTERPRETED else 512
_OLDEST_CAPABILITY = (8, 0)
_USE_THE_CPU = 'or give `engine="numba"`'

_turns: dict[torch.device, threading.Lock] = {}


def block(lanes: int) -> int:
    """Return how many rows of this many lanes one program takes."""
    return _TILE // max(lanes, 4)


def padded(rows: int) -> int:
    """Round up to whole blocks of any width, so that kernels need no masks at the end."""
    return rows + -rows % block(1)


def launch(kernel: triton.JITFunction, grid: tuple[int, ...], *arguments: object) -> None:
    """Run a kernel with no fused multiply-add, which would round to other vertices than the CPU."""
    kernel[grid](*arguments, enable_fp_fusion=False)


def find_device(wanted: torch.device | None) -> torch.device:
    """Return the `wanted` card or the current one, or say why it cannot be used."""
    if INTERPRETED:
        return wanted or torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "PyTorch finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
        if torch.version.cuda is None:
            cause = f"PyTorch {torch.__version__} was built without CUDA; install a build with it"
        raise InputError(f"the engine cuda needs an NVIDIA GPU, but {cause}, {_USE_THE_CPU}")
    device = wanted or torch.device("cuda", torch.cuda.current_device())
    if torch.cuda.get_device_capability(device) < _OLDEST_CAPABILITY:
        raise InputError(
            f"the {torch.cuda.get_device_name(device)} is too old for Triton; use a GPU of "
            f"compute capability {_OLDEST_CAPABILITY[0]} or more, {_USE_THE_CPU}"
        )
    try:
        triton.runtime.driver.active.get_current_device()
    except Exception as error:  # Triton builds its launcher with the system's C compiler.
        raise InputError(
            f"Triton cannot start ({error}); install gcc and Python's headers, {_USE_THE_CPU}"
        ) from error
    return device


@contextmanager
def taking_turn(device: torch.device) -> Iterator[None]:
    """Have the card alone, so that threads do not add up their tiles' memory, and use float32."""
    with (
        _turns.setdefault(device, threading.Lock()),
        torch.cuda.device(device.index if device.type == "cuda" else -1),  # Where Triton launches.
        torch.autocast("cuda", enabled=False),
        torch.no_grad(),
    ):
        yield


@contextmanager
def refining_on(device: torch.device) -> Iterator[None]:
    """Take a turn, and make the card's lack of memory an error with a remedy."""
    try:
        with taking_turn(device):
            yield
    except RuntimeError as error:  # PyTorch, the driver and Triton each have their own kind.
        if "out of memory" not in str(error):
            raise
        raise InputError(
            f"the GPU {device} has too little free memory; free some (a tile takes up to 6 GiB), "
            + _USE_THE_CPU
        ) from error


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy an array to the device. It may be read-only, or run backwards."""
    return (
        torch.from_numpy(np.require(array.ravel(), requirements="W")).view(array.shape).to(device)
    )
